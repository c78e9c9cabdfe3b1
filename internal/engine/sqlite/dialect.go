package sqlite

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"etlctl/internal/engine/sqlbase"
	"etlctl/internal/row"
	"etlctl/internal/source"
)

var (
	// queries quotes with backticks, because SQLite takes a missing column in double quotes for a string.
	queries = sqlbase.Builder{Dialect: dialect{quote: "`"}}
	// tables writes the SQL that people read, and that the file keeps.
	tables = sqlbase.Builder{Dialect: dialect{quote: `"`}}
)

type dialect struct {
	quote string
	// from stands in for the table, unless it is "".
	from string
}

func (d dialect) Quote(name string) string {
	return d.quote + strings.ReplaceAll(name, d.quote, d.quote+d.quote) + d.quote
}

func (d dialect) From(t *source.Table) string {
	if d.from != "" {
		return d.from
	}
	return queries.Table(t.Name)
}

func (d dialect) Select(c *row.Column) string { return d.Quote(c.Name) }

func (dialect) AppendLiteral(dst []byte, c *row.Column, v row.Value) []byte {
	return appendStored(dst, codecOf(&c.Type).stored(v))
}

func appendStored(dst []byte, v row.Value) []byte {
	switch v.Kind {
	case row.Null:
		return append(dst, "NULL"...)
	case row.Int:
		return strconv.AppendInt(dst, v.Int, 10)
	case row.Float:
		return fmt.Appendf(dst, "%s(%d)", realFunction, v.Int)
	case row.Bytes:
		return append(hex.AppendEncode(append(dst, "x'"...), v.Bytes), '\'')
	}
	text := bytes.ReplaceAll(v.Bytes, []byte("'"), []byte("''"))
	if bytes.IndexByte(text, 0) >= 0 {
		return fmt.Appendf(dst, "unistr('%s')", strings.NewReplacer(`\`, `\\`, "\x00", `\0000`).Replace(string(text)))
	}
	return append(append(append(dst, '\''), text...), '\'')
}

func (dialect) Traits() sqlbase.Traits {
	return sqlbase.Traits{RowComparison: true, KeysPerStatement: 500, Match: match}
}

// match puts a SELECT around the VALUES, without which several of them are not looked up in an index.
func match(columns row.Columns, keys *row.Chunk, rows []int) string {
	return queries.In("SELECT * FROM (VALUES ", columns, keys, rows) + ")"
}
