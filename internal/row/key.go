package row

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Key is a row's identity in canonical bytes. Equal values of the same kinds give equal keys, and unless a column is
// Collated, a Decimal or a Float, keys sort as the server sorts the rows.
//
// Each value is its kind's byte, then eight big-endian bytes (sign bit flipped, except for Uint), or 16 bytes for a
// UUID, or its bytes with 00 written as 00 FF and ended by 00 00. NULL is the kind's byte alone.
type Key []byte

// Tuple is the values of a few columns of one row.
type Tuple []Value

// AppendKey appends the key that the given columns of row r make.
func (c *Chunk) AppendKey(dst []byte, r int, columns []int) Key {
	for _, col := range columns {
		dst = appendKeyValue(dst, c.At(r, col))
	}
	return dst
}

// Key returns the tuple's canonical bytes.
func (t Tuple) Key() Key {
	var key []byte
	for _, v := range t {
		key = appendKeyValue(key, v)
	}
	return key
}

func appendKeyValue(dst []byte, v Value) []byte {
	dst = append(dst, byte(v.Kind))
	switch {
	case v.Kind == Null:
		return dst
	case v.Kind == Uint:
		return binary.BigEndian.AppendUint64(dst, uint64(v.Int))
	case v.Kind == Float:
		v = FloatValue(plainFloat(v.Float()))
		fallthrough
	case !v.Kind.HasBytes():
		return binary.BigEndian.AppendUint64(dst, uint64(v.Int)^1<<63)
	case v.Kind == UUID:
		return append(dst, v.Bytes...)
	case v.Kind == Decimal:
		return append(AppendShortest(dst, v.Bytes), 0, 0)
	}
	rest := v.Bytes
	for i := bytes.IndexByte(rest, 0); i >= 0; i = bytes.IndexByte(rest, 0) {
		dst, rest = append(append(dst, rest[:i]...), 0, 0xff), rest[i+1:]
	}
	return append(append(dst, rest...), 0, 0)
}

// plainFloat gives all NaNs one bit pattern, and both zeros another.
func plainFloat(f float64) float64 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return math.NaN()
	}
	return f
}

// ErrBadKey means that bytes which should be a Key are not.
var ErrBadKey = errors.New("malformed key")

// Tuple returns the values that the key was made of, or ErrBadKey.
func (k Key) Tuple() (Tuple, error) { return k.appendValues(nil) }

func (k Key) appendValues(t Tuple) (Tuple, error) {
	for len(k) > 0 {
		v, size := Value{Kind: Kind(k[0])}, 0
		k = k[1:]
		switch {
		case v.Kind == Null:
		case v.Kind >= Mixed, v.Kind == UUID && len(k) < 16, !v.Kind.HasBytes() && len(k) < 8:
			return nil, ErrBadKey
		case v.Kind == UUID:
			v.Bytes, size = bytes.Clone(k[:16]), 16
		case v.Kind == Uint:
			v.Int, size = int64(binary.BigEndian.Uint64(k)), 8
		case !v.Kind.HasBytes():
			v.Int, size = int64(binary.BigEndian.Uint64(k)^1<<63), 8
		default:
			end := bytes.Index(k, []byte{0, 0})
			if end < 0 {
				return nil, ErrBadKey
			}
			v.Bytes, size = bytes.ReplaceAll(k[:end], []byte{0, 0xff}, []byte{0}), end+2
			if v.Kind == Decimal && Parse(Decimal, v.Bytes).Kind != Decimal {
				return nil, ErrBadKey
			}
		}
		t, k = append(t, v), k[size:]
	}
	return t, nil
}

// String shows the key's values to a person.
func (k Key) String() string {
	t, err := k.Tuple()
	if err != nil {
		return err.Error()
	}
	return t.String()
}

// String shows the values to a person, safely for a terminal: text is quoted, and long values are cut short.
func (t Tuple) String() string {
	const longest = 80
	parts := make([]string, len(t))
	for i, v := range t {
		text := v.String()
		if utf8.RuneCountInString(text) > longest {
			text = string([]rune(text)[:longest]) + "…"
		}
		if v.Kind == Text || v.Kind == JSON || v.Kind == Opaque || v.Kind == Decimal && !v.IsFinite() {
			text = strconv.Quote(text)
		}
		parts[i] = text
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// KeyRows returns keys as rows of width columns, or ErrBadKey.
func KeyRows(keys []Key, width int) (*Chunk, error) {
	rows := NewChunk(width)
	rows.cells = make([]cell, 0, len(keys)*width)
	var t Tuple
	for _, key := range keys {
		var err error
		if t, err = key.appendValues(t[:0]); err != nil || len(t) != width {
			return nil, ErrBadKey
		}
		for _, v := range t {
			rows.Add(v)
		}
	}
	return rows, nil
}
