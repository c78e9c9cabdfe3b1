package file

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"etlctl/internal/engine/flat"
	"etlctl/internal/fault"
	"etlctl/internal/row"
)

// csvReader is the current record of a CSV file. Unlike encoding/csv it tells "" from nothing, keeps a CRLF within
// quotes, and splits a record only when asked.
type csvReader struct {
	*flat.Window
	dialect
	name   string
	header *flat.Header
	// line is where the record starts, and lines how many line ends have been passed.
	line, lines int
	text        []byte
	// split says that values are the record's. Those that were in quotes are Text.
	split      bool
	values     []row.Value
	unescaped  []byte
	terminated bool
}

func (c *csvReader) Place() string { return fmt.Sprintf("%s line %d", c.name, c.line) }

// MidLine implements flat.Line.
func (c *csvReader) MidLine() bool { return !c.terminated }

// next moves to the next record that is not empty, and returns false at the end.
func (c *csvReader) next() (bool, error) {
	for {
		c.line, c.split = c.lines+1, false
		end := bytes.IndexByte(c.Rest, c.newline)
		if end < 0 && c.Ended {
			if end = len(c.Rest); end == 0 {
				return false, nil
			}
		}
		if end >= 0 && c.quotes && bytes.IndexByte(c.Rest[:end], '"') >= 0 {
			var err error
			if end, err = c.splitQuoted(); err != nil {
				return false, err
			}
		}
		if end < 0 {
			if err := c.More(c.Place); err != nil {
				return false, err
			}
			continue
		}
		terminated := end < len(c.Rest)
		c.text = c.Rest[:end]
		if c.Rest = c.Rest[min(end+1, len(c.Rest)):]; c.split {
			c.lines += bytes.Count(c.text, []byte{c.newline})
		}
		if c.lines++; !c.blank() {
			c.terminated = terminated
			return true, nil
		}
	}
}

// blank reports whether the record is an empty line, or an empty row as a spreadsheet saves it.
func (c *csvReader) blank() bool {
	if c.split {
		return len(c.values) > 1 && !slices.ContainsFunc(c.values, func(v row.Value) bool { return len(v.Bytes) > 0 })
	}
	for _, b := range c.text {
		if b != c.delimiter && b != ' ' && b != '\t' && b != '\r' && b != endOfFileMark {
			return false
		}
	}
	return true
}

// endOfFileMark is the Ctrl-Z with which some Windows programs end a file.
const endOfFileMark = 0x1a

// splitQuoted splits the record that Rest starts with, and returns where it ends, or -1 if more is needed.
func (c *csvReader) splitQuoted() (end int, err error) {
	data, at := c.Rest, 0
	c.values, c.unescaped, c.split = c.values[:0], c.unescaped[:0], true
	for ; ; at++ {
		start := at
		for at < len(data) && data[at] == ' ' {
			at++
		}
		if c.padded {
			start = at
		}
		field := row.Value{Kind: flat.Untyped}
		if at < len(data) && data[at] == '"' && (at == start || len(c.values) > 0) {
			if field, at = c.quoted(at); at < 0 && c.Ended {
				return 0, fault.Fail("the file may be cut short; if its quotes are only text, give --quote none", "%s: a quote is never closed", c.Place())
			}
			for at >= 0 && at < len(data) && (data[at] == ' ' || data[at] == '\r' && c.newline != '\r') {
				at++
			}
		} else {
			for at < len(data) && data[at] != c.delimiter && data[at] != c.newline {
				at++
			}
			if field.Bytes = data[start:at]; at == len(data) || data[at] == c.newline {
				field.Bytes = bytes.TrimRight(field.Bytes, "\r")
			}
		}
		switch c.values = append(c.values, field); {
		case at < 0 || at == len(data) && !c.Ended:
			return -1, nil
		case at == len(data) || data[at] == c.newline:
			return at, nil
		case data[at] != c.delimiter:
			return 0, fault.Fail(`write a quote within quotes as "", or give --quote none`, "%s: field %d goes on after its closing quote", c.Place(), len(c.values))
		}
	}
}

// quoted returns the field whose quote opens at a position, and the position after it, or -1 if it does not close.
func (c *csvReader) quoted(at int) (row.Value, int) {
	data, first := c.Rest, len(c.unescaped)
	for at++; ; at++ {
		n := bytes.IndexByte(data[at:], '"')
		if n < 0 {
			return row.Value{}, -1
		}
		part := data[at : at+n]
		switch at += n + 1; {
		case at < len(data) && data[at] == '"':
			c.unescaped = append(append(c.unescaped, part...), '"')
		case len(c.unescaped) == first:
			return row.Value{Kind: row.Text, Bytes: part}, at
		default:
			c.unescaped = append(c.unescaped, part...)
			return row.Value{Kind: row.Text, Bytes: c.unescaped[first:]}, at
		}
	}
}

func (c *csvReader) fields() []row.Value {
	if c.split {
		return c.values
	}
	values, rest := c.values[:0], c.text
	for len(rest) > 0 && rest[len(rest)-1] == '\r' {
		rest = rest[:len(rest)-1]
	}
	for {
		for c.padded && len(rest) > 0 && rest[0] == ' ' {
			rest = rest[1:]
		}
		n := bytes.IndexByte(rest, c.delimiter)
		if n < 0 {
			c.values, c.split = append(values, row.Value{Kind: flat.Untyped, Bytes: rest}), true
			return c.values
		}
		values, rest = append(values, row.Value{Kind: flat.Untyped, Bytes: rest[:n]}), rest[n+1:]
	}
}

// Fields implements flat.Record.
func (c *csvReader) Fields() (*flat.Header, []row.Value, error) {
	if !utf8.Valid(c.text) {
		return nil, nil, flat.NotUTF8(c.Place())
	}
	values, width := c.fields(), len(c.header.Names)
	// Columns that have no name and no values are a spreadsheet's padding.
	if n := len(values); n != width && (n < width || n > c.width || slices.ContainsFunc(values[width:], func(v row.Value) bool { return len(v.Bytes) > 0 })) {
		remedy := "put fields that hold the delimiter in quotes, or check --delimiter, --header-line and --footer"
		if n < width && !c.terminated {
			remedy = "the file may be cut short: run again once it is complete"
		}
		return nil, nil, fault.Fail(remedy, "%s has another number of fields than the header: %d, not %d", c.Place(), n, width)
	}
	for i := range width {
		v := &values[i]
		if (len(v.Bytes) == 0 || c.nulls != nil) && c.isNull(*v) {
			*v = row.Value{}
		} else {
			v.Kind = flat.Untyped
		}
	}
	return c.header, values[:width], nil
}

func (c *csvReader) isNull(v row.Value) bool {
	quoted := v.Kind == row.Text
	if len(v.Bytes) == 0 {
		return c.empty == "null" || c.empty != "text" && !quoted
	}
	return !quoted && slices.Contains(c.nulls, string(v.Bytes))
}
