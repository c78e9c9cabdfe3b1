package sink

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"etlctl/internal/row"
	"etlctl/internal/target"
)

// swap writes rows that each want a unique value which another of them still has. Within the transaction it first moves
// them all out of one another's way. It returns the keys of those that it wrote.
func (w *Writer) swap(ctx context.Context, waiting part) (map[string]bool, error) {
	p, _ := waiting.split(func(i int) bool { return w.held.cause(waiting.keys[i]) == target.Duplicate })
	ways := []operation{w.park}
	// Deleting loses nothing where the row has nothing but what is about to be written, and nothing refers to it.
	if len(w.m.Table.Referrers) == 0 && len(w.m.Table.Columns) == len(w.m.Columns) {
		ways = append(ways, func(ctx context.Context, p part) error { return w.delete(ctx, part{keys: p.keys}) })
	}
	for _, clear := range ways {
		for group := p; len(group.keys) > 1; {
			var stuck []row.Key
			err := w.tx.Try(ctx, func() error {
				if err := clear(ctx, group); err != nil {
					return err
				}
				var why *target.Rejection
				if err := w.attempt(ctx, group, w.put, func(one part, r *target.Rejection) error {
					stuck, why = append(stuck, one.keys[0]), r
					return nil
				}); err != nil || why == nil {
					return err
				}
				return why
			})
			if _, rejected := errors.AsType[*target.Rejection](err); !rejected {
				return keySet(group.keys), err
			}
			if len(stuck) == 0 {
				break
			}
			out := keySet(stuck)
			_, group = group.split(func(i int) bool { return out[string(group.keys[i])] })
		}
	}
	return nil, nil
}

// park writes the rows with a passing value in one column of each other unique index.
func (w *Writer) park(ctx context.Context, p part) error {
	p, _ = p.split(func(int) bool { return true })
	for _, ix := range w.m.Table.Indexes {
		columns := slices.DeleteFunc(w.m.Columns.Indexes(ix.Columns), func(col int) bool { return col < 0 || slices.Contains(w.m.Key, col) })
		for i := 0; ix.Unique && len(columns) > 0 && i < len(p.keys); i++ {
			col := columns[len(columns)-1]
			v := passing(&w.m.Columns[col])
			if reason := w.m.Columns[col].Refuses(v); reason != "" {
				return &target.Rejection{Cause: target.BadValue, Reason: reason}
			}
			p.rows.Set(i, col, v)
		}
	}
	return w.put(ctx, p)
}

// passing returns a value that no row is likely to have. The column may not hold it.
func passing(c *row.Column) row.Value {
	if !c.NotNull {
		return row.Value{}
	}
	text := strings.ToLower(rand.Text())[:16]
	if c.Type.Length > 0 {
		text = text[:min(len(text), c.Type.Length)]
	}
	if c.Type.Kind == row.UUID {
		return row.Value{Kind: row.UUID, Bytes: []byte(rand.Text()[:16])}
	}
	if c.Type.Kind == row.Int || c.Type.Kind == row.Uint {
		var random [8]byte
		_, _ = rand.Read(random[:]) // never fails
		return row.Value{Kind: c.Type.Kind, Int: int64((binary.BigEndian.Uint64(random[:]) | 1<<63) >> (65 - c.Type.Bits))}
	}
	return row.Convert(row.TextValue(text), c.Type.Kind)
}
