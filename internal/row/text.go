package row

import (
	"encoding/hex"
	"math"
	"strconv"
)

// AppendText appends the text form of v: nothing for NULL, 1 or 0 for a Bool, \x and hex digits for Bytes, and
// otherwise what PostgreSQL prints, with instants at +00:00. Parse reads it back to the same value.
func AppendText(dst []byte, v Value) []byte {
	switch v.Kind {
	case Null:
		return dst
	case Bool, Int:
		return strconv.AppendInt(dst, v.Int, 10)
	case Uint:
		return strconv.AppendUint(dst, uint64(v.Int), 10)
	case Float:
		return appendFloat(dst, v.Float(), 'g')
	case Date, Timestamp, Instant:
		return appendCalendar(dst, v)
	case Duration:
		return appendClock(dst, v.Int)
	case Bytes:
		return hex.AppendEncode(append(dst, `\x`...), v.Bytes)
	case UUID:
		for i, b := range v.Bytes {
			if i == 4 || i == 6 || i == 8 || i == 10 {
				dst = append(dst, '-')
			}
			dst = append(dst, hexDigits[b>>4], hexDigits[b&15])
		}
		return dst
	}
	return append(dst, v.Bytes...)
}

const hexDigits = "0123456789abcdef"

func appendFloat(dst []byte, f float64, format byte) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e-4 && size < 1e15:
		format = 'f'
	}
	return strconv.AppendFloat(dst, f, format, -1, 64)
}

// Parse reads text as a value of kind k. Text that is no such value, or that would lose something on the way (007 as
// an Int), comes back unchanged as odd Text. The result may share text's memory.
func Parse(k Kind, text []byte) Value {
	v, ok := Value{Kind: k}, false
	switch k {
	case Bool:
		switch string(text) {
		case "1", "t", "true":
			v.Int, ok = 1, true
		case "0", "f", "false":
			ok = true
		}
	case Int, Uint:
		v.Int, ok = parseInteger(k, text)
	case Float:
		v, ok = parseFloat(text)
	case Decimal:
		v.Bytes, ok = parseDecimal(text)
	case Date, Timestamp, Instant:
		v.Int, ok = parseCalendar(k, text)
	case Duration:
		v.Int, ok = parseDuration(text)
	case UUID:
		v.Bytes, ok = parseUUID(text)
	case Bytes:
		if len(text) >= 2 && string(text[:2]) == `\x` {
			decoded, err := hex.AppendDecode(nil, text[2:])
			v.Bytes, ok = decoded, err == nil
		}
	case JSON, Opaque:
		v.Bytes, ok = text, true
	}
	if !ok {
		return Value{Kind: Text, Bytes: text}
	}
	return v
}

func parseUUID(text []byte) ([]byte, bool) {
	if len(text) != 36 || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return nil, false
	}
	id := make([]byte, 0, 16)
	for _, part := range [...][]byte{text[:8], text[9:13], text[14:18], text[19:23], text[24:]} {
		var err error
		if id, err = hex.AppendDecode(id, part); err != nil {
			return nil, false
		}
	}
	return id, true
}
