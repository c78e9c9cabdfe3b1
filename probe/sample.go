package probe

import (
	"context"
	"errors"
	"time"

	"etlctl/internal/pace"
	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/task"
)

// A sample has at most this many rows and bytes.
const (
	SampleRows  = 10_000
	sampleBytes = 8 << 20
)

// Sample is some of a table's rows, as they would be sent: without excluded columns, and masked.
type Sample struct {
	Rows *row.Chunk
	// Whole says that these are all the rows.
	Whole bool
	// Delay is how long the source needs for a single row, and Took how long it needed for these besides.
	Delay, Took time.Duration
}

var errSampled = errors.New("the sample is large enough")

// Sample reads up to most rows: where the key has an index, half from each end, since old and new rows go wrong in
// different ways. It waits for the limit after each read, so that the wait is not timed.
func (in *Inspection) Sample(ctx context.Context, from source.Keyed, most int64, limit *pace.Limit) (*Sample, error) {
	origin, meter := task.NewOrigin(in.Task, in.Table, from, &pace.Meter{}), &pace.Meter{Limit: limit}
	s, seen := &Sample{Rows: row.NewChunk(len(origin.Columns))}, map[string]bool{}
	orders := []source.Order{source.Unordered}
	if in.Table.Indexed(in.Task.Key) {
		orders = []source.Order{source.Ascending, source.Descending}
	}
	single, start := origin.Query(), time.Now()
	single.Order, single.Limit = orders[0], 1
	if err := from.Read(ctx, single, func(*row.Chunk) error { return nil }); err != nil {
		return nil, err
	}
	s.Delay = time.Since(start)
	for i, order := range orders {
		q, read, start := origin.Query(), int64(0), time.Now()
		q.Order, q.Limit = order, most/int64(len(orders))
		err := origin.Read(ctx, from, q, func(rows *row.Chunk) error {
			for r := range rows.Len() {
				key := string(rows.AppendKey(nil, r, origin.Key))
				// The two halves have met.
				if s.Whole = i > 0 && seen[key]; s.Whole {
					return errSampled
				}
				if s.Rows.AddRow(rows, r); i == 0 {
					seen[key] = true
				}
				if read++; s.Rows.Size() > sampleBytes*(i+1)/len(orders) {
					return errSampled
				}
			}
			return nil
		})
		took := time.Since(start)
		// The single row may have met a hiccup, so the delay is never taken for all of a read.
		if s.Took += max(took-s.Delay, took/10); err != nil && !errors.Is(err, errSampled) {
			return nil, err
		}
		s.Whole = s.Whole || err == nil && read < q.Limit
		if err := meter.Take(ctx, int(read)); err != nil || s.Whole {
			return s, err
		}
	}
	return s, nil
}
