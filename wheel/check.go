package wheel

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"etlctl/internal/digest"
	"etlctl/internal/failpoint"
	"etlctl/internal/queue"
	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/state"
)

// read emits a bucket's rows, under a rate limit in statements of about a second each.
func read(ctx context.Context, q *queue.Queue, query source.Query, emit source.Emit) error {
	o := q.Origin
	one := func(part source.Query) error {
		if err := o.Rest(ctx); err != nil {
			return err
		}
		return o.Read(ctx, o.Source, part, emit)
	}
	if o.Meter.Limit == nil {
		return one(query)
	}
	return o.Ranges(ctx, query, o.Meter.Step(math.MaxInt64), one)
}

// check reads a span into entries, and queues what has changed in it.
func (r *revolution) check(ctx context.Context, s span, entries *digest.Sorter) error {
	q, began := r.q, time.Now()
	query, err := spanQuery(q.Origin, r.wheel, s)
	if err != nil {
		return err
	}
	hasher := q.Origin.Task.Hasher()
	if err := read(ctx, q, query, func(rows *row.Chunk) error {
		return cmp.Or(q.Origin.CheckKeys(rows), entries.AddRows(hasher, rows, q.Origin.Key))
	}); err != nil {
		return err
	}
	failpoint.Hit(failpoint.BucketScanned)

	changed, gone, unclaimed := r.newSorter(), r.newSorter(), r.newSorter()
	defer changed.Reset()
	defer gone.Reset()
	defer unclaimed.Reset()
	buckets := slices.Clone(s.of(r.wheel))
	if r.tagged {
		if err = compareTagged(ctx, q, entries, buckets, changed, gone, unclaimed); s.single() {
			buckets[0].Rows = entries.Len()
		}
	} else {
		for i := range buckets {
			buckets[i].Rows = 0
		}
		err = compare(ctx, q, readScan(entries, buckets), lowerBound(r.wheel, s.first), r.wheel.Buckets[s.last].Through, changed, gone)
	}
	if err != nil {
		return err
	}
	label := queue.Label{Channel: "wheel", Partition: s.String(), Since: state.Wheel{Buckets: buckets}.Oldest()}
	if err := q.Recheck(ctx, label, gone, false); err != nil {
		return err
	}
	// A lookup without an index reads the table, but in a drop it decodes only the rows that it is after.
	costly := len(query.By) == 0 && (q.Origin.Table.Drop == nil || changed.Len() > 200_000)
	if most := changed.Len() > entries.Len()/2 && q.Origin.Meter.Limit == nil; changed.Len() > 1000 && (most || costly) {
		err = r.reread(ctx, s, label)
	} else {
		err = q.Recheck(ctx, label, changed, false)
	}
	if err != nil {
		return err
	}
	for i := range buckets {
		buckets[i].Checked, buckets[i].Generation, buckets[i].Done = began, r.wheel.Generation, true
	}
	return r.finish(ctx, s, buckets, unclaimed)
}

// reread takes the buckets one by one, since each holds the queue's lease.
func (r *revolution) reread(ctx context.Context, s span, label queue.Label) error {
	for i := s.first; i <= s.last; i++ {
		query, err := spanQuery(r.q.Origin, r.wheel, span{i, i})
		if err == nil {
			err = r.q.Read(ctx, label, query, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Unchanged is the whole check of a table in full mode: it reports whether the source's rows, as a multiset, are those
// of the epoch. It reads the table only when the schedule says so.
func Unchanged(ctx context.Context, q *queue.Queue, s Schedule) (bool, error) {
	t, err := q.Store.Load(ctx)
	if t.Sum.Count > s.Rows {
		s.Rows = 0 // all or nothing, so only a small table is read early
	}
	if err = cmp.Or(err, q.Check(&t)); err != nil || !s.Due(t.Wheel) {
		return err == nil, err
	}
	var sum digest.Sum
	hasher, whole := q.Origin.Task.Hasher(), state.Bucket{Checked: time.Now(), Generation: t.Wheel.Generation, Rows: t.Sum.Count}
	if err := read(ctx, q, q.Origin.Query(), func(rows *row.Chunk) error {
		sum.AddRows(hasher, rows)
		return nil
	}); err != nil || sum != t.Sum {
		return false, err
	}
	return true, q.Change(ctx, func(t *state.Table) { t.Wheel.Buckets = []state.Bucket{whole} })
}
