// Package wheel finds changes that no cursor or log shows, by checking each of a table's buckets once a cycle.
package wheel

import (
	"cmp"
	"slices"
	"time"

	"etlctl/internal/state"
)

// Schedule says which buckets a run checks. Those that the wheel is behind on, and those older than Cycle, always are.
type Schedule struct {
	Cycle time.Duration
	// Start is when the run began. No bucket is checked twice in a run, unless the wheel falls behind.
	Start time.Time
	// Ahead also takes buckets early, as many as spread a revolution evenly over the cycle.
	Ahead bool
	// Rows is the fewest rows to check, oldest buckets first.
	Rows int64
	// Buckets, if not 0, is how many to check, oldest first, whatever else is due.
	Buckets int
}

// due returns the positions of the buckets to check, oldest first.
func (s Schedule) due(w state.Wheel, now time.Time) []int {
	age := func(i int) time.Duration {
		// A time in the future means that the clock was set back.
		if b := w.Buckets[i]; b.Generation >= w.Generation && !b.Checked.After(now) {
			return now.Sub(b.Checked)
		}
		return forever
	}
	var oldest []int
	for i, b := range w.Buckets {
		if b.Checked.Before(s.Start) || age(i) == forever {
			oldest = append(oldest, i)
		}
	}
	slices.SortStableFunc(oldest, func(a, b int) int { return cmp.Compare(age(b), age(a)) })
	if s.Buckets > 0 {
		return oldest[:min(s.Buckets, len(oldest))]
	}
	slot := s.Cycle / time.Duration(max(1, len(w.Buckets)))
	take, rows := 0, int64(0)
	for n, i := range oldest {
		switch left := s.Cycle - age(i); {
		case left <= 0 || rows < s.Rows:
			take = n + 1
		case s.Ahead && slot > 0:
			// At one bucket a slot, this many must go now for the nth to be reached in time.
			take = max(take, n+1-int((left+slot-1)/slot))
		}
		rows += w.Buckets[i].Rows
	}
	return oldest[:take]
}

const forever = 100 * 365 * 24 * time.Hour

// Due reports whether a run on this schedule has anything to do.
func (s Schedule) Due(w state.Wheel) bool { return w.Behind() || len(s.due(w, time.Now())) > 0 }

// RowsDue is about how many rows a run on this schedule reads.
func (s Schedule) RowsDue(w state.Wheel) (rows int64) {
	for _, i := range s.due(w, time.Now()) {
		rows += w.Buckets[i].Rows
	}
	return rows
}
