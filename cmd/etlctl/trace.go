package main

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"etlctl/internal/run"
)

func (a *app) trace() *cobra.Command {
	c := &cobra.Command{
		Use:   "trace VALUE...",
		Short: "Tell what is known of one key",
		Long: `Look one row up in the source, the state, the queue and the target, and say where it stands.
Give a value for each column of the key. It changes nothing.`,
		Example: `  etlctl trace --table orders 42
  etlctl trace --table order_lines -- 42 -1`,
		Args: arguments(1, math.MaxInt, "the values of a key"),
	}
	return a.command(c, spec{do: func(ctx context.Context, r *run.Run) error {
		t, err := r.Trace(ctx, c.Flags().Args())
		if err == nil {
			report(a, []*run.Trace{t}, func([]*run.Trace) { a.showTrace(t) })
		}
		return err
	}})
}

func (a *app) showTrace(t *run.Trace) {
	a.line("%s %s: %s", t.Table, t.Key, t.Verdict)
	a.line("")
	seen := func(place string, s run.Sighting) []string {
		switch {
		case s.Error != "":
			return []string{place, "unknown: " + s.Error}
		case !s.Present:
			return []string{place, "absent"}
		}
		return []string{place, "fingerprint " + s.Fingerprint}
	}
	places := [][]string{seen("source", t.Source), seen("state", t.State)}
	for _, r := range t.Queue {
		place := map[bool]string{true: "queue", false: "kept"}[r.Queued]
		places = append(places, []string{place, r.Operation + " from " + r.Channel + ", in batch " + count(r.Sequence) + " (" + r.BatchID + ")"})
	}
	a.table("  ", []string{"PLACE", "HAS"}, append(places, seen("target", t.Target)))
	if !t.Source.Present && !t.Target.Present {
		return
	}
	var rows [][]string
	for _, name := range t.Columns {
		cells := []string{name, "", ""}
		for i, s := range []run.Sighting{t.Source, t.Target} {
			if s.Present {
				cells[1+i] = cellText(s.Row[name])
			}
		}
		rows = append(rows, cells)
	}
	a.line("")
	a.table("  ", []string{"COLUMN", "SOURCE", "TARGET"}, rows)
}
