package binlog

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"strings"
)

// Tags of the values in MySQL's binary JSON.
const (
	jsonSmallObject = iota
	jsonLargeObject
	jsonSmallArray
	jsonLargeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
)

// AppendJSON appends a stored document byte for byte as the server prints it. It returns false for one that holds a
// value of another SQL type, such as a date.
func AppendJSON(dst, stored []byte) ([]byte, bool) {
	if len(stored) == 0 {
		return append(dst, "null"...), true
	}
	p := jsonPrinter{text: dst}
	p.value(stored[0], stored[1:], 0)
	return p.text, !p.failed
}

type jsonPrinter struct {
	text   []byte
	failed bool
}

func (p *jsonPrinter) value(tag byte, stored []byte, depth int) {
	const deepest = 200
	c := cursor{rest: stored}
	switch {
	case p.failed, depth > deepest, tag > jsonString:
		c.failed = true
	case tag <= jsonLargeArray:
		p.container(tag, stored, depth)
	case tag == jsonLiteral:
		p.text = append(p.text, [...]string{"null", "true", "false"}[c.uint(1)%3]...)
	case tag == jsonDouble:
		p.double(math.Float64frombits(c.uint(8)))
	case tag == jsonString:
		size, n := binary.Uvarint(stored)
		c.failed = n <= 0
		c.take(n)
		p.quoted(c.take(int(size)))
	default:
		size, signed := 2<<((tag-jsonInt16)/2), (tag-jsonInt16)%2 == 0
		if n := c.uint(size); signed {
			p.text = strconv.AppendInt(p.text, int64(n)<<(64-8*size)>>(64-8*size), 10)
		} else {
			p.text = strconv.AppendUint(p.text, n, 10)
		}
	}
	p.failed = p.failed || c.failed
}

// container prints an object or array: a count and a size, an entry for each key, one for each value, then the data.
func (p *jsonPrinter) container(tag byte, stored []byte, depth int) {
	width, object, brackets := 2<<(tag&1), tag <= jsonLargeObject, "[]"
	keys := cursor{rest: stored}
	count := int(keys.uint(width))
	keys.take(width)
	values := keys
	if object {
		values.take(count * (width + 2))
		brackets = "{}"
	}
	p.text = append(p.text, brackets[0])
	for i := 0; i < count && !p.failed; i++ {
		if i > 0 {
			p.text = append(p.text, ", "...)
		}
		if object {
			key := cursor{rest: stored}
			key.take(int(keys.uint(width)))
			p.quoted(key.take(int(keys.uint(2))))
			p.text, p.failed = append(p.text, ": "...), key.failed
		}
		tag, data := byte(values.uint(1)), cursor{rest: stored}
		if inline := tag >= jsonLiteral && (tag <= jsonUint16 || tag <= jsonUint32 && width == 4); inline {
			data.rest = values.take(width)
		} else {
			data.take(int(values.uint(width)))
		}
		p.value(tag, data.rest, depth+1)
	}
	p.text, p.failed = append(p.text, brackets[1]), p.failed || values.failed
}

func (p *jsonPrinter) quoted(text []byte) {
	p.text = append(p.text, '"')
	for _, b := range text {
		if b >= ' ' && b != '"' && b != '\\' {
			p.text = append(p.text, b)
		} else if i := strings.IndexByte("\"\\\b\f\n\r\t", b); i >= 0 {
			p.text = append(p.text, '\\', `"\bfnrt`[i])
		} else {
			p.text = append(p.text, '\\', 'u', '0', '0', '0'+b>>4, "0123456789abcdef"[b&15])
		}
	}
	p.text = append(p.text, '"')
}

// double prints the shortest digits: with a point from 1e-15 to below 1e15, and above that while there is a fraction.
func (p *jsonPrinter) double(f float64) {
	switch size, whole := math.Abs(f), f == math.Trunc(f); {
	case whole && size < 1e15:
		p.text = strconv.AppendFloat(p.text, f, 'f', 1, 64)
	case !whole && size >= 1e-15:
		p.text = strconv.AppendFloat(p.text, f, 'f', -1, 64)
	default:
		p.text = append(p.text, bytes.Replace(strconv.AppendFloat(nil, f, 'e', -1, 64), []byte("+"), nil, 1)...)
	}
}
