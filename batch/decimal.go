package batch

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"etlctl/internal/row"
)

// appendUnscaled appends a decimal's digits as one integer: 8 little-endian bytes, or if wide 16 big-endian ones. exact
// is false unless the value is within t, and appendDecimal would spell it the same.
func appendUnscaled(dst, text []byte, t *row.Type, wide bool) (out []byte, exact bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	point := len(text)
	if t.Scale > 0 {
		point -= t.Scale + 1
	}
	if point < 1 || t.Scale > 0 && text[point] != '.' || text[0] == '0' && point > 1 || text[0] != '0' && point > t.Precision-t.Scale {
		return dst, false
	}
	var high, low uint64
	for i, c := range text {
		if i == point {
			continue
		}
		if c -= '0'; c > 9 {
			return dst, false
		}
		over, tens := bits.Mul64(low, 10)
		sum, carry := bits.Add64(tens, uint64(c), 0)
		high, low = high*10+over+carry, sum
	}
	if negative {
		high, low = negate(high, low)
	}
	exact = !negative || high|low != 0
	if wide {
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, high), low), exact
	}
	return binary.LittleEndian.AppendUint64(dst, low), exact
}

func negate(high, low uint64) (uint64, uint64) {
	low, borrow := bits.Sub64(0, low, 0)
	return -high - borrow, low
}

// appendDecimal spells a signed 128-bit integer with scale digits after the point.
func appendDecimal(dst []byte, high, low uint64, scale int) []byte {
	if int64(high) < 0 {
		dst = append(dst, '-')
		high, low = negate(high, low)
	}
	start := len(dst)
	for n := 0; n <= scale || high|low != 0; n++ {
		if n == scale && n > 0 {
			dst = append(dst, '.')
		}
		var digit uint64
		low, digit = bits.Div64(high%10, low, 10)
		high, dst = high/10, append(dst, byte('0'+digit))
	}
	slices.Reverse(dst[start:])
	return dst
}
