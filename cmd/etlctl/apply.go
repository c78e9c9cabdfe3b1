package main

import (
	"github.com/spf13/cobra"

	"etlctl/internal/run"
)

func (a *app) apply() *cobra.Command {
	return a.moving(&cobra.Command{
		Use:   "apply",
		Short: "Write the queued batches to the target",
		Long: `Write the queued batches to the target, in order, and verify and switch a finished epoch.
It needs the source only to recover a table, or to try held rows again.`,
		Example: `  etlctl apply --target postgres://etl@db2/copy`,
	}, &run.Order{Command: run.Apply})
}
