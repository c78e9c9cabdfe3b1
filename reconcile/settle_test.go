package reconcile

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"etlctl/internal/row"
	"etlctl/internal/source"
)

func TestSettling(t *testing.T) {
	// A history gives the columns a and b of a table's one row, or nil for no row, by the tenth of a second.
	type history func(tick int64) []int64
	still := func(values ...int64) history { return func(int64) []int64 { return values } }
	from := func(when int64, before, after history) history {
		return func(tick int64) []int64 { return map[bool]history{true: before, false: after}[tick < when](tick) }
	}
	counting := func(lag, b int64) history { return func(tick int64) []int64 { return []int64{tick - lag, b} } }
	flipping := func(lag int64) history {
		return func(tick int64) []int64 { return []int64{(tick + 4 - lag) / 2 % 2, 0} }
	}
	for name, c := range map[string]struct {
		source, target history
		real           bool
	}{
		"a lasting difference":               {still(1, 0), still(2, 0), true},
		"a target that catches up":           {still(1, 0), from(8, still(2, 0), still(1, 0)), false},
		"an insert that arrives":             {still(1, 0), from(8, still(), still(1, 0)), false},
		"a row that never holds still":       {counting(0, 0), counting(3, 0), false},
		"a value that keeps coming back":     {flipping(0), flipping(2), false},
		"a wrong column in a busy row":       {counting(0, 0), counting(3, 9), true},
		"a busy row that never arrives":      {counting(0, 0), still(), true},
		"a change that nobody carries over":  {from(3, still(1, 0), still(3, 0)), still(2, 0), true},
		"a busy target under a still source": {still(-1, 0), counting(0, 0), true},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, integer := time.Now(), row.Type{Kind: row.Int}
			side := func(h history) *Table {
				table := &Table{Terms: Terms{Columns: row.Columns{{Name: "k", Type: integer}, {Name: "a", Type: integer}, {Name: "b", Type: integer}}, Key: []int{0}}}
				table.Read = func(_ context.Context, emit source.Emit) error {
					rows := row.NewChunk(3)
					if values := h(int64(time.Since(start) / (100 * time.Millisecond))); values != nil {
						for _, n := range append([]int64{1}, values...) {
							rows.Add(row.IntValue(n))
						}
					}
					return emit(rows)
				}
				table.Find = func(ctx context.Context, _ []row.Key, emit source.Emit) error { return table.Read(ctx, emit) }
				return table
			}
			r, err := (&Comparison{Source: side(c.source), Target: side(c.target), Settle: time.Second}).Run(t.Context())
			if err != nil || r.Equal() == c.real || r.Missing+r.Changed+r.InFlight != 1 || len(r.Columns) > 1 {
				t.Errorf("%s: %+v, %v", name, r, err)
			}
		})
	}
}
