package main

import (
	"context"

	"github.com/spf13/cobra"

	"etlctl/internal/run"
)

func (a *app) reset() *cobra.Command {
	return a.command(&cobra.Command{
		Use:   "reset",
		Short: "Remove a table's state",
		Long: `Remove a table's state and batches, and with the last table that follows the log, the slot and
publication that etlctl made. The target keeps its rows; syncing them again takes --adopt.`,
		Example: "  etlctl reset --source postgres://etl@db1/shop --table orders",
	}, spec{do: func(ctx context.Context, r *run.Run) error {
		outcomes, err := r.Reset(ctx)
		report(a, outcomes, a.showDone("state removed; the target is unchanged"))
		return err
	}})
}
