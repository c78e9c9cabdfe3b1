package probe

import (
	"context"
	"fmt"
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
}

// Pace is how the table would be synced.
type Pace struct {
	Cycle, Overlap time.Duration
	// RowsPerSecond is 0 for no limit.
	RowsPerSecond int64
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
		r.Rows = max(r.Rows, in.Table.Rows)
	}
	if warning := TooSlow(r.Rows, p); warning != "" {
		r.Warnings = append(r.Warnings, warning)
	}
	if t.Cursor == "" {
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

// TooSlow returns a warning if the rate limit does not allow a revolution of this many rows in a cycle, or else "".
func TooSlow(rows int64, p Pace) string {
	if p.RowsPerSecond == 0 || float64(p.RowsPerSecond)*p.Cycle.Seconds() >= float64(rows) {
		return ""
	}
	return fmt.Sprintf("at %d rows a second, checking %d rows takes %s, which is longer than the cycle of %s: raise --cycle or --max-rows-per-second",
		p.RowsPerSecond, rows, Short(time.Duration((rows+p.RowsPerSecond-1)/p.RowsPerSecond)*time.Second), Short(p.Cycle))
}

func (in *Inspection) guarantee(p Pace) string {
	cycle := Short(p.Cycle)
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
