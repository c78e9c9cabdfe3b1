package main

import (
	"context"

	"github.com/spf13/cobra"

	"etlctl/internal/config"
	"etlctl/internal/run"
)

func (a *app) diff() *cobra.Command {
	c := &cobra.Command{
		Use:   "diff",
		Short: "Compare source and target exactly",
		Long: `Read both sides and compare every row, on any two engines. It needs no state and no earlier run,
and exits 0 if the tables are equal and 1 if they differ.`,
		Example: `  etlctl diff --source postgres://ro@db1/shop --target mysql://etl@db2/copy
  etlctl diff --source "$A" --target "$B" --table orders --rows > differences.jsonl`,
	}
	rows := c.Flags().Bool("rows", false, "print every difference as a line of JSON, and the summary on standard error")
	return a.command(c, spec{shown: config.Reading | config.Shaping | config.Comparing, do: func(ctx context.Context, r *run.Run) error {
		order := run.DiffOrder{Target: r.Compared}
		if r.Target != nil {
			order.Target = r.Target
		}
		stream := newDiffStream(a.out)
		if *rows {
			order.Rows = stream.row
		}
		results, err := r.Diff(ctx, order)
		if *rows {
			stream.shapes(results)
		}
		if err := stream.flush(); err != nil {
			return err
		}
		if *rows && !a.settings.JSON {
			a.out = a.errOut
		}
		report(a, results, a.showDiff)
		return err
	}})
}
