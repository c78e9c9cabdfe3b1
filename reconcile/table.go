package reconcile

import (
	"context"

	"etlctl/internal/row"
	"etlctl/internal/source"
)

// Table is a side whose rows can be read here.
type Table struct {
	Terms
	// Read emits all the rows, in the terms.
	Read func(context.Context, source.Emit) error
	// Find emits at least the rows with these keys. It is nil where no index would serve it: a pass over all rows then
	// serves many keys at once.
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

// look goes by the canonical ids of the rows that come back, since a server may answer Bob for bob.
func (t *Table) look(ctx context.Context, b *batch, into *sightings) error {
	n := t.namer()
	note := func(rows *row.Chunk) (err error) {
		for r := 0; r < rows.Len() && err == nil; r++ {
			key, _ := n.keyOf(rows, r)
			at, wanted := b.at[string(key)]
			if !wanted && !b.byContent {
				continue
			}
			f := n.hasher.Fingerprint(rows, r)
			if !wanted {
				if at, wanted = b.at[string(n.contentID(key, f))]; !wanted {
					continue
				}
			}
			s := &into.all[at]
			if s.rows, s.mark = s.rows+1, s.mark+b.suspects[at].id.mark(f); s.rows == 1 {
				into.buf = appendCells(into.buf[:0], rows, r)
				s.first, err = into.store.put(into.buf)
			}
		}
		return err
	}
	return t.retried(func() error {
		if into.begin(b); t.Find == nil || b.byContent {
			return t.Read(ctx, note)
		}
		keys := make([]row.Key, len(b.suspects))
		for i, s := range b.suspects {
			keys[i] = s.id.key()
		}
		return t.Find(ctx, keys, note)
	})
}
