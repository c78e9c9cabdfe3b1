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

// match finds each key under every stored value that is read as it.
func match(columns row.Columns, keys *row.Chunk, rows []int) string {
	codecs := codecsOf(columns)
	var list []byte
	var expand func(r, col int, head []byte)
	expand = func(r, col int, head []byte) {
		if col == len(columns) {
			list = append(append(append(list, ",("...), head[1:]...), ')')
			return
		}
		for _, stored := range codecs[col].spellings(keys.At(r, col)) {
			expand(r, col+1, appendStored(append(head, ','), stored))
		}
	}
	head := make([]byte, 0, 256)
	for _, r := range rows {
		expand(r, 0, head)
	}
	if len(list) == 0 {
		return "0"
	}
	// Without the SELECT around them, several VALUES are not looked up in an index.
	return fmt.Sprintf("(%s) IN (SELECT * FROM (VALUES %s))", queries.Names(columns.Names()), list[1:])
}
