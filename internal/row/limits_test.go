package row

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestConvertLosesNothing(t *testing.T) {
	trials(t, func(r *rand.Rand) {
		v, k := anyValue(r, anyKind(r)), anyKind(r)
		if v.Kind.HasBytes() && v.Kind != Decimal && v.Kind != UUID || k == Bytes {
			return
		}
		there := Convert(v, k)
		if back := Convert(there, v.Kind); there.Kind != k && there.Kind != Text || canonical(back) != canonical(v) {
			t.Errorf("%s %s becomes %s %s, and then %s %s", v.Kind, v, there.Kind, there, back.Kind, back)
		}
	})
}

func fits(v Value, to Type) bool {
	return len(chunkOf(v).Fit(Columns{{Type: Type{Kind: v.Kind}}}, Columns{{Type: to}})) == 0
}

func power(base, exponent int64) *big.Rat {
	n := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(base), big.NewInt(max(exponent, -exponent)), nil))
	if exponent < 0 {
		return n.Inv(n)
	}
	return n
}

func TestFitTakesExactlyTheNumbersThatAColumnHolds(t *testing.T) {
	trials(t, func(r *rand.Rand) {
		v := pick(r, parsed(Decimal, anyDecimal(r, 4)), anyValue(r, Int), anyValue(r, Uint))
		n, bits := exactly(v.String()), pick(r, 1, 8, 24, 32, 64)
		decimal := Type{Kind: Decimal, Precision: 1 + r.IntN(8), Scale: r.IntN(9) - 3}
		unscaled, half := new(big.Rat).Mul(n, power(10, int64(decimal.Scale))), power(2, int64(bits-1))
		for _, c := range []struct {
			to   Type
			want bool
		}{
			{decimal, unscaled.IsInt() && unscaled.Abs(unscaled).Cmp(power(10, int64(decimal.Precision))) < 0},
			{Type{Kind: Int, Bits: bits}, n.IsInt() && n.Cmp(half) < 0 && new(big.Rat).Neg(n).Cmp(half) <= 0},
			{Type{Kind: Uint, Bits: bits}, n.IsInt() && n.Sign() >= 0 && n.Cmp(power(2, int64(bits))) < 0},
		} {
			if fits(v, c.to) != c.want {
				t.Errorf("%s %s in %+v: want %t", v.Kind, v, c.to, c.want)
			}
		}
	})
}

func TestFitAtTheLimits(t *testing.T) {
	for _, c := range []struct {
		to             Type
		taken, refused Value
	}{
		{Type{Kind: Float, Bits: 32}, FloatValue(0.5), FloatValue(0.1)},
		{Type{Kind: Float, Bits: 32}, FloatValue(math.MaxFloat32), FloatValue(1e39)},
		{Type{Kind: Float, Limits: Limits{Infinity: true}}, FloatValue(math.Inf(-1)), FloatValue(math.NaN())},
		{Type{Kind: Float}, IntValue(1 << 53), IntValue(1<<53 + 1)},
		{Type{Kind: Float}, IntValue(4611686018427387904), IntValue(4611686018427388000)},
		{Type{Kind: Decimal, Limits: Limits{NaN: true}}, FloatValue(math.NaN()), FloatValue(math.Inf(1))},
		{Type{Kind: Bool}, IntValue(1), IntValue(2)},
		{Type{Kind: Timestamp, Scale: 3}, Value{Kind: Instant, Int: -1000}, Value{Kind: Timestamp, Int: -1}},
		{Type{Kind: Date, Limits: Limits{Max: 9}}, Value{Kind: Date, Int: 9}, Value{Kind: Date, Int: 10}},
		{Type{Kind: Date}, Value{Kind: Timestamp, Int: Day}, Value{Kind: Timestamp, Int: 1}},
		{Type{Kind: Date}, TextValue("2024-05-01"), TextValue("2024-05-00")},
		{Type{Kind: Duration, TimeOfDay: true}, Value{Kind: Duration, Int: Day}, Value{Kind: Duration, Int: -Second}},
		{Type{Kind: Text, Length: 2}, TextValue("🙂🙂"), TextValue("abc")},
		{Type{Kind: Bytes, Length: 2}, TextValue("é"), TextValue("🙂")},
		{Type{Kind: Text, Limits: Limits{MaxBytes: 3}}, IntValue(-99), TextValue("🙂")},
		{Type{Kind: Text, Limits: Limits{NUL: true}}, TextValue("\x00"), TextValue("\xff")},
		{Type{Kind: Text, Limits: Limits{RawText: true}}, TextValue("\xff"), TextValue("\x00")},
		{Type{Kind: Text, Limits: Limits{Trims: true}}, TextValue(" a"), TextValue("a ")},
	} {
		if !fits(c.taken, c.to) || fits(c.refused, c.to) {
			t.Errorf("%+v must take %q and refuse %q", c.to, c.taken, c.refused)
		}
	}
	columns := Columns{{Name: "a"}, {Name: "b", NotNull: true}}
	if got := chunkOf(Value{}, Value{}).Fit(columns, columns); !slices.Equal(got, []Misfit{{0, "b", "NULL in a NOT NULL column"}}) {
		t.Errorf("got %v", got)
	}
}

func TestPaddedTextReadsBackAsItWasSent(t *testing.T) {
	padded, trimmed := Columns{{Type: Type{Kind: Text, Length: 3, Padded: true}}}, Columns{{Type: Type{Kind: Text, Limits: Limits{Trims: true}}}}
	rows := chunkOf(TextValue("é  "))
	if misfits := rows.Fit(padded, trimmed); misfits != nil || rows.At(0, 0).String() != "é" {
		t.Fatalf("got %q, %v", rows.At(0, 0), misfits)
	}
	if rows.ReadAs(trimmed, padded); rows.At(0, 0).String() != "é  " {
		t.Errorf("got %q", rows.At(0, 0))
	}
}

func TestATypeTakesTheValuesOfThoseItCovers(t *testing.T) {
	trials(t, func(r *rand.Rand) {
		anyType := func() Type {
			switch k := pick(r, Bool, Int, Uint, Float, Decimal, Date, Timestamp, Duration, Text); k {
			case Int, Uint, Float:
				return Type{Kind: k, Bits: pick(r, 32, 64)}
			case Decimal:
				return pick(r, Type{Kind: k}, Type{Kind: k, Precision: 1 + r.IntN(22), Scale: r.IntN(4) - 1})
			case Timestamp, Duration:
				return Type{Kind: k, Scale: pick(r, 0, 6), TimeOfDay: k == Duration && r.IntN(2) == 0}
			case Text:
				return Type{Kind: k, Length: r.IntN(3)}
			default:
				return Type{Kind: k}
			}
		}
		wide, narrow := anyType(), anyType()
		v := anyValue(r, narrow.Kind)
		if v.Kind == Date {
			v.Int %= 1e6
		}
		if wide.Covers(narrow) && fits(v, narrow) && !fits(v, wide) {
			t.Errorf("%+v covers %+v, but not %s", wide, narrow, v)
		}
	})
}
