package sink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"etlctl/batch"
	"etlctl/internal/failpoint"
	"etlctl/internal/row"
	"etlctl/internal/state"
	"etlctl/internal/target"
	"etlctl/internal/task"
)

// Drain applies the queue in order: up to hand, a sealed batch that is still in memory, or for nil all that is queued
// at the call. Unless it returns an error, it may go on writing hand until it is next called.
func (s *Sink) Drain(ctx context.Context, hand *batch.Batch) (err error) {
	last := int64(-1)
	if hand != nil {
		if last = hand.Manifest.Sequence; s.mayFly(ctx, hand) && s.fly(ctx, hand) == nil {
			return nil
		}
	}
	for more := true; more && err == nil; {
		err = s.step(ctx, func() error {
			if last < 0 {
				last = s.state.Sequence
			}
			if more = s.state.Phase != "" && len(s.state.Queue) > 0 && s.state.Queue[0].Sequence <= last; !more {
				return nil
			}
			more = s.state.Queue[0].Sequence < last
			return s.apply(ctx, s.state.Queue[0], hand)
		})
	}
	return err
}

func (s *Sink) apply(ctx context.Context, p state.Pending, b *batch.Batch) (err error) {
	began := time.Now()
	if b == nil || b.Manifest.BatchID != p.BatchID {
		if b, err = batch.Read(s.Store.BatchDir(), p.BatchID, p.Checksum); errors.Is(err, batch.ErrDamaged) {
			return fmt.Errorf("%w: batch %d: %w", ErrDiverged, p.Sequence, err)
		} else if err != nil {
			return err
		}
	}
	if err := s.open(ctx); err != nil {
		return err
	}
	if s.ledger.Stage != "" && !p.Snapshot {
		if err := s.keyStage(ctx); err != nil {
			return err
		}
	}
	m, err := s.destination(ctx, b.Manifest.TaskVersion)
	if err != nil {
		return err
	}
	written, err := s.write(ctx, m, b)
	if err != nil {
		return err
	}
	if !p.Changed.IsZero() {
		between := func(from, to time.Time) float64 { return max(0, to.Sub(from).Round(time.Microsecond).Seconds()) }
		read := b.Manifest.ExtractedAt
		s.delay = &state.Delay{Detect: between(p.Changed, read), Transform: between(read, p.Created), Queue: between(p.Created, began),
			Sink: between(began, written), Commit: between(written, time.Now())}
	}
	return s.acknowledge(ctx)
}

// write commits a batch with its ledger row, and returns when its rows had been written.
func (s *Sink) write(ctx context.Context, m *task.Mirror, b *batch.Batch) (written time.Time, err error) {
	try := func() error {
		return s.commit(ctx, func(next *target.Ledger) { next.Sequence, next.BatchID = b.Manifest.Sequence, b.Manifest.BatchID },
			func(tx target.Tx, next *target.Ledger) (err error) {
				w := NewWriter(tx, m, next.Held, s.Synced)
				w.bold = !s.wary && len(next.Held) == 0
				if err := writeBatch(ctx, w, b); err != nil {
					return err
				}
				if next.Held, err = w.Finish(ctx); err == nil {
					failpoint.Hit(failpoint.RowsWritten)
				}
				written = time.Now()
				return err
			})
	}
	err = try()
	if _, rejected := errors.AsType[*target.Rejection](err); rejected && !s.wary {
		s.wary = true
		err = try()
	}
	if errors.Is(err, ErrTooManyHeld) && !s.state.Stuck {
		return written, errors.Join(err, s.Store.Change(ctx, func(t *state.Table) { t.Stuck = true }))
	}
	if err != nil {
		return written, fmt.Errorf("apply batch %d: %w", b.Manifest.Sequence, err)
	}
	failpoint.Hit(failpoint.TargetCommitted)
	s.Applied += b.Len()
	return written, nil
}

func writeBatch(ctx context.Context, w *Writer, b *batch.Batch) error {
	if b.Len() > 0 && b.Ops[0] == batch.Snapshot {
		return w.Load(ctx, b.Rows, b.Entries.Key)
	}
	var gone []row.Key
	var kept []int
	for i, op := range b.Ops {
		if op == batch.Delete {
			gone = append(gone, b.Entries.Key(i))
		} else {
			kept = append(kept, i)
		}
	}
	if err := w.Delete(ctx, gone); err != nil {
		return err
	}
	rows := b.Rows
	if len(gone) > 0 {
		rows = rows.Pick(kept, nil)
	}
	return w.Put(ctx, rows, func(i int) row.Key { return b.Entries.Key(kept[i]) })
}
