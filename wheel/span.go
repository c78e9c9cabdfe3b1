package wheel

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"etlctl/internal/digest"
	"etlctl/internal/row"
	"etlctl/internal/state"
)

// A span is neighbouring buckets that one statement reads. That saves round trips, and lets a server whose rows do not
// lie in key order visit each page once for many of them.
type span struct{ first, last int }

func (s span) single() bool { return s.first == s.last }

func (s span) String() string {
	if s.single() {
		return fmt.Sprintf("bucket-%04d", s.first)
	}
	return fmt.Sprintf("bucket-%04d-%04d", s.first, s.last)
}

func (s span) of(w state.Wheel) []state.Bucket { return w.Buckets[s.first : s.last+1] }

// spanTime is about how long the next span may take. It bounds a statement, and the work that a run loses at its timeout.
func spanTime(ctx context.Context) time.Duration {
	const longest = 4 * time.Second
	if deadline, ok := ctx.Deadline(); ok {
		return min(longest, time.Until(deadline)/4)
	}
	return longest
}

// agenda deals out the buckets that are due, oldest first.
type agenda struct {
	wheel state.Wheel
	due   []int
	// reach is the rows of the next span, as the last one's pace allows, and most is their limit. At zero, each is one bucket.
	reach, most int64
	// memory is the bytes of entries that a worker may keep.
	memory int
}

func (a *agenda) next() span {
	s := span{a.due[0], a.due[0]}
	rows := a.wheel.Buckets[s.first].Rows
	joins := func(i int) bool {
		if !slices.Contains(a.due, i) {
			return false
		}
		rows += max(1, a.wheel.Buckets[i].Rows)
		return rows <= min(a.reach, a.most)
	}
	for joins(s.last + 1) {
		s.last++
	}
	for joins(s.first - 1) {
		s.first--
	}
	a.due = slices.DeleteFunc(a.due, func(i int) bool { return s.first <= i && i <= s.last })
	return s
}

// paced notes how long a span with these entries took.
func (a *agenda) paced(ctx context.Context, entries *digest.Sorter, took time.Duration) {
	const fewest, entryBytes = 20_000, 48
	a.reach = max(fewest, int64(float64(entries.Len())*spanTime(ctx).Seconds()/max(took, time.Microsecond).Seconds()))
	// Where rows come in key order, a longer span saves next to nothing, and its entries would no longer fit in memory.
	if !entries.Shuffled() {
		a.reach = min(a.reach, int64(a.memory/entryBytes))
	}
}

// split puts back a span that has failed. From now on each bucket goes alone, so that one's trouble stops no other.
func (a *agenda) split(s span) {
	a.most = 0
	for i := s.last; i >= s.first; i-- {
		a.due = slices.Insert(a.due, 0, i)
	}
}

// census counts keys, which come in order, into the Rows of the buckets whose boundaries they lie within.
type census []state.Bucket

func (c *census) count(key row.Key) {
	for len(*c) > 1 && bytes.Compare(key, (*c)[0].Through) > 0 {
		*c = (*c)[1:]
	}
	(*c)[0].Rows++
}
