package flat

import (
	"bytes"
	"cmp"
	"strings"

	"etlctl/internal/row"
)

func isDigit(c byte) bool { return c-'0' <= 9 }

func digits(text []byte) int {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

// plainNumber reports whether text is a number that loses nothing by being read as one, and whether it is whole. 007,
// +49 and 12E3 are more likely codes.
func plainNumber(text []byte) (whole, ok bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	n := digits(text)
	switch {
	case n == 0, n > 1 && text[0] == '0':
		return false, false
	case n == len(text):
		return true, !negative || text[0] != '0'
	case text[n] != '.':
		return false, n == 1 && len(text) > 3 && text[1]|0x20 == 'e' && (text[2] == '-' || text[2] == '+')
	}
	return false, true
}

// withoutPointZero is for the integers of programs that have only floats.
func withoutPointZero(text []byte) []byte { return bytes.TrimSuffix(text, []byte(".0")) }

// minusSigns are what may stand before and after a negative number.
var minusSigns = [...][2]string{{"-", ""}, {"−", ""}, {"(", ")"}, {"", "-"}}

// respellNumber returns text, whose decimal mark is mark and whose thousands may be set apart, as a plain number.
func respellNumber(text []byte, mark byte) ([]byte, bool) {
	out := make([]byte, 0, len(text))
	for _, sign := range minusSigns {
		if rest, ok := bytes.CutPrefix(text, []byte(sign[0])); ok && bytes.HasSuffix(rest, []byte(sign[1])) {
			out, text = append(out, '-'), rest[:len(rest)-len(sign[1])]
			break
		}
	}
	n := digits(text)
	out, text = append(out, text[:n]...), text[n:]
	for _, separator := range [...]string{",", ".", "'", "’", " ", "\u00a0", "\u202f"} {
		if separator[0] == mark || n > 3 || n == 0 || out[len(out)-n] == '0' || !strings.HasPrefix(string(text), separator) {
			continue
		}
		for strings.HasPrefix(string(text), separator) && digits(text[len(separator):]) == 3 {
			out, text = append(out, text[len(separator):][:3]...), text[len(separator)+3:]
		}
		break
	}
	if len(text) > 0 && text[0] == mark {
		return append(append(out, '.'), text[1:]...), true
	}
	return out, len(text) == 0
}

// compareDecimals orders the texts of two finite decimals.
func compareDecimals(a, b []byte) int {
	aNegative, aWhole, aFraction := row.SplitDecimal(a)
	bNegative, bWhole, bFraction := row.SplitDecimal(b)
	order := 1
	if aNegative == bNegative {
		order = cmp.Or(len(aWhole)-len(bWhole), bytes.Compare(aWhole, bWhole), bytes.Compare(aFraction, bFraction))
	}
	if aNegative {
		return -order
	}
	return order
}
