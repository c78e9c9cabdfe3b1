package mysql

import (
	"bytes"
	"math"
	"strconv"

	"etlctl/internal/row"
)

// respellJSON returns a valid document with its numbers spelled such that MySQL stores them exactly, or false if one of
// them is neither a 64-bit integer nor a double. The server's parser is not exact: 0.9999999999999999 becomes 1.
func respellJSON(text []byte) (respelled []byte, ok bool) {
	copied := 0
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case isDigit(b):
			start := i
			if start > 0 && text[start-1] == '-' {
				start--
			}
			end := len(text) - len(bytes.TrimLeft(text[i:], "0123456789.eE+-"))
			spelling, ok := spellNumber(text[start:end])
			if !ok {
				return nil, false
			}
			if spelling != nil {
				respelled, copied = append(append(respelled, text[copied:i]...), spelling...), end
			}
			i = end - 1
		}
	}
	if copied == 0 {
		return text, true
	}
	return append(respelled, text[copied:]...), true
}

func isDigit(b byte) bool { return b-'0' <= 9 }

// spellNumber returns what to write for a number after its sign; nil means that it may stay.
func spellNumber(number []byte) (spelling []byte, ok bool) {
	digits := bytes.TrimPrefix(number, []byte("-"))
	for _, k := range [...]row.Kind{row.Int, row.Uint} {
		if v := row.Parse(k, number); v.Kind == k {
			if !bytes.ContainsAny(number, ".eE") || len(number) < 16 && !bytes.ContainsAny(number, "eE") {
				return nil, true
			}
			return bytes.TrimPrefix(row.AppendText(nil, v), []byte("-")), true
		}
	}
	want, err := strconv.ParseFloat(string(digits), 64)
	shortest := strconv.AppendFloat(nil, want, 'e', -1, 64)
	if err != nil || !bytes.Equal(canonicalNumber(digits), canonicalNumber(shortest)) {
		return nil, false
	}
	if serverDouble(digits, number[0] == '-') == want {
		return nil, true
	}
	// Each further digit makes the parser round at other places, so nearly always some spelling gives the wanted double.
	for places := 15; places < 60; places++ {
		zeros := max(0, places-17)
		mantissa, exponent, _ := bytes.Cut(strconv.AppendFloat(nil, want, 'e', places-zeros, 64), []byte("e"))
		significand, _ := strconv.ParseInt(string(bytes.Replace(mantissa, []byte("."), nil, 1)), 10, 64)
		power, _ := strconv.Atoi(string(exponent))
		for _, step := range [...]int64{0, -1, 1, -2, 2, -3, 3, -4, 4} {
			spelling = strconv.AppendInt(spelling[:0], significand+step*(significand>>54+1), 10)
			spelling = append(append(spelling, bytes.Repeat([]byte("0"), zeros)...), 'e')
			if spelling = strconv.AppendInt(spelling, int64(power-places), 10); serverDouble(spelling, number[0] == '-') == want {
				return spelling, true
			}
		}
	}
	return nil, false
}

func canonicalNumber(text []byte) []byte {
	return row.AppendCanonical(nil, row.Value{Kind: row.JSON, Bytes: text})
}

// serverDouble returns the double that MySQL makes of a number after its sign: it gathers digits in an integer while
// that has room and then in a double, and scales by one power of ten. NaN means that the server refuses the number.
func serverDouble(number []byte, negative bool) float64 {
	mantissa, exponent, _ := bytes.Cut(bytes.ToLower(number), []byte("e"))
	whole, fraction, _ := bytes.Cut(mantissa, []byte("."))
	power, _ := strconv.Atoi(string(exponent))
	n, room, significant := uint64(0), uint64(math.MaxUint64), -1
	if negative {
		room = 1 << 63
	}
	for ; len(whole) > 0 && n <= (room-uint64(whole[0]-'0'))/10; whole = whole[1:] {
		n, significant = n*10+uint64(whole[0]-'0'), significant+1
	}
	for ; len(whole) == 0 && len(fraction) > 0 && n < 1<<53; fraction, power = fraction[1:], power-1 {
		if n = n*10 + uint64(fraction[0]-'0'); n != 0 {
			significant++
		}
	}
	d := float64(n)
	for _, digit := range whole {
		d = float64(d*10) + float64(digit-'0')
	}
	for ; len(fraction) > 0 && significant < 17; fraction, power, significant = fraction[1:], power-1, significant+1 {
		d = float64(d*10) + float64(fraction[0]-'0')
	}
	if power < -308 {
		d, power = d/1e308, power+308
	}
	scale, err := strconv.ParseFloat("1e"+strconv.Itoa(max(power, -power)), 64)
	switch {
	case err != nil:
		return math.NaN()
	case power < 0:
		return d / scale
	}
	return d * scale
}
