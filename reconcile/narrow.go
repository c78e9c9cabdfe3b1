package reconcile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"math/bits"
	"runtime"
	"sync"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"etlctl/internal/digest"
	"etlctl/internal/row"
)

// The two sides of a comparison.
const (
	inSource = iota
	inTarget
)

const sortMemory = 8 << 20

// narrow lists the ids in which two spools differ. It opens only the partitions whose sums differ, unless the source
// may repeat a key, which equal sums would hide.
func (c *Comparison) narrow(ctx context.Context, from *spool, unique bool) error {
	sides := [2]*spool{from, &c.Target.spool}
	whole := !unique && len(c.Target.Key) > 0
	open := make(chan int, partitions)
	for p := range partitions {
		if whole || from.sums[p] != sides[inTarget].sums[p] {
			open <- p
		}
	}
	close(open)
	sorted := &digest.Sorter{Limit: sortMemory}
	defer sorted.Reset()
	var adding sync.Mutex
	add := func(some *digest.Entries) (err error) {
		adding.Lock()
		defer adding.Unlock()
		for i := 0; i < some.Len() && err == nil; i++ {
			err = sorted.Add(some.Key(i), some.Fingerprint(i))
		}
		some.Reset()
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for range min(len(open), runtime.GOMAXPROCS(0), mostSifters) {
		group.Go(func() (err error) {
			s := sifter{sides: sides, whole: whole, add: add}
			for p := range open {
				if err = cmp.Or(ctx.Err(), s.sift(p)); err != nil {
					break
				}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return c.match(sorted)
}

const mostSifters = 4

// sifter passes on those entries of a partition that may differ, each as its id and fingerprint with its side.
type sifter struct {
	sides [2]*spool
	// whole passes all.
	whole bool
	add   func(*digest.Entries) error

	fine  sieve
	kept  digest.Entries
	entry []byte
}

func (s *sifter) sift(partition int) (err error) {
	if !s.whole {
		err = s.fine.fill(s.sides, partition)
	}
	for side := 0; side < len(s.sides) && err == nil; side++ {
		err = s.sides[side].each(partition, func(i id, f row.Fingerprint) error {
			if !s.whole && *s.fine.cell(i) == [2]uint64{} {
				return nil
			}
			s.entry = append(append(s.entry[:0], i...), f[:]...)
			if s.kept.Add(s.entry, row.Fingerprint{byte(side)}); s.kept.Size() < sortMemory/8 {
				return nil
			}
			return s.add(&s.kept)
		})
	}
	if err != nil {
		return err
	}
	return s.add(&s.kept)
}

// sieve is the difference of two sides' sums, in so many cells that few equal rows share one with a row that differs.
type sieve [][2]uint64

func (s sieve) cell(i id) *[2]uint64 { return &s[xxh3.Hash(i)&uint64(len(s)-1)] }

func (s *sieve) fill(sides [2]*spool, partition int) (err error) {
	size := 1 << min(18, bits.Len64(uint64(sides[inSource].sums[partition].Count+sides[inTarget].sums[partition].Count)))
	*s = append((*s)[:0], make(sieve, size)...)
	for side, sign := range [2]uint64{1, 1<<64 - 1} {
		if err == nil {
			err = sides[side].each(partition, func(i id, f row.Fingerprint) error {
				cell := s.cell(i)
				cell[0] += sign * binary.BigEndian.Uint64(f[:8])
				cell[1] += sign * binary.BigEndian.Uint64(f[8:])
				return nil
			})
		}
	}
	return err
}

// group is the entries of one id.
type group struct {
	id   id
	rows [2]int64
	// versions are its distinct fingerprints that have not been judged yet.
	versions []version
}

type version struct {
	print row.Fingerprint
	rows  [2]int64
}

// repeated reports whether a side has the key more than once, so that its rows can only be matched by content.
func (g *group) repeated() bool {
	return !g.id.byContent() && max(g.rows[inSource], g.rows[inTarget]) > 1
}

// match lists the suspects among entries that are sorted by id and fingerprint, and that each name their side.
func (c *Comparison) match(sorted *digest.Sorter) (err error) {
	var g group
	for err == nil && sorted.Next() {
		n := len(sorted.Key()) - printSize
		i, f, side := id(sorted.Key()[:n]), row.Fingerprint(sorted.Key()[n:]), sorted.Fingerprint()[0]
		if !bytes.Equal(i, g.id) {
			err = c.closeGroup(&g)
			g.id, g.rows = append(g.id[:0], i...), [2]int64{}
		}
		if last := len(g.versions) - 1; last < 0 || g.versions[last].print != f {
			if g.repeated() && err == nil {
				err = c.suspectVersions(&g)
			}
			g.versions = append(g.versions, version{print: f})
		}
		g.versions[len(g.versions)-1].rows[side]++
		g.rows[side]++
	}
	if err != nil || sorted.Err() != nil {
		return cmp.Or(err, sorted.Err())
	}
	return c.closeGroup(&g)
}

func (c *Comparison) closeGroup(g *group) error {
	if g.repeated() {
		c.report.duplicate(g.id, g.rows)
		return c.suspectVersions(g)
	}
	var marks [2]uint64
	differs := false
	for _, v := range g.versions {
		differs = differs || v.rows[inSource] != v.rows[inTarget]
		for side, n := range v.rows {
			marks[side] += uint64(n) * g.id.mark(v.print)
		}
	}
	if g.versions = g.versions[:0]; !differs {
		return nil
	}
	return c.suspects.add(suspect{id: g.id, marks: marks})
}

func (c *Comparison) suspectVersions(g *group) (err error) {
	for _, v := range g.versions {
		if v.rows[inSource] != v.rows[inTarget] && err == nil {
			marks := [2]uint64{uint64(v.rows[inSource]), uint64(v.rows[inTarget])}
			err = c.suspects.add(suspect{id: appendContentID(nil, g.id, v.print), marks: marks})
		}
	}
	g.versions = g.versions[:0]
	return err
}
