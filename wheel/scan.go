package wheel

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"etlctl/internal/digest"
	"etlctl/internal/failpoint"
	"etlctl/internal/fault"
	"etlctl/internal/queue"
	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/state"
)

// Scan checks the buckets that are due and queues what has changed, taking such spare workers as become free. A bucket
// that fails does not stop the rest, unless a person is needed. Scan returns how many it checked, and the first error.
// The caller holds the wheel's lease.
func Scan(ctx context.Context, q *queue.Queue, s Schedule, spare *semaphore.Weighted) (checked int, err error) {
	t, err := q.Store.Load(ctx)
	if err = cmp.Or(err, q.Check(&t)); err != nil || !s.Due(t.Wheel) {
		return 0, err
	}
	if err := repartition(ctx, q, &t); err != nil {
		return 0, err
	}
	r := &revolution{q: q, wheel: t.Wheel, tagged: tagged(q.Origin, t.Wheel), spare: spare, due: s.due(t.Wheel, time.Now())}
	r.revolved, r.unsaved, r.saved = t.Wheel.Revolved(), map[int]state.Bucket{}, time.Now()
	r.work(ctx)
	r.workers.Wait()
	r.err = cmp.Or(r.err, r.save(context.WithoutCancel(ctx), &digest.Entries{}, 0))
	if r.err == nil && r.revolved {
		r.err = r.sweep(ctx)
	}
	return r.checked, r.err
}

type revolution struct {
	q       *queue.Queue
	wheel   state.Wheel
	tagged  bool
	spare   *semaphore.Weighted
	workers sync.WaitGroup

	mu      sync.Mutex
	due     []int
	checked int
	failed  int
	err     error

	saving sync.Mutex
	// unsaved are the buckets that have been checked since saved, by position.
	unsaved map[int]state.Bucket
	saved   time.Time
	// revolved says that all are done, and the revolution awaits its sweep.
	revolved bool
}

// hopeless is how many failures in a row show that the trouble is not one bucket's.
const hopeless = 8

func (r *revolution) work(ctx context.Context) {
	entries := r.q.NewSorter()
	for {
		r.mu.Lock()
		if len(r.due) == 0 {
			r.mu.Unlock()
			return
		}
		i := r.due[0]
		if r.due = r.due[1:]; len(r.due) > 0 && r.spare.TryAcquire(1) {
			r.workers.Go(func() {
				defer r.spare.Release(1)
				r.work(ctx)
			})
		}
		r.mu.Unlock()

		err := r.check(ctx, i, entries)
		entries.Reset()

		r.mu.Lock()
		if err == nil {
			r.checked, r.failed = r.checked+1, 0
		} else {
			r.err, r.failed = cmp.Or(r.err, err), r.failed+1
			if class := fault.ClassOf(err); class == fault.Decision || class == fault.Busy || r.failed >= hopeless || ctx.Err() != nil {
				r.due = nil
			}
		}
		r.mu.Unlock()
	}
}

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

func (r *revolution) check(ctx context.Context, i int, entries *digest.Sorter) error {
	q, bucket, began := r.q, r.wheel.Buckets[i], time.Now()
	query, err := bucketQuery(q.Origin, r.wheel, i)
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

	changed, gone, unclaimed := q.NewSorter(), q.NewSorter(), q.NewSorter()
	defer changed.Reset()
	defer gone.Reset()
	defer unclaimed.Reset()
	if r.tagged {
		err = compareTagged(ctx, q, entries, bucket.Tag, changed, gone, unclaimed)
	} else {
		err = Compare(ctx, q, entries, lowerBound(r.wheel, i), bucket.Through, changed, gone)
	}
	if err != nil {
		return err
	}
	label := queue.Label{Channel: "wheel", Partition: fmt.Sprintf("bucket-%04d", i), Since: bucket.Checked}
	if err := q.Recheck(ctx, label, gone, false); err != nil {
		return err
	}
	// A lookup without an index reads the table, but in a drop it decodes only the rows that it is after.
	costly := len(query.By) == 0 && (q.Origin.Table.Drop == nil || changed.Len() > 200_000)
	if most := changed.Len() > entries.Len()/2 && q.Origin.Meter.Limit == nil; changed.Len() > 1000 && (most || costly) {
		err = q.Read(ctx, label, query, nil)
	} else {
		err = q.Recheck(ctx, label, changed, false)
	}
	if err != nil {
		return err
	}
	return r.finish(ctx, i, began, entries.Len(), unclaimed)
}

// saveEvery bounds the finished scans that a kill loses. They are only done again.
const saveEvery = time.Second

// finish notes a bucket as checked, and gives its tag to the keys that lacked it.
func (r *revolution) finish(ctx context.Context, i int, began time.Time, rows int64, unclaimed *digest.Sorter) error {
	var claims digest.Entries
	for unclaimed.Next() {
		claims.Add(unclaimed.Key(), present)
	}
	if err := unclaimed.Err(); err != nil {
		return err
	}
	b := r.wheel.Buckets[i]
	b.Checked, b.Generation, b.Rows, b.Done = began, r.wheel.Generation, rows, true
	r.saving.Lock()
	defer r.saving.Unlock()
	if r.unsaved[i] = b; claims.Len() == 0 && time.Since(r.saved) < saveEvery {
		return nil
	}
	return r.save(ctx, &claims, b.Tag)
}

func (r *revolution) save(ctx context.Context, claims *digest.Entries, tag byte) error {
	if len(r.unsaved) == 0 {
		return nil
	}
	err := r.q.Store.Update(ctx, func(tx *state.Tx) error {
		if err := r.q.Check(&tx.Table); err != nil {
			return err
		}
		for i, b := range r.unsaved {
			tx.Wheel.Buckets[i] = b
		}
		if r.revolved = tx.Wheel.Revolved(); r.revolved && (!r.tagged || claims.Len() == 0 && strays(&tx.Table) == 0) {
			closeRevolution(&tx.Table)
			r.revolved = false
		}
		return tx.Claim(claims, tag)
	})
	clear(r.unsaved)
	r.saved = time.Now()
	return err
}

// strays counts the fingerprints that have no bucket's tag.
func strays(t *state.Table) int64 {
	n := t.Sum.Count
	for _, b := range t.Wheel.Buckets {
		n -= t.Tagged[b.Tag]
	}
	return n
}

// sweep ends a revolution by looking up the keys that no bucket has claimed: rows that came and went since their
// bucket's last scan.
func (r *revolution) sweep(ctx context.Context) error {
	var known [256]bool
	for _, b := range r.wheel.Buckets {
		known[b.Tag] = true
	}
	t, err := r.q.Store.Load(ctx)
	if err != nil {
		return err
	}
	if r.tagged && strays(&t) > 0 {
		suspects := r.q.NewSorter()
		defer suspects.Reset()
		if err := collect(ctx, r.q, func(tag byte) bool { return !known[tag] }, suspects); err != nil {
			return err
		}
		if err := r.q.Recheck(ctx, queue.Label{Channel: "wheel", Partition: "strays"}, suspects, false); err != nil {
			return err
		}
	}
	return r.q.Change(ctx, closeRevolution)
}

// closeRevolution starts the next revolution, if every bucket is done.
func closeRevolution(t *state.Table) {
	if !t.Wheel.Revolved() {
		return
	}
	for i := range t.Wheel.Buckets {
		t.Wheel.Buckets[i].Done = false
	}
	if t.Phase == state.Live {
		t.Baseline = t.Sum.Count
	}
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
