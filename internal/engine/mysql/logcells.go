package mysql

import (
	"bytes"
	"math"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"etlctl/internal/engine/mysql/binlog"
	"etlctl/internal/row"
)

var loggedTypes = map[string]byte{
	"tinyint": protocol.MYSQL_TYPE_TINY, "smallint": protocol.MYSQL_TYPE_SHORT, "mediumint": protocol.MYSQL_TYPE_INT24,
	"int": protocol.MYSQL_TYPE_LONG, "bigint": protocol.MYSQL_TYPE_LONGLONG, "bit": protocol.MYSQL_TYPE_BIT,
	"year": protocol.MYSQL_TYPE_YEAR, "float": protocol.MYSQL_TYPE_FLOAT, "double": protocol.MYSQL_TYPE_DOUBLE,
	"decimal": protocol.MYSQL_TYPE_NEWDECIMAL, "date": protocol.MYSQL_TYPE_DATE, "datetime": protocol.MYSQL_TYPE_DATETIME2,
	"timestamp": protocol.MYSQL_TYPE_TIMESTAMP2, "time": protocol.MYSQL_TYPE_TIME2, "enum": protocol.MYSQL_TYPE_ENUM,
	"set": protocol.MYSQL_TYPE_SET, "varchar": protocol.MYSQL_TYPE_VARCHAR, "varbinary": protocol.MYSQL_TYPE_VARCHAR,
	"char": protocol.MYSQL_TYPE_STRING, "binary": protocol.MYSQL_TYPE_STRING, "uuid": protocol.MYSQL_TYPE_STRING,
	"inet4": protocol.MYSQL_TYPE_STRING, "inet6": protocol.MYSQL_TYPE_STRING, "vector": protocol.MYSQL_TYPE_VECTOR,
}

// loggedType returns the type under which the log stores a column that can be decoded.
func loggedType(c *column) byte {
	base := baseType(&c.Type)
	switch kind, listed := loggedTypes[base]; {
	case listed:
		return kind
	case c.Type.Native == "json":
		return protocol.MYSQL_TYPE_JSON
	case isGeometry(base):
		return protocol.MYSQL_TYPE_GEOMETRY
	}
	return protocol.MYSQL_TYPE_BLOB
}

// cellDecoder adds the stored bytes of a value as the cell that Read would give, or returns false and adds nothing.
type cellDecoder func(chunk *row.Chunk, stored []byte) bool

func undecodable(*row.Chunk, []byte) bool { return false }

func newCellDecoder(c *column, logged binlog.Column) cellDecoder {
	if c.virtual || labelsUnknown(&c.Type) || logged.Type != loggedType(c) {
		return undecodable
	}
	kind := c.Type.Kind
	if word := wordDecoder(kind, logged.Type); word != nil {
		return func(chunk *row.Chunk, stored []byte) bool {
			chunk.AddInt(kind, word(stored))
			return true
		}
	}
	if kind.IsTime() {
		return func(chunk *row.Chunk, stored []byte) bool {
			addLoggedTime(chunk, kind, stored)
			return true
		}
	}
	text := bytesDecoder(c, logged)
	if text == nil {
		return func(chunk *row.Chunk, stored []byte) bool {
			chunk.AddBytes(kind, stored)
			return true
		}
	}
	var scratch []byte
	return func(chunk *row.Chunk, stored []byte) (ok bool) {
		if scratch, ok = text(scratch[:0], stored); ok {
			chunk.AddBytes(kind, scratch)
		}
		return ok
	}
}

func little(stored []byte) int64 { return int64(protocol.FixedLengthInt(stored)) }
func big(stored []byte) int64    { return int64(protocol.BFixedLengthInt(stored)) }

// wordDecoder returns nil for a type whose values are not always a row.Value.Int.
func wordDecoder(kind row.Kind, logged byte) func(stored []byte) int64 {
	switch {
	case logged == protocol.MYSQL_TYPE_BIT:
		return big
	case logged == protocol.MYSQL_TYPE_YEAR:
		return func(stored []byte) int64 { return little(stored) + 1900*min(1, little(stored)) }
	case logged == protocol.MYSQL_TYPE_FLOAT:
		return func(stored []byte) int64 {
			return row.FloatValue(float64(math.Float32frombits(uint32(little(stored))))).Int
		}
	case kind == row.Uint, kind == row.Float:
		return little
	case kind == row.Int:
		return func(stored []byte) int64 { return little(stored) << (64 - 8*len(stored)) >> (64 - 8*len(stored)) }
	case kind == row.Duration:
		return loggedDuration
	}
	return nil
}

