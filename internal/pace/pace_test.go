package pace

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"etlctl/internal/fault"
)

// These run on a clock that moves only when all are asleep.

func TestLimitIsForAllTablesTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, start := NewLimit(1000), time.Now()
		a, b := &Meter{Limit: limit}, &Meter{Limit: limit}
		for range 5 {
			if err := errors.Join(a.Take(t.Context(), 700), b.Take(t.Context(), 320)); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(start).Round(time.Millisecond); took != 5*time.Second || a.Rows.Load() != 3500 || a.Step(1e6) != 1000 {
			t.Errorf("5100 rows, 100 of them at once, took %s", took)
		}
	})
}

func TestSlowSourceEarnsARest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Meter
		for _, step := range []struct{ took, rest time.Duration }{
			{100 * time.Millisecond, 0}, {100 * time.Millisecond, 0}, {2100 * time.Millisecond, 2 * time.Second}, {200 * time.Millisecond, 0},
			{time.Hour, 10 * time.Second},
		} {
			if m.Observe(1000, step.took); m.Resting().Round(time.Millisecond) != step.rest {
				t.Errorf("after a scan of %s: rest %s, want %s", step.took, m.Resting(), step.rest)
			}
			time.Sleep(m.Resting())
		}
	})
}

func TestRetryIsBoundedAndBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for class, want := range map[fault.Class]time.Duration{fault.Transient: 1750 * time.Millisecond, fault.Failed: 0} {
			start, failure := time.Now(), fault.New(class, errors.New("no"), "")
			err := Retry(t.Context(), 3, func(error, time.Duration) {}, func() error { return failure })
			if !errors.Is(err, failure) || time.Since(start) != want {
				t.Errorf("class %d: %v after %s, want %s", class, err, time.Since(start), want)
			}
		}
	})
}
