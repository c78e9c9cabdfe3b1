// Package row is the value model that every engine, file format and fingerprint shares.
package row

import (
	"fmt"
	"math"
	"slices"
)

// Kind is the engine-neutral class of a column or of one value.
type Kind uint8

// Kinds up to Duration live in Value.Int; those from Decimal on live in Value.Bytes.
const (
	Null      Kind = iota
	Bool           // 0 or 1
	Int            // signed, up to 64 bits
	Uint           // the bits of a uint64
	Float          // the bits of a float64; a float32 is widened exactly
	Date           // days since 2000-01-01
	Timestamp      // wall-clock microseconds since 2000-01-01 00:00
	Instant        // microseconds since 2000-01-01 00:00 UTC
	Duration       // signed microseconds, also a time of day
	Decimal        // plain digits such as -12.50, or NaN, Infinity, -Infinity
	Text           // normally UTF-8
	Bytes          // any bytes
	UUID           // 16 bytes
	JSON           // the source's own text
	Opaque         // an engine's text form of any other type
	Mixed          // columns only: each value has its own kind, as SQLite allows
)

// Infinite dates, timestamps and instants. Counting from 2000 leaves room for every finite one that PostgreSQL has.
const (
	Future int64 = math.MaxInt64
	Past   int64 = math.MinInt64
)

var kindNames = [...]string{"null", "boolean", "integer", "unsigned", "float", "date", "timestamp", "instant",
	"duration", "decimal", "text", "bytes", "uuid", "json", "opaque", "mixed"}

func (k Kind) String() string {
	if int(k) < len(kindNames) {
		return kindNames[k]
	}
	return "unknown"
}

// MarshalText stores a kind by name, so that stored formats do not depend on the order of the constants.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText fails on a name that no kind has.
func (k *Kind) UnmarshalText(name []byte) error {
	i := slices.Index(kindNames[:], string(name))
	if i < 0 {
		return fmt.Errorf("unknown kind %q", name)
	}
	*k = Kind(i)
	return nil
}

// HasBytes reports whether values of this kind live in Value.Bytes.
func (k Kind) HasBytes() bool { return k >= Decimal }

// IsNumber reports whether values of this kind compare as numbers.
func (k Kind) IsNumber() bool { return k >= Bool && k <= Float || k == Decimal }

// IsTime reports whether values of this kind are points on the calendar.
func (k Kind) IsTime() bool { return k >= Date && k <= Instant }

// Value is one cell. The zero Value is NULL.
//
// A cell is NULL, or of its column's kind, or else odd: Text that the column's kind cannot express, such as a MySQL
// zero date or a word in a SQLite integer column. Where SQLite would not store that text as the same again, as with a
// blob in a text column, the odd cell has the kind of its storage class instead.
type Value struct {
	Kind  Kind
	Int   int64
	Bytes []byte
}

// IntValue returns n as an Int.
func IntValue(n int64) Value { return Value{Kind: Int, Int: n} }

// FloatValue returns f as a Float.
func FloatValue(f float64) Value { return Value{Kind: Float, Int: int64(math.Float64bits(f))} }

// TextValue returns s as Text.
func TextValue(s string) Value { return Value{Kind: Text, Bytes: []byte(s)} }

// Float is meaningful only for the Float kind.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.Int)) }

// IsNull reports whether v is SQL NULL.
func (v Value) IsNull() bool { return v.Kind == Null }

// IsFinite is false for NaN and for infinite numbers, dates and times.
func (v Value) IsFinite() bool {
	switch {
	case v.Kind == Float:
		return !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
	case v.Kind == Decimal:
		return len(v.Bytes) > 0 && v.Bytes[len(v.Bytes)-1] <= '9'
	case v.Kind.IsTime():
		return v.Int != Future && v.Int != Past
	}
	return true
}

// IsNaN reports whether v is a float or decimal NaN.
func (v Value) IsNaN() bool {
	return v.Kind == Float && math.IsNaN(v.Float()) || v.Kind == Decimal && string(v.Bytes) == "NaN"
}

// Clone returns a Value that outlives the chunk that v came from.
func (v Value) Clone() Value {
	v.Bytes = slices.Clone(v.Bytes)
	return v
}

// String is the text form, and NULL for NULL.
func (v Value) String() string {
	if v.IsNull() {
		return "NULL"
	}
	return string(AppendText(nil, v))
}
