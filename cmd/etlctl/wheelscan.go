package main

import (
	"github.com/spf13/cobra"

	"etlctl/internal/fault"
	"etlctl/internal/run"
)

func (a *app) wheelScan() *cobra.Command {
	order := &run.Order{Command: run.WheelScan}
	c := &cobra.Command{
		Use:   "wheel-scan",
		Short: "Check the buckets that are due",
		Long: `Read the buckets that are due, oldest first, and compare them with the fingerprints. This finds
what no cursor shows: hard deletes, back-dated edits, and any change to a table without one.`,
		Example: "  etlctl wheel-scan --all --apply --source mysql://ro@db1/shop --target sqlite:copy.db",
		PreRunE: func(c *cobra.Command, _ []string) error {
			if c.Flags().Changed("buckets") && (order.Buckets < 1 || order.All) {
				return fault.Fail("give either --all, or --buckets with a number from 1 up", "--buckets cannot be used like that")
			}
			return nil
		},
	}
	c.Flags().BoolVar(&order.All, "all", false, "check every bucket")
	c.Flags().IntVar(&order.Buckets, "buckets", 0, "check this `number` of buckets, oldest first")
	return a.moving(c, order)
}
