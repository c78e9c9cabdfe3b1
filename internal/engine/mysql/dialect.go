package mysql

import (
	"slices"
	"strconv"
	"strings"

	"etlctl/internal/engine/sqlbase"
	"etlctl/internal/row"
	"etlctl/internal/source"
)

// dialect implements sqlbase.Dialect, for sessions that have run sessionSQL.
type dialect struct{}

var build = sqlbase.Builder{Dialect: dialect{}}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func literal(text string) string { return string(appendQuoted(nil, []byte(text))) }

func literals(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = literal(text)
	}
	return strings.Join(quoted, ", ")
}

func (dialect) Quote(name string) string    { return quote(name) }
func (dialect) From(t *source.Table) string { return build.Table(t.Name) }

func (dialect) Select(c *row.Column) string {
	if baseType(&c.Type) == "bit" {
		return "CAST(" + quote(c.Name) + " AS UNSIGNED)"
	}
	if charset := gappedCharset(c); charset != "" {
		return guardedSQL(quote(c.Name), charset)
	}
	return quote(c.Name)
}

// Traits keep a list of keys short enough for the range optimizer, which gives up for a full scan past its memory cap.
func (dialect) Traits() sqlbase.Traits {
	return sqlbase.Traits{KeysPerStatement: 900, Match: match, Unwritable: hasSurrogate}
}

func (dialect) AppendLiteral(dst []byte, c *row.Column, v row.Value) []byte {
	switch v.Kind {
	case row.Bool, row.Int, row.Uint, row.Decimal:
		return row.AppendText(dst, v)
	case row.Float:
		// Without an exponent it would be read as a DECIMAL.
		return strconv.AppendFloat(dst, v.Float(), 'e', -1, 64)
	case row.Bytes:
		return appendQuoted(append(dst, "_binary"...), v.Bytes)
	case row.Text, row.JSON, row.Opaque:
		// ENUM and SET sort by number, but compare with text as text.
		if c.Type.Labels != nil && hasRanges(&c.Type) {
			n, _ := ordinal(&c.Type, string(v.Bytes))
			return strconv.AppendUint(dst, n, 10)
		}
		return appendQuoted(dst, storedText(c, v))
	}
	return append(appendPlain(append(dst, '\''), v), '\'')
}

// appendPlain appends a value whose text needs no escapes.
func appendPlain(dst []byte, v row.Value) []byte {
	if v.Kind == row.Instant {
		v.Kind = row.Timestamp
	}
	return row.AppendText(dst, v)
}

// storedText returns the text to send so that the column reads back as v.
func storedText(c *row.Column, v row.Value) []byte {
	if v.Kind == row.JSON && c.Type.Native == "json" {
		if text, ok := respellJSON(v.Bytes); ok {
			return text
		}
	}
	return v.Bytes
}

// escapes serves both string literals and the fields of LOAD DATA.
var escapes = [256]byte{0: '0', '\t': 't', '\n': 'n', '\r': 'r', '\\': '\\', '\'': '\''}

func appendEscaped(dst, text []byte) []byte {
	start := 0
	for i, b := range text {
		if escape := escapes[b]; escape != 0 {
			dst, start = append(append(dst, text[start:i]...), '\\', escape), i+1
		}
	}
	return append(dst, text[start:]...)
}

func appendQuoted(dst, text []byte) []byte {
	return append(appendEscaped(append(dst, '\''), text), '\'')
}

// baseType returns the first word of a type of this engine.
func baseType(t *row.Type) string {
	if i := strings.IndexAny(t.Native, "( "); i >= 0 {
		return t.Native[:i]
	}
	return t.Native
}

// ordinal returns the number that an ENUM or SET stores for the text, and whether that reads back as the same text.
func ordinal(t *row.Type, text string) (n uint64, exact bool) {
	if baseType(t) != "set" {
		i := slices.Index(t.Labels, text)
		return uint64(i + 1), i >= 0 || text == ""
	}
	if text == "" {
		return 0, true
	}
	for label := range strings.SplitSeq(text, ",") {
		i := slices.Index(t.Labels, label)
		if i < 0 || n>>i != 0 {
			return n, false
		}
		n |= 1 << i
	}
	return n, true
}
