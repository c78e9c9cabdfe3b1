package main

import (
	"github.com/spf13/cobra"

	"etlctl/internal/run"
)

func (a *app) snapshot() *cobra.Command {
	return a.moving(&cobra.Command{
		Use:   "snapshot",
		Short: "Read a baseline, as a new epoch",
		Long: `Read each table whole, as a new epoch, into batches, or resume an unfinished one. The epoch
loads beside the live table, is read back, and then takes its place in one step.`,
		Example: `  etlctl snapshot --apply --source sqlite:shop.db --target postgres://etl@db2/copy --table orders`,
	}, &run.Order{Command: run.Snapshot})
}
