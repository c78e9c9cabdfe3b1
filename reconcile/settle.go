package reconcile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"etlctl/internal/pace"
	"etlctl/internal/row"
)

// claims are the ways in which an id's rows differ, each hashed with what the source has: that a side has more rows, or
// that a column is not the source's. A difference is real when one claim outlasts the settling time. So a row that
// never holds still hides nothing in the columns that do.
type claims []uint64

const (
	// Up to mostPolled suspects are watched while they settle. That ends the wait early, and sees a value that changes
	// and changes back.
	mostPolled = 20_000
	// cheapBatch and costlyBatch are the suspects of one look.
	cheapBatch, costlyBatch = 20_000, 100_000
)

// look is what both sides had of a batch, and when, counted from the end of the scans.
type look struct {
	seen         [2]sightings
	began, ended time.Duration
}

// judge decides what becomes of suspects.
type judge struct {
	*Comparison
	*look
	// last says that a suspect which has not settled is in flight.
	last    bool
	pending *suspects
	found   Difference
	buf     []byte
}

// settle reads the suspects again until each is a difference, is gone, or has kept changing for two settling times.
func (c *Comparison) settle(ctx context.Context, scanned time.Time) (err error) {
	j := &judge{Comparison: c}
	size, costly := cheapBatch, c.Source.costly() || c.Target.costly()
	if costly {
		size = costlyBatch
	}
	for round := 0; c.suspects.count > 0 && err == nil; round++ {
		wait := c.Settle - time.Since(scanned)
		if polled := !costly && c.suspects.count <= mostPolled; polled {
			wait = time.Duration(min(round, 1)) * min(c.Settle/10, time.Second)
		} else if wait < 0 && round > 0 {
			wait = c.Settle
		}
		if err := pace.Sleep(ctx, wait); err != nil {
			return err
		}
		j.pending, j.last = &suspects{}, round > 0 && time.Since(scanned) >= 2*c.Settle
		err = j.round(ctx, size, scanned)
		c.suspects.reset()
		c.suspects = j.pending
	}
	return err
}

// round judges each batch while the next is being read.
func (j *judge) round(ctx context.Context, size int, scanned time.Time) error {
	var judging errgroup.Group
	next, current := &look{}, &look{}
	err := j.suspects.batches(size, func(b *batch) error {
		next.began = time.Since(scanned)
		err := both(ctx, func(ctx context.Context) error { return j.Source.look(ctx, b, &next.seen[inSource]) },
			func(ctx context.Context) error { return j.Target.look(ctx, b, &next.seen[inTarget]) })
		next.ended = time.Since(scanned)
		if err = cmp.Or(judging.Wait(), err); err == nil {
			j.look, current, next = next, next, current
			judging.Go(func() error { return j.batch(b) })
		}
		return err
	})
	err = cmp.Or(err, judging.Wait())
	for _, l := range []*look{next, current} {
		l.seen[inSource].store.reset()
		l.seen[inTarget].store.reset()
	}
	return err
}

func (j *judge) batch(b *batch) (err error) {
	for i := 0; i < len(b.suspects) && j.Settle < j.Patience; i++ {
		if j.marks(i) != b.suspects[i].marks {
			j.Settle = j.Patience
		}
	}
	for i := 0; i < len(b.suspects) && err == nil; i++ {
		err = j.suspect(b.suspects[i], i)
	}
	return err
}

func (j *judge) marks(i int) [2]uint64 {
	return [2]uint64{j.seen[inSource].all[i].mark, j.seen[inTarget].all[i].mark}
}

func (j *judge) suspect(s suspect, i int) error {
	d, marks := &j.found, j.marks(i)
	if err := j.compare(s.id, i); err != nil {
		return err
	}
	switch {
	case d.Kind == "" && marks == s.marks:
		j.report.Tolerated++
		return nil
	case d.Kind == "" || j.seen[inSource].all[i].queued:
		j.report.InFlight++
		return nil
	case s.claims == nil && marks[inSource] == s.marks[inSource] && j.began >= j.Settle:
		return j.count(d)
	}
	now := j.claims(i)
	lasting := slices.DeleteFunc(slices.Clone(now), func(claim uint64) bool { return !slices.Contains(s.claims, claim) })
	switch {
	case s.claims == nil && marks[inSource] == s.marks[inSource]:
		s.claims = now
	case len(lasting) == 0:
		s.claims, s.since = now, j.ended
	case j.began-s.since >= j.Settle:
		var columns []int
		for n, col := range d.Columns {
			if slices.Contains(lasting, now[n]) {
				columns = append(columns, col)
			}
		}
		d.Columns = columns
		return j.count(d)
	default:
		s.claims = lasting
	}
	if j.last {
		j.report.InFlight++
		return nil
	}
	return j.pending.add(s)
}

// compare sets found to how the sides differ under an id now. Its Kind is "" if they do not.
func (j *judge) compare(of id, i int) (err error) {
	d, from, to := &j.found, j.seen[inSource].all[i], j.seen[inTarget].all[i]
	*d = Difference{Key: of.key(), Rows: 1, Ambiguous: of.byContent() || max(from.rows, to.rows) > 1,
		Source: d.Source[:0], Target: d.Target[:0], Columns: d.Columns[:0]}
	for side, values := range [2]*row.Tuple{&d.Source, &d.Target} {
		if seen := &j.seen[side]; seen.all[i].first.size > 0 && err == nil {
			var cells []byte
			if cells, err = seen.store.get(seen.all[i].first, &seen.buf); err == nil {
				*values, err = parseCells(*values, cells)
			}
		}
	}
	switch {
	case err != nil:
	case from.rows > to.rows:
		d.Kind, d.Rows = Missing, from.rows-to.rows
	case from.rows < to.rows:
		d.Kind, d.Rows = Extra, to.rows-from.rows
	case len(d.Source) == 0 || d.Ambiguous:
		if from.mark != to.mark {
			d.Kind = Changed
		}
	default:
		for col := range d.Source {
			if !j.Tolerances[col].same(d.Source[col], d.Target[col], j.Target.Folds[j.Target.Columns[col].Name], &j.buf) {
				d.Kind, d.Columns = Changed, append(d.Columns, col)
			}
		}
	}
	return err
}

// claims returns those of the difference that was just found, in the order of its columns if it has any.
func (j *judge) claims(i int) (all claims) {
	d, from := &j.found, j.seen[inSource].all[i]
	for _, col := range d.Columns {
		j.buf = row.AppendCanonical(j.buf[:0], d.Source[col])
		all = append(all, xxh3.HashSeed(j.buf, uint64(col)))
	}
	switch {
	case all != nil:
		return all
	case d.Kind == Changed:
		return claims{from.mark}
	}
	return claims{xxh3.HashStringSeed(string(d.Kind), uint64(from.rows))}
}
