package incr

import (
	"context"
	"time"

	"etlctl/internal/queue"
	"etlctl/internal/source"
	"etlctl/internal/state"
)

const (
	// mostBuffered is the memory for the unsealed events of all tables together.
	mostBuffered = 24 << 20
	// settleEvery bounds the work that an interrupted run loses.
	settleEvery = 30 * time.Second
)

// stream is a source.Handler that deals the log's events out to their tables. A table that fails drops out, and keeps
// its checkpoint.
type stream struct {
	*session
	ctx     context.Context
	tables  []*followed
	errs    []error
	events  int
	settled time.Time
}

type followed struct {
	q *queue.Queue
	// index is the table's place in errs.
	index    int
	from     source.Position
	sent     uint64
	sequence int64
	// feed is nil until the table has an event.
	feed    *queue.Feed
	rescans bool
}

func (st *stream) Event(e *source.Event) error {
	t := st.tables[e.Feed]
	if st.errs[t.index] != nil || e.Offset < t.from.Offset {
		return nil
	}
	if e.Action == source.Rescan {
		t.rescans = true
		return nil
	}
	if t.feed == nil {
		t.feed = t.q.NewFeed(t.sent)
	}
	st.errs[t.index] = t.feed.Add(st.ctx, e)
	if st.events++; st.events%256 == 0 || e.Row.Size() > 64<<10 {
		st.shed()
	}
	return st.ctx.Err()
}

// shed makes the table with the most in memory give it up, if all together have too much.
func (st *stream) shed() {
	var largest *followed
	total := 0
	for _, t := range st.tables {
		if t.feed != nil && st.errs[t.index] == nil {
			if total += t.feed.Size(); largest == nil || t.feed.Size() > largest.feed.Size() {
				largest = t
			}
		}
	}
	if total > mostBuffered {
		st.errs[largest.index] = largest.feed.Shed(st.ctx)
	}
}

func (st *stream) Commit(p source.Position) error {
	if st.settled.IsZero() {
		st.settled = time.Now()
	}
	if time.Since(st.settled) < settleEvery {
		return nil
	}
	return st.settle(p)
}

// settle seals all that lies behind p, and then moves the checkpoints there.
func (st *stream) settle(p source.Position) error {
	for _, t := range st.tables {
		if st.errs[t.index] == nil {
			st.errs[t.index] = t.settle(st.ctx)
		}
		if st.errs[t.index] == nil && p.Offset >= t.from.Offset {
			at := st.Find(t.q.Store.Name)
			at.Position, at.Sequence = p, t.sequence
		}
	}
	st.settled = time.Now()
	return st.save()
}

func (t *followed) settle(ctx context.Context) error {
	if t.rescans {
		if err := t.q.Change(ctx, func(s *state.Table) { s.Wheel.Generation++ }); err != nil {
			return err
		}
		t.rescans = false
	}
	if t.feed == nil {
		return nil
	}
	if err := t.feed.Settle(ctx); err != nil {
		return err
	}
	s, err := t.q.Store.Load(ctx)
	t.sequence = s.Sequence
	return err
}

func (st *stream) close() {
	for _, t := range st.tables {
		if t.feed != nil {
			t.feed.Close()
		}
	}
}
