package reconcile

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"etlctl/internal/row"
	"etlctl/internal/source"
)

// Table is a side whose rows can be read here.
type Table struct {
	Terms
	// Read emits all the rows, in the terms.
	Read func(context.Context, source.Emit) error
	// Find emits at least the rows with these keys, and unless Unique none twice. It is nil where no index would serve
	// it: a pass over all rows then serves many keys at once.
	Find func(context.Context, []row.Key, source.Emit) error
	// Unique says that no two rows can have the same key.
	Unique bool
	// Retry calls a read again after an error that may pass; nil means never.
	Retry func(try func() error) error

	spool spool
}

func (t *Table) retried(try func() error) error {
	if t.Retry == nil {
		return try()
	}
	return t.Retry(try)
}

func (t *Table) scan(ctx context.Context) error {
	n := t.namer()
	return t.retried(func() error {
		t.spool.reset()
		return t.Read(ctx, func(rows *row.Chunk) error { return t.spool.addRows(n, rows) })
	})
}

func (t *Table) narrow(ctx context.Context, c *Comparison) error {
	c.scanned(&t.spool)
	return c.narrow(ctx, &t.spool, t.Unique)
}

func (t *Table) costly() bool { return t.Find == nil }

func (t *Table) release() { t.spool.reset() }

// look reads many keys by two statements at once, so that the server need not wait while the rows of one are noted.
func (t *Table) look(ctx context.Context, b *batch, into *sightings) error {
	const many = 10_000
	return t.retried(func() error {
		if into.begin(b); t.Find == nil || b.byContent {
			return t.Read(ctx, t.noter(b, 0, into))
		}
		keys := make([]row.Key, len(b.suspects))
		for i, s := range b.suspects {
			keys[i] = s.id.key()
		}
		if len(keys) <= many {
			return t.Find(ctx, keys, t.noter(b, 0, into))
		}
		var noting sync.Mutex
		group, ctx := errgroup.WithContext(ctx)
		for _, half := range [2][2]int{{0, len(keys) / 2}, {len(keys) / 2, len(keys)}} {
			group.Go(func() error {
				note := t.noter(b, half[0], into)
				return t.Find(ctx, keys[half[0]:half[1]], func(rows *row.Chunk) error {
					noting.Lock()
					defer noting.Unlock()
					return note(rows)
				})
			})
		}
		return group.Wait()
	})
}

// noter goes by the canonical ids of the rows that come back, since a server may answer Bob for bob. It expects them in
// order from the suspect at next.
func (t *Table) noter(b *batch, next int, into *sightings) source.Emit {
	n := t.namer()
	return func(rows *row.Chunk) (err error) {
		for r := 0; r < rows.Len() && err == nil; r++ {
			key, _ := n.keyOf(rows, r)
			at, wanted := b.find(key, next)
			if !wanted && !b.byContent {
				continue
			}
			f := n.hasher.Fingerprint(rows, r)
			if !wanted {
				if at, wanted = b.find(n.contentID(key, f), next); !wanted {
					continue
				}
			}
			s := &into.all[at]
			// One row can answer for both Bob and bob.
			if next = at + 1; s.rows > 0 && t.Unique && !b.suspects[at].id.byContent() {
				continue
			}
			if s.rows, s.mark = s.rows+1, s.mark+b.suspects[at].id.mark(f); s.rows == 1 {
				into.buf = appendCells(into.buf[:0], rows, r)
				s.first, err = into.store.put(into.buf)
			}
		}
		return err
	}
}
