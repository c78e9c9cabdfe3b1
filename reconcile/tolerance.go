package reconcile

import (
	"bytes"
	"cmp"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	"etlctl/internal/fault"
	"etlctl/internal/row"
)

// Tolerance is the differences in a column that do not count. The zero Tolerance is exact.
type Tolerance struct {
	// Epsilon is the most by which numbers may differ; nil for none.
	Epsilon *big.Rat
	// Precision is what times must differ by less than.
	Precision   time.Duration
	Fold        row.Fold
	EmptyAsNull bool
	// Clock is set where only one side's times have a zone.
	Clock *Clock
}

// Tolerances returns those of each column. settings has words joined by +, by position or under -1 for every column
// that a word suits.
func (t Terms) Tolerances(settings map[int]string) ([]Tolerance, error) {
	all := make([]Tolerance, len(t.Columns))
	for _, at := range slices.Sorted(maps.Keys(settings)) {
		for word := range strings.SplitSeq(settings[at], "+") {
			for col := range all {
				if at >= 0 && at != col {
					continue
				}
				if err := t.tolerate(&all[col], col, word); err != nil && at >= 0 {
					return nil, err
				}
			}
		}
	}
	return all, nil
}

func (t Terms) tolerate(into *Tolerance, col int, word string) error {
	c, with := t.Columns[col], *into
	suits, pairs := c.Type.Kind == row.Text, false
	switch word {
	case "trim":
		with.Fold.Trim = true
	case "case":
		with.Fold.Case = true
	case "nfc":
		with.Fold.NFC = true
	case "empty-as-null":
		with.EmptyAsNull, suits = true, suits || c.Type.Kind == row.Bytes
	default:
		if precision, err := time.ParseDuration(word); err == nil && precision > 0 {
			with.Precision, suits = precision, c.Type.Kind.IsTime() || c.Type.Kind == row.Duration
		} else {
			with.Epsilon = number(row.TextValue(word))
			suits = with.Epsilon != nil && (c.Type.Kind == row.Float || c.Type.Kind == row.Decimal)
		}
		pairs = true
	}
	switch {
	case slices.Contains(t.Key, col):
		return fault.Fail("rows are matched by their exact key; choose another --key", "--tolerance names the key column %s", c.Name)
	case !suits && c.Type.Kind != row.Mixed:
		return fault.Fail("give a number for floats and decimals, a duration for times, and trim, case, nfc or empty-as-null for text",
			"--tolerance %s does not suit the column %s, of type %s", word, c.Name, c.Type)
	case pairs && len(t.Key) == 0:
		return fault.Fail("name columns that are unique with --key", "--tolerance %s=%s needs a key to pair the rows by", c.Name, word)
	}
	*into = with
	return nil
}

// plain returns the value that stands for all that are the same as v whatever the other side has.
func (t *Tolerance) plain(v row.Value) row.Value {
	if v.Kind == row.Text {
		v.Bytes = t.Fold.Apply(v.Bytes)
	}
	if t.EmptyAsNull && v.Kind.HasBytes() && len(v.Bytes) == 0 {
		return row.Value{}
	}
	if t.Clock != nil {
		return t.Clock.FromTarget(t.Clock.ToTarget(v))
	}
	return v
}

// Normalize rewrites rows so that those which the tolerances take for the same are so. A table without a key needs it,
// since its rows cannot be paired and then compared.
func Normalize(rows *row.Chunk, tolerances []Tolerance) {
	for col := range tolerances {
		for r := 0; tolerances[col] != (Tolerance{}) && r < rows.Len(); r++ {
			rows.Set(r, col, tolerances[col].plain(rows.At(r, col)))
		}
	}
}

// same reports whether two values count as equal. fold is what the column's fingerprint ignores.
func (t *Tolerance) same(a, b row.Value, fold row.Fold, buf *[]byte) bool {
	if a.Kind == b.Kind && a.Int == b.Int && bytes.Equal(a.Bytes, b.Bytes) {
		return true
	}
	if a, b = t.plain(a), t.plain(b); a.Kind == row.Text && b.Kind == row.Text {
		a.Bytes, b.Bytes = fold.Apply(a.Bytes), fold.Apply(b.Bytes)
	}
	*buf = row.AppendCanonical((*buf)[:0], a)
	n := len(*buf)
	if *buf = row.AppendCanonical(*buf, b); bytes.Equal((*buf)[:n], (*buf)[n:]) {
		return true
	}
	if t.Precision > 0 {
		if gap, ok := timeGap(a, b); ok {
			return max(gap, -gap) < cmp.Or(t.Precision.Microseconds(), 1)
		}
	}
	if t.Epsilon == nil {
		return false
	}
	x, y := number(a), number(b)
	return x != nil && y != nil && x.Abs(x.Sub(x, y)).Cmp(t.Epsilon) <= 0
}

// number returns a finite number as it is spelled, or nil. Odd text counts, since a fraction that the other side's type
// cannot hold arrives as that.
func number(v row.Value) *big.Rat {
	if v = row.Convert(v, row.Decimal); v.Kind == row.Text {
		v = row.Convert(row.Convert(v, row.Float), row.Decimal)
	}
	if v.Kind != row.Decimal || !v.IsFinite() {
		return nil
	}
	n, _ := new(big.Rat).SetString(string(v.Bytes))
	return n
}

// timeGap returns the microseconds by which b is after a, if both are finite times.
func timeGap(a, b row.Value) (int64, bool) {
	if a.Kind == row.Date {
		a, b = row.Convert(a, row.Timestamp), row.Convert(b, row.Timestamp)
	}
	const far = 1 << 61 // further out, the gap may not fit
	ok := a.Kind == b.Kind && (a.Kind.IsTime() || a.Kind == row.Duration) && max(a.Int, b.Int) < far && min(a.Int, b.Int) > -far
	return b.Int - a.Int, ok
}
