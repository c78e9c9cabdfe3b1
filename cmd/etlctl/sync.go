package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"etlctl/internal/run"
)

func (a *app) sync() *cobra.Command {
	var dry bool
	c := &cobra.Command{
		Use:   "sync",
		Short: "Do whatever is due: the one line for cron",
		Long: `Do whatever is due for each table: a first snapshot, the changes since the last run, the
buckets that are due, a check of the target, and any recovery.`,
		Example: `  etlctl sync --source postgres://ro@db1/shop --target mysql://etl@db2/copy --table 'public.*'
  etlctl sync --quiet --timeout 55s
  etlctl sync --every 10s --log-format json`,
	}
	c.Flags().BoolVar(&dry, "dry-run", false, "say what would be done, and change nothing")
	s := a.working(c, &run.Order{Command: run.Sync})
	once := s.do
	s.writes = func() bool { return !dry }
	s.endless = func() bool { return !dry && a.settings.Every > 0 }
	s.do = func(ctx context.Context, r *run.Run) error {
		switch {
		case dry:
			plans, err := r.DryRun(ctx)
			report(a, plans, a.showPlans)
			return err
		case s.endless():
			return a.every(ctx, r)
		}
		return once(ctx, r)
	}
	return a.command(c, s)
}

func (a *app) showPlans(plans []run.Plan) {
	var rows [][]string
	for _, p := range plans {
		if len(p.Steps) == 0 && p.Error == "" {
			p.Steps = []string{"nothing is due"}
		}
		rows = append(rows, []string{p.Table, p.Status, string(p.Mode), strings.Join(p.Steps, "; ")})
	}
	a.table("", []string{"TABLE", "STATUS", "MODE", "WOULD"}, rows)
}
