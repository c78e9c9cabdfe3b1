package wheel

import (
	"slices"
	"testing"
	"time"

	"etlctl/internal/state"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func fresh() state.Wheel {
	return state.Wheel{Buckets: slices.Repeat([]state.Bucket{{Checked: epoch, Rows: 100}}, 120)}
}

// run checks what is due at a time, and returns how many buckets that was.
func run(w state.Wheel, s Schedule, now time.Time) int {
	s.Start = now
	due := s.due(w, now)
	for _, i := range due {
		w.Buckets[i].Checked, w.Buckets[i].Generation = now, w.Generation
	}
	return len(due)
}

func TestRevolutionIsSpreadOverTheCycleAndNeverLate(t *testing.T) {
	w := fresh()
	for minute := 1; minute <= 300; minute++ {
		now := epoch.Add(time.Duration(minute) * time.Minute)
		if n := run(w, Schedule{Cycle: time.Hour, Ahead: true}, now); n != 2 {
			t.Fatalf("minute %d took %d buckets, want 2", minute, n)
		}
		if age := now.Sub(w.Oldest()); age > time.Hour {
			t.Fatalf("minute %d left a bucket %s old", minute, age)
		}
	}
}

func TestWhatIsDue(t *testing.T) {
	hourly := Schedule{Cycle: time.Hour}
	for name, c := range map[string]struct {
		s          Schedule
		after      time.Duration
		generation int
		want       int
	}{
		"nothing overdue":    {s: hourly, after: 59 * time.Minute},
		"missed runs":        {s: hourly, after: 5 * time.Hour, want: 120},
		"clock set back":     {s: hourly, after: -time.Minute, want: 120},
		"behind":             {s: hourly, after: time.Second, generation: 1, want: 120},
		"at least some rows": {s: Schedule{Cycle: time.Hour, Rows: 250}, after: time.Second, want: 3},
		"just so many":       {s: Schedule{Cycle: time.Hour, Buckets: 7}, after: 5 * time.Hour, want: 7},
	} {
		w := fresh()
		if w.Generation = c.generation; run(w, c.s, epoch.Add(c.after)) != c.want {
			t.Errorf("%s: want %d buckets", name, c.want)
		}
	}
}
