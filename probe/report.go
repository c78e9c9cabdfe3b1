package probe

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/task"
)

// Report is what probe tells of one table.
type Report struct {
	Mode   task.Mode `json:"mode"`
	Key    []string  `json:"key"`
	Cursor string    `json:"cursor"`
	// Rows is exact for a small table, and otherwise the catalog's estimate.
	Rows int64 `json:"rows"`
	// Guarantee says how soon changes arrive in this mode.
	Guarantee    string            `json:"guarantee"`
	Capabilities []task.Capability `json:"capabilities"`
	Fallbacks    []task.Fallback   `json:"fallbacks"`
	Warnings     []string          `json:"warnings"`
	// BucketDDL would give the wheel true hash buckets, with --bucket-column etl_bucket.
	BucketDDL string `json:"bucketDdl,omitempty"`

	demand float64
}

// Pace is how the table would be synced.
type Pace struct {
	Cycle, Overlap time.Duration
	// RowsPerSecond is 0 for no limit.
	RowsPerSecond int64
	// CheckRows is the least that a run checks of a table, and QueueBytes the most that its queue holds.
	CheckRows, QueueBytes int64
}

// countedRows is the size up to which a table is counted.
const countedRows = 100_000

// Report describes a completed inspection.
func (in *Inspection) Report(ctx context.Context, from source.Keyed, p Pace) (*Report, error) {
	t := in.Task
	r := &Report{Mode: t.Mode, Key: append([]string{}, t.Key...), Cursor: t.Cursor, Guarantee: in.guarantee(p), Capabilities: t.Capabilities,
		Fallbacks: WithCycle(t.Fallbacks, p.Cycle), Warnings: append([]string{}, in.Facts.Warnings...), BucketDDL: in.Facts.DDL.AddBucket}
	var err error
	if r.Rows, err = from.Count(ctx, source.Query{Table: in.Table, Limit: countedRows}); err != nil {
		return nil, err
	}
	if r.Rows == countedRows {
		// An estimate below what was just counted is stale, or was never made.
		if r.Rows = in.Table.Rows; r.Rows < countedRows {
			if r.Rows, err = from.Count(ctx, source.Query{Table: in.Table}); err != nil {
				return nil, err
			}
		}
	}
	r.demand = p.demand(r.Rows)
	if t.Cursor == "" || in.Table.Drop != nil {
		return r, nil
	}
	cursor := in.Table.Columns[in.Table.Columns.Index(t.Cursor)]
	if !in.Table.Indexed([]string{t.Cursor}) {
		r.Warnings = append(r.Warnings, "the cursor "+t.Cursor+" has no index, so each run reads the whole table")
		return r, nil
	}
	newest, err := source.Nth(ctx, from, source.Query{Table: in.Table, By: row.Columns{cursor}}, source.Descending, 0)
	if newest == nil || t.Asked.TimeZone != "" && cursor.Type.Kind != row.Instant {
		return r, err
	}
	if v := row.Convert(newest[0], row.Instant); v.Kind == row.Instant && v.Int > row.Micros(time.Now().Add(time.Minute)) {
		warning := fmt.Sprintf("%s reaches %s, which is in the future: such rows are synced, but each run reads them again", t.Cursor, newest[0])
		if cursor.Type.Kind != row.Instant {
			warning += "; if it is local time, set --time-zone"
		}
		r.Warnings = append(r.Warnings, warning)
	}
	return r, nil
}

// WarnOfRate warns in each report if the rate limit, which the tables share, is too low to keep all their cycles.
func WarnOfRate(reports []*Report, rowsPerSecond int64) {
	rows, demand := int64(0), 0.0
	for _, r := range reports {
		rows, demand = rows+r.Rows, demand+r.demand
	}
	if rowsPerSecond == 0 || demand <= float64(rowsPerSecond) {
		return
	}
	for _, r := range reports {
		r.Warnings = append(r.Warnings, fmt.Sprintf("At %d rows a second, checking all %d chosen rows takes %s, which is longer than the cycle: "+
			"use --cycle %[3]s or --max-rows-per-second %.0[4]f, or more.", rowsPerSecond, rows, Seconds(shortestCycle(rows, rowsPerSecond)), math.Ceil(demand)))
	}
}

func shortestCycle(rows, rowsPerSecond int64) int64 {
	return (rows + rowsPerSecond - 1) / rowsPerSecond
}

// Seconds spells a duration as a setting takes it.
func Seconds(n int64) string { return Short(time.Duration(n) * time.Second) }

// demand is the rows a second that it takes to check this many in each cycle.
func (p Pace) demand(rows int64) float64 {
	return float64(rows) / max(p.Cycle, time.Millisecond).Seconds()
}

// TooSlow returns a warning if the rate limit does not allow a revolution of this many rows in a cycle, or else "".
func TooSlow(rows int64, p Pace) string {
	if p.RowsPerSecond == 0 || float64(p.RowsPerSecond)*p.Cycle.Seconds() >= float64(rows) {
		return ""
	}
	return fmt.Sprintf("at %d rows a second, checking %d rows takes %s, which is longer than the cycle of %s: raise --cycle or --max-rows-per-second",
		p.RowsPerSecond, rows, Seconds(shortestCycle(rows, p.RowsPerSecond)), Short(p.Cycle))
}

func (in *Inspection) guarantee(p Pace) string {
	cycle := Short(p.Cycle)
	if in.Facts.Guarantee != "" {
		return strings.ReplaceAll(in.Facts.Guarantee, cycleWord, cycle)
	}
	late := fmt.Sprintf("if their transaction took under %s (--overlap)", Short(p.Overlap))
	if in.Facts.LateCommits.Verdict == source.Yes {
		late = "however late they commit"
	}
	switch in.Task.Mode {
	case task.CDC:
		return "every change arrives at the next run"
	case task.Version, task.Watermark:
		return fmt.Sprintf("changes that move %s arrive at the next run, %s; hard deletes and all else within %s", in.Task.Cursor, late, cycle)
	case task.Append:
		return fmt.Sprintf("new rows arrive at the next run, %s; edits and deletes within %s", late, cycle)
	case task.Wheel:
		return "every change arrives within " + cycle
	}
	return "the table is compared whole, and reloaded if it differs, within " + cycle
}
