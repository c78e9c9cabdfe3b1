package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"etlctl/internal/durable"
	"etlctl/internal/fault"
	"etlctl/internal/run"
)

// gauges are what --metrics-file tells of each table whose state can be read.
var gauges = []struct {
	name, help string
	value      func(*run.Health) float64
}{
	{"lag_seconds", "Time since the last successful read, age of the backlog, or lateness of the wheel, whichever is most.", func(h *run.Health) float64 { return h.LagSeconds }},
	{"last_success_timestamp_seconds", "When a run last succeeded; 0 for never.", func(h *run.Health) float64 { return unix(h.LastSuccess) }},
	{"last_error_timestamp_seconds", "When a run last failed; 0 for never.", func(h *run.Health) float64 { return unix(h.LastErrorAt) }},
	{"verified_timestamp_seconds", "When the target was last checked.", func(h *run.Health) float64 { return unix(h.Verified) }},
	{"rows", "Rows that have been sent.", func(h *run.Health) float64 { return float64(h.Rows) }},
	{"epoch", "The current epoch.", func(h *run.Health) float64 { return float64(h.Epoch) }},
	{"backlog_records", "Records that await the target.", func(h *run.Health) float64 { return float64(h.Backlog) }},
	{"backlog_age_seconds", "Age of the oldest batch that awaits the target.", func(h *run.Health) float64 { return h.BacklogAgeSeconds }},
	{"wheel_age_seconds", "Age of the oldest bucket.", func(h *run.Health) float64 { return h.WheelAgeSeconds }},
	{"cycle_seconds", "The age that no bucket should pass.", func(h *run.Health) float64 { return h.CycleSeconds }},
	{"held_rows", "Rows that the target could not take.", func(h *run.Health) float64 { return float64(h.Held) }},
	{"state_bytes", "Disk used by state and batches.", func(h *run.Health) float64 { return float64(h.DiskBytes) }},
	{"log_retained_bytes", "Log that the source keeps for the slot.", func(h *run.Health) float64 { return float64(h.LogRetainedBytes) }},
}

func unix(t time.Time) float64 { return float64(max(0, t.Unix())) }

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// metrics returns the standings in Prometheus's text format.
func metrics(standings []run.Standing) string {
	var text strings.Builder
	family := func(name, help string, each func(s run.Standing, sample func(labels string, value float64))) {
		fmt.Fprintf(&text, "# HELP etlctl_%s %s\n# TYPE etlctl_%[1]s gauge\n", name, help)
		for _, s := range standings {
			each(s, func(labels string, value float64) {
				fmt.Fprintf(&text, "etlctl_%s{table=\"%s\"%s} %v\n", name, labelEscapes.Replace(strings.ToValidUTF8(s.Table, "\uFFFD")), labels, value)
			})
		}
	}
	family("status", "1 for the table's status: ok, failed or needs-decision.", func(s run.Standing, sample func(string, float64)) {
		sample(`,status="`+s.Status+`"`, 1)
	})
	family("mode", "1 for the table's mode.", func(s run.Standing, sample func(string, float64)) {
		if s.Health != nil {
			sample(`,mode="`+string(s.Mode)+`"`, 1)
		}
	})
	for _, g := range gauges {
		family(g.name, g.help, func(s run.Standing, sample func(string, float64)) {
			if s.Health != nil {
				sample("", g.value(s.Health))
			}
		})
	}
	family("delay_seconds", "The last batch of changes on its way, by stage.", func(s run.Standing, sample func(string, float64)) {
		if s.Health != nil && s.Delay != nil {
			for _, stage := range s.Delay.Stages() {
				sample(`,stage="`+stage.Name+`"`, stage.Seconds)
			}
		}
	})
	return text.String()
}

// writeMetrics replaces --metrics-file, if there is one, with how the tables stand now.
func (a *app) writeMetrics(ctx context.Context, r *run.Run) error {
	path := a.settings.MetricsFile
	if path == "" {
		return nil
	}
	standings, err := r.Status(context.WithoutCancel(ctx))
	if fault.ClassOf(err) == fault.Decision {
		err = nil // there is no state yet, which is no news to the run that failed to make it
	}
	if err == nil {
		err = durable.WriteFile(path, func(w io.Writer) error {
			_, err := io.WriteString(w, metrics(standings))
			// The collector runs under an account of its own, and may look as soon as the file has its name.
			return cmp.Or(err, w.(*os.File).Chmod(0o644))
		})
	}
	if err != nil {
		return fmt.Errorf("--metrics-file: %w", err)
	}
	return nil
}
