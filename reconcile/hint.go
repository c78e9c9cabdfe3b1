package reconcile

import (
	"bytes"
	"fmt"
	"math/big"
	"time"

	"etlctl/internal/row"
)

// columnTally counts a column's differences, and how many of a sample of them each cause explains.
type columnTally struct {
	rows, tried int64
	explained   [len(causes)]int64
	// gap is the first difference of times, and atGap counts those that are the same.
	gap, atGap int64
}

// causes are tried in order, and the first that explains nine in ten is the hint.
var causes = [...]struct {
	hint     string
	explains func(source, target row.Value) bool
}{
	{"one side has NULL where the other is empty (--tolerance COLUMN=empty-as-null)", func(a, b row.Value) bool {
		return (a.IsNull() || b.IsNull()) && max(a.Kind, b.Kind).HasBytes() && len(a.Bytes)+len(b.Bytes) == 0
	}},
	{"the target has NULL", func(_, b row.Value) bool { return b.IsNull() }},
	{"they differ only in trailing spaces (--tolerance COLUMN=trim)", texts(func(a, b []byte) bool {
		return bytes.Equal(bytes.TrimRight(a, " "), bytes.TrimRight(b, " "))
	})},
	{"they differ only in the white space around them (--tolerance COLUMN=trim)", folded(row.Fold{Trim: true})},
	{"they differ only in Unicode normalization (--tolerance COLUMN=nfc)", folded(row.Fold{NFC: true})},
	{"they differ only in case (--tolerance COLUMN=case)", folded(row.Fold{Case: true})},
	{"the target's text is cut short", texts(func(a, b []byte) bool { return len(b) > 0 && bytes.HasPrefix(a, b) })},
	{"the target's text is UTF-8 that was read as Latin-1", texts(func(a, b []byte) bool {
		runes := bytes.Runes(b)
		for i, r := range runes {
			if i >= len(a) || rune(a[i]) != r && (a[i] < 0x80 || a[i] > 0x9f) {
				return false
			}
		}
		return len(runes) == len(a)
	})},
	{"rounding to single precision (--tolerance COLUMN=EPSILON)", func(a, b row.Value) bool {
		return a.Kind == row.Float && b.Kind == row.Float && float32(a.Float()) == float32(b.Float())
	}},
	{"rounding to fewer digits (--tolerance COLUMN=EPSILON)", func(a, b row.Value) bool {
		return a.Kind.IsNumber() && (rounded(a, b) || rounded(b, a))
	}},
	{"rounding of fractions of a second (--tolerance COLUMN=1s)", func(a, b row.Value) bool {
		gap, ok := timeGap(a, b)
		within := func(unit int64) bool { return max(gap, -gap) < unit && (a.Int%unit == 0 || b.Int%unit == 0) }
		return ok && (within(1e6) || within(1e3))
	}},
	{"an offset that looks like a time zone's (--time-zone)", func(a, b row.Value) bool {
		gap, ok := timeGap(a, b)
		return ok && zoneLike(gap)
	}},
}

func texts(explains func(a, b []byte) bool) func(a, b row.Value) bool {
	return func(a, b row.Value) bool {
		return a.Kind == row.Text && b.Kind == row.Text && explains(a.Bytes, b.Bytes)
	}
}

func folded(f row.Fold) func(a, b row.Value) bool {
	return texts(func(a, b []byte) bool { return bytes.Equal(f.Apply(a), f.Apply(b)) })
}

// rounded reports whether coarse is fine, rounded or cut to fewer digits after the point.
func rounded(fine, coarse row.Value) bool {
	x, y := number(fine), number(coarse)
	if x == nil || y == nil {
		return false
	}
	many, _ := x.FloatPrec()
	few, _ := y.FloatPrec()
	unit := new(big.Rat).SetFrac(big.NewInt(1), new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(few)), nil))
	return few < many && x.Abs(x.Sub(x, y)).Cmp(unit) < 0
}

func zoneLike(gap int64) bool {
	return gap%(15*time.Minute).Microseconds() == 0 && max(gap, -gap) <= (14*time.Hour).Microseconds()
}

func (t *columnTally) add(source, target row.Value) {
	const triedAll, thenEvery = 1000, 251
	if t.rows++; t.rows > triedAll && t.rows%thenEvery != 0 {
		return
	}
	// Each that is tried stands for those that were passed over.
	weight := int64(1)
	if t.rows > triedAll {
		weight = thenEvery
	}
	t.tried += weight
	for i := range causes {
		if causes[i].explains(source, target) {
			t.explained[i] += weight
		}
	}
	if gap, ok := timeGap(source, target); ok && (t.atGap == 0 || gap == t.gap) {
		t.gap, t.atGap = gap, t.atGap+weight
	}
}

func (t *columnTally) hint() string {
	mostly := func(n int64) bool { return 10*n >= 9*t.tried }
	const century = 100 * 365 * row.Day
	if size := max(t.gap, -t.gap); mostly(t.atGap) && size < century && (zoneLike(t.gap) || t.atGap > 1 && size >= 1e6) {
		hint := fmt.Sprintf("a constant time offset: the target is %s %s", time.Duration(size)*time.Microsecond,
			map[bool]string{true: "ahead", false: "behind"}[t.gap > 0])
		if zoneLike(t.gap) {
			hint += ", as a time zone would make it (--time-zone)"
		}
		return hint
	}
	for i, n := range t.explained {
		if mostly(n) {
			return causes[i].hint
		}
	}
	return ""
}
