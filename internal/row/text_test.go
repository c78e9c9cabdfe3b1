package row

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
)

// trials calls test many times with the same seeded numbers at each run, and stops at the first failure.
func trials(t *testing.T, test func(r *rand.Rand)) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := 0; i < 20000 && !t.Failed(); i++ {
		test(r)
	}
}

func pick[T any](r *rand.Rand, of ...T) T { return of[r.IntN(len(of))] }

// anyWord is as often small as large.
func anyWord(r *rand.Rand) int64 { return int64(r.Uint64()) >> r.IntN(64) }

func anyDigits(r *rand.Rand, most int) string {
	digits := make([]byte, 1+r.IntN(most))
	for i := range digits {
		digits[i] = pick[byte](r, '0', '0', '1', '5', '9')
	}
	return string(digits)
}

func anyDecimal(r *rand.Rand, most int) string {
	whole, _ := new(big.Int).SetString(anyDigits(r, most), 10)
	return pick(r, "", "-") + whole.String() + pick(r, "", "."+anyDigits(r, most))
}

// anyValue stays within PostgreSQL's calendar, which is the widest of any engine.
func anyValue(r *rand.Rand, k Kind) Value {
	v := Value{Kind: k}
	switch k {
	case Bool:
		v.Int = r.Int64N(2)
	case Int, Uint:
		v.Int = pick(r, anyWord(r), anyWord(r), math.MinInt64, math.MaxInt64)
	case Float:
		v = FloatValue(pick(r, math.Float64frombits(r.Uint64()&^(1<<52)), float64(anyWord(r)), float64(anyWord(r))/100, math.Inf(1), math.Inf(-1), math.NaN()))
	case Date:
		v.Int = pick(r, max(anyWord(r)%2145031948, -2451545), r.Int64N(1e6)-8e5, Past, Future)
	case Timestamp, Instant:
		v.Int = pick(r, max(anyWord(r)%(106751983*Day), -2451545*Day), r.Int64N(1e6)*Day-8e5*Day, Past, Future)
	case Duration:
		v.Int = anyWord(r) % (1e9 * 3600 * Second)
	case Decimal:
		v.Bytes = []byte(pick(r, anyDecimal(r, 3), anyDecimal(r, 25), pick(r, "NaN", "Infinity", "-Infinity")))
	case UUID:
		v.Bytes = fmt.Appendf(nil, "%8s%8s", anyDigits(r, 8), anyDigits(r, 8))
	case Null:
	default:
		for range r.IntN(5) {
			v.Bytes = append(v.Bytes, pick[byte](r, 0, 0, 1, 'a', 0xff))
		}
	}
	return v
}

func anyKind(r *rand.Rand) Kind { return Kind(1 + r.IntN(int(Opaque))) }

func identical(a, b Value) bool {
	return a.Kind == b.Kind && a.Int == b.Int && bytes.Equal(a.Bytes, b.Bytes)
}

func TestParseReadsWhatAppendTextWrites(t *testing.T) {
	trials(t, func(r *rand.Rand) {
		v := anyValue(r, anyKind(r))
		if got := Parse(v.Kind, AppendText(nil, v)); !identical(got, v) {
			t.Errorf("%s %s comes back as %s %s", v.Kind, v, got.Kind, got)
		}
	})
}

func TestTextAgreesWithTheStandardLibrary(t *testing.T) {
	trials(t, func(r *rand.Rand) {
		f := anyValue(r, Float)
		if back, err := strconv.ParseFloat(f.String(), 64); err != nil || !identical(FloatValue(back), f) {
			t.Errorf("%v is written as %s", f.Float(), f)
		}
		at := time.Date(1, 1, 2, 0, 0, r.IntN(9998*365*86400), pick(r, 0, 5e8, r.IntN(1e6)*1000), time.UTC)
		zoned := at.In(time.FixedZone("", (r.IntN(28*60)-14*60)*60))
		instant, day := Value{Kind: Instant, Int: Micros(at)}, Value{Kind: Date, Int: DateOf(at.Date())}
		if instant.String() != at.Format("2006-01-02 15:04:05.999999-07:00") || day.String() != at.Format(time.DateOnly) || !Time(instant.Int).Equal(at) {
			t.Errorf("%v is written as %s and %s", at, instant, day)
		}
		for _, layout := range []string{time.RFC3339Nano, "2006-01-02 15:04:05.000000000-0700"} {
			if got := Parse(Instant, []byte(zoned.Format(layout))); !identical(got, instant) {
				t.Errorf("%s is read as %s", zoned.Format(layout), got)
			}
		}
		text := fmt.Sprintf("%04d-%02d-%02d", 1+r.IntN(2400), r.IntN(14), r.IntN(33))
		if _, err := time.Parse(time.DateOnly, text); (err == nil) != (Parse(Date, []byte(text)).Kind == Date) {
			t.Errorf("%s: time.Parse says %v", text, err)
		}
	})
}

func TestParseLeavesAsTextWhatItWouldAlter(t *testing.T) {
	for kind, texts := range map[Kind][]string{
		Bool:      {"", "2", "yes"},
		Int:       {"", "-", "007", "+1", " 1", "1.5", "1.", "9223372036854775808", "1e19", "NaN", "1e", "1_0"},
		Uint:      {"-1", "18446744073709551616"},
		Float:     {"", "0.10000000000000000001", "1e400", "1e-400", "9007199254740993", "inf", "0x1p2"},
		Decimal:   {"", ".5", "1e1001", "1,5", "00", "nan"},
		Date:      {"0000-00-00", "2024-05-00", "2023-02-29", "2024-01-01 00:00:01", "24-01-01", "2024-1-1"},
		Timestamp: {"2024-01-01 10:00Z", "2024-01-01 24:00", "2024-01-01 10:00:60", "2024-01-01 10:00:00.0000001", "2024-01-01 ", "294277-01-01"},
		Instant:   {"2024-01-01 10:00+24", "2024-01-01 10:00+1", "2024-01-01 10:00 UTC", "0000-01-01 10:00Z"},
		Duration:  {"", "10", "1:60", "1:00:00.", "1 day", "--1:00"},
		UUID:      {"", strings.Repeat("0", 32), "g0000000-0000-0000-0000-000000000000"},
		Bytes:     {"ab", `\xa`, `\xzz`},
	} {
		for _, text := range texts {
			if got := Parse(kind, []byte(text)); !identical(got, TextValue(text)) {
				t.Errorf("%q as %s gives %s %s", text, kind, got.Kind, got)
			}
		}
	}
}

func exactly(text string) *big.Rat {
	n, _ := new(big.Rat).SetString(text)
	return n
}

func TestParsedNumbersKeepTheirValue(t *testing.T) {
	trials(t, func(r *rand.Rand) {
		text := anyDecimal(r, pick(r, 2, 20)) + pick(r, "", fmt.Sprintf("e%d", r.IntN(50)-25), fmt.Sprintf("E+%d", r.IntN(5)))
		want := exactly(text)
		for kind, fits := range map[Kind]bool{Decimal: true, Int: want.IsInt() && want.Num().IsInt64(), Uint: want.IsInt() && want.Num().IsUint64()} {
			if got := Parse(kind, []byte(text)); (got.Kind == kind) != fits || exactly(got.String()).Cmp(want) != 0 {
				t.Errorf("%s as %s gives %s %s", text, kind, got.Kind, got)
			}
		}
	})
}
