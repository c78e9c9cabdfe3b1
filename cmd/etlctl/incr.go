package main

import (
	"github.com/spf13/cobra"

	"etlctl/internal/run"
)

func (a *app) incr() *cobra.Command {
	return a.moving(&cobra.Command{
		Use:   "incr",
		Short: "Read the changes since the checkpoint",
		Long: `Read the changes since the checkpoint, by log or by cursor, into batches. Then check any
buckets that are older than --cycle. The table needs a baseline.`,
		Example: `  etlctl incr --apply --source postgres://ro@db1/shop --target postgres://etl@db2/copy`,
	}, &run.Order{Command: run.Incr})
}
