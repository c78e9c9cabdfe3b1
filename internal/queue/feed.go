package queue

import (
	"context"
	"fmt"

	"etlctl/batch"
	"etlctl/internal/digest"
	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/state"
)

// Feed takes one table's log events, in commit order. An event that may be older than what the queue already has for
// its row, or that does not give the whole row, only makes its key a suspect.
type Feed struct {
	in       *intake
	offsets  []uint64
	suspects *digest.Sorter
	filtered bool
	version  string
	key      row.Key
	// most is the size that its batches have grown to.
	most int
}

// NewFeed returns a feed for a table whose events below sent have been sealed before. Close it when done.
func (q *Queue) NewFeed(sent uint64) *Feed {
	f := &Feed{in: q.newIntake(Label{Channel: "cdc"}), suspects: q.NewSorter(), filtered: !q.Origin.Query().Filter.All()}
	f.in.admit = func(t *state.Table, i int) (bool, error) {
		if f.offsets[i] >= max(sent, t.Log.Horizon) {
			return true, nil
		}
		return false, f.suspects.Add(f.in.staged.Entries.Key(i), row.Fingerprint{})
	}
	return f
}

// Add takes an event that has a row, and seals a batch if that fills one.
func (f *Feed) Add(ctx context.Context, e *source.Event) error {
	q := f.in.q
	q.Origin.Meter.Rows.Add(1)
	if e.Action == source.Put && !f.filtered {
		if err := q.Origin.CheckKeys(e.Row); err != nil {
			return err
		}
		q.Origin.Shape(e.Row)
		f.in.put(e.Row)
	} else if f.key = e.Row.AppendKey(f.key[:0], 0, q.Origin.Key); e.Action != source.Remove || !q.Origin.Pageable() {
		return f.suspects.Add(f.key, row.Fingerprint{})
	} else if err := f.in.remove(f.key); err != nil {
		return err
	}
	if n := len(f.offsets); n == 0 || f.offsets[n-1] != e.Offset {
		f.version = fmt.Sprintf("%016X", e.Offset)
	}
	f.offsets = append(f.offsets, e.Offset)
	f.in.staged.Origins = append(f.in.staged.Origins, batch.Origin{Version: f.version, Time: e.Time})
	if f.most = max(f.most, f.in.staged.Size()); !q.Full(f.in.staged) {
		return nil
	}
	return f.Flush(ctx)
}

// Size is about the memory that the feed holds on to.
func (f *Feed) Size() int { return f.most + f.suspects.Size() }

// Flush seals the complete events so far.
func (f *Feed) Flush(ctx context.Context) error {
	if len(f.offsets) == 0 {
		return nil
	}
	unlock, err := f.in.q.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	sent := f.offsets[len(f.offsets)-1] + 1
	f.in.label.From, f.in.label.To = f.in.staged.Origins[0].Version, f.version
	_, err = f.in.flush(ctx, func() (func(*state.Table), error) {
		return func(t *state.Table) { t.Log.Sent = max(t.Log.Sent, sent) }, nil
	})
	f.offsets = f.offsets[:0]
	return err
}

// Shed gives back the feed's memory, for when many tables are busy at once.
func (f *Feed) Shed(ctx context.Context) error {
	if err := f.Flush(ctx); err != nil {
		return err
	}
	f.in.staged, f.most = batch.New(f.in.staged.Columns), 0
	f.in.q.batches.drop()
	return f.suspects.Shed()
}

// Settle seals the complete events and then reads the suspects again, so that all events so far are accounted for.
func (f *Feed) Settle(ctx context.Context) error {
	if err := f.Flush(ctx); err != nil {
		return err
	}
	return f.in.q.Recheck(ctx, Label{Channel: "cdc"}, f.suspects, false)
}

// Close drops whatever is not settled.
func (f *Feed) Close() {
	f.suspects.Reset()
	f.in.q.batches.drop()
}
