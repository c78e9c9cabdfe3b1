package main

import (
	"github.com/spf13/cobra"

	"etlctl/internal/run"
)

func (a *app) sync() *cobra.Command {
	return a.working(&cobra.Command{
		Use:   "sync",
		Short: "Do whatever is due: the one line for cron",
		Long: `Do whatever is due for each table: a first snapshot, the changes since the last run, the
buckets that are due, a check of the target, and any recovery.`,
		Example: `  etlctl sync --source postgres://ro@db1/shop --target mysql://etl@db2/copy --table 'public.*'`,
	}, &run.Order{Command: run.Sync})
}