// fractionUnits are the microseconds in one unit of a fraction of 0 to 3 bytes.
var fractionUnits = [4]int64{0, 10000, 100, 1}

// clockBits reads hours, then six bits each of minutes and seconds.
func clockBits(n int64) int64 { return (n>>12*3600 + n>>6&63*60 + n&63) * row.Second }

// loggedDuration reads three bytes of clock and the fraction, which together are one number that is biased by half.
func loggedDuration(stored []byte) int64 {
	n, sign, shift := big(stored)-1<<(8*len(stored)-1), int64(1), 8*(len(stored)-3)
	if n < 0 {
		n, sign = -n, -1
	}
	return sign * (clockBits(n>>shift) + n&(1<<shift-1)*fractionUnits[shift/8&3])
}

func addLoggedTime(chunk *row.Chunk, kind row.Kind, stored []byte) {
	fraction := func(at int) int64 { return big(stored[at:]) * fractionUnits[(len(stored)-at)&3] }
	switch kind {
	case row.Date:
		n := little(stored)
		civil{year: n >> 9, month: n >> 5 & 15, day: n & 31}.add(chunk, kind)
	case row.Timestamp:
		n := big(stored[:5]) - 1<<39
		months := n >> 22
		civil{months / 13, months % 13, n >> 17 & 31, clockBits(n&(1<<17-1)) + fraction(5)}.add(chunk, kind)
	default:
		if micros := big(stored[:4])*row.Second + fraction(4); micros != 0 {
			chunk.AddInt(kind, micros-row.UnixDays*row.Day)
		} else {
			civil{}.add(chunk, kind)
		}
	}
}

// bytesDecoder returns nil for a type whose values are stored as they are read.
func bytesDecoder(c *column, logged binlog.Column) func(dst, stored []byte) ([]byte, bool) {
	// The log leaves out the zero bytes at the end of a binary value of fixed size.
	padded := func(dst, stored []byte, size int) []byte {
		return append(append(dst, stored...), make([]byte, max(0, size-len(stored)))...)
	}
	labels := c.Type.Labels
	switch base := baseType(&c.Type); {
	case base == "decimal":
		return func(dst, stored []byte) ([]byte, bool) {
			return binlog.AppendDecimal(dst, stored, logged.Precision, logged.Scale), true
		}
	case base == "enum":
		labels = append([]string{""}, labels...)
		return func(dst, stored []byte) ([]byte, bool) {
			n := int(little(stored))
			return append(dst, labels[n%len(labels)]...), n < len(labels)
		}
	case base == "set":
		return func(dst, stored []byte) ([]byte, bool) {
			mask := uint64(little(stored))
			for i, label := range labels {
				if mask>>i&1 != 0 {
					dst = append(append(dst, label...), ',')
				}
			}
			// The two servers print an empty label differently.
			return bytes.TrimSuffix(dst, []byte(",")), mask>>len(labels) == 0 && !bytes.HasPrefix(dst, []byte(",")) && !bytes.Contains(dst, []byte(",,"))
		}
	case base == "binary", base == "uuid":
		size := c.Type.Length
		if base == "uuid" {
			size = 16
		}
		return func(dst, stored []byte) ([]byte, bool) { return padded(dst, stored, size), true }
	case base == "inet4", base == "inet6":
		size := map[string]int{"inet4": 4, "inet6": 16}[base]
		return func(dst, stored []byte) ([]byte, bool) {
			return append(dst, inetText(padded(nil, stored, size))...), true
		}
	case logged.Type == protocol.MYSQL_TYPE_JSON:
		return binlog.AppendJSON
	case c.Type.Kind == row.Opaque:
		return func(dst, _ []byte) ([]byte, bool) { return dst, false }
	case c.charset != nil && c.charset.name != "binary" && !strings.HasPrefix(c.charset.name, "utf8"):
		return c.charset.appendUTF8
	}
	return nil
}
