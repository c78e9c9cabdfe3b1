package wheel

import (
	"context"
	"slices"

	"etlctl/internal/queue"
	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/state"
	"etlctl/internal/task"
)

// by returns the indexed columns whose ranges are the buckets, or none if the table can only be read whole.
func by(o *task.Origin) row.Columns {
	if declared := []string{o.Task.Asked.BucketColumn}; o.Table.Indexed(declared) {
		return o.Table.Columns.Pick(o.Table.Columns.Indexes(declared))
	}
	if o.Pageable() {
		return o.Query().By
	}
	return nil
}

// tagged reports whether only the server can say which bucket a key is in. Then each fingerprint carries the tag of the
// bucket whose scan last returned its key. Otherwise a bucket's fingerprints are those within its boundaries.
func tagged(o *task.Origin, w state.Wheel) bool {
	return len(w.Buckets) > 1 && (!slices.Equal(w.By, o.Task.Key) || slices.ContainsFunc(o.Query().By, func(c row.Column) bool {
		return c.Type.Collated || c.Type.Kind == row.Decimal || c.Type.Kind == row.Float || c.Type.Kind >= row.JSON
	}))
}

func lowerBound(w state.Wheel, i int) row.Key {
	if i == 0 {
		return nil
	}
	return w.Buckets[i-1].Through
}

func spanQuery(o *task.Origin, w state.Wheel, s span) (q source.Query, err error) {
	q = o.Query()
	if q.By = by(o); s.first == 0 && len(q.By) > 0 && !q.By[0].NotNull {
		q.Nulls = source.WithNulls
	}
	if q.After, err = lowerBound(w, s.first).Tuple(); err == nil {
		q.Through, err = w.Buckets[s.last].Through.Tuple()
	}
	return q, err
}

// repartition splits the buckets that have outgrown the rest, and joins small ones to make room. Pieces keep their
// age and their part in the revolution, so this is safe between any two scans.
func repartition(ctx context.Context, q *queue.Queue, t *state.Table) error {
	w, columns := t.Wheel, by(q.Origin).Names()
	moved := len(w.Buckets) > 1 && !slices.Equal(w.By, columns)
	if moved {
		behind := slices.MinFunc(w.Buckets, func(a, b state.Bucket) int { return a.Generation - b.Generation })
		w.Buckets = []state.Bucket{{Checked: w.Oldest(), Generation: behind.Generation}}
	}
	if len(w.Buckets) == 1 {
		w.Buckets[0].Rows = t.Sum.Count
	}
	size := state.BucketRows(t.Sum.Count)
	var buckets []state.Bucket
	for i, b := range w.Buckets {
		query, err := spanQuery(q.Origin, w, span{i, i})
		if err == nil && b.Rows >= 2*size && len(columns) > 0 {
			b.Tag = 0 // its keys are claimed anew by the pieces
			err = q.Origin.Ranges(ctx, query, size, func(part source.Query) error {
				piece := b
				if piece.Through, piece.Rows = part.Through.Key(), size; !slices.Equal(piece.Through, b.Through) {
					b.Rows = max(0, b.Rows-size)
					buckets = append(buckets, piece)
				}
				return nil
			})
		}
		if err != nil {
			return err
		}
		buckets = append(buckets, b)
	}
	if len(buckets) == len(w.Buckets) && !moved {
		return nil
	}
	return q.Change(ctx, func(stored *state.Table) {
		stored.Divide(columns, buckets)
		*t = *stored
	})
}
