package file

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"etlctl/internal/engine/flat"
	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
)

// dialect is how one CSV file is written.
type dialect struct {
	delimiter, newline byte
	// padded says that a space follows each delimiter.
	quotes, padded bool
	// bare says that the file stops within its header's line.
	bare bool
	// headerLine counts from 1. width is the header's fields, nameless ones at its end included.
	headerLine, width int
	empty, footer     string
	nulls             []string
}

func (d dialect) footed() bool { return d.footer != "" && d.footer != "none" }

// headRecords is how many records are looked at to find the header and the delimiter.
const headRecords = 50

// trial is what the start of a file looks like under one delimiter.
type trial struct {
	dialect
	names []string
	// keyed says that the header has the key's columns, and ragged counts the records after it of another width.
	keyed  bool
	ragged int
}

type headRecord struct {
	line    int
	fields  []string
	filled  int
	midLine bool
}

// findDialect reads the start of a file. The header is the first row that names the key's columns. Without a key it is
// the first that has more than one value, or one in its last field, so that a title is passed over.
func findDialect(w *flat.Window, name, syntax string, b source.Binding) (dialect, *flat.Header, error) {
	f := b.Format
	d := dialect{newline: '\n', quotes: f.Quote != "none", headerLine: int(f.HeaderLine), empty: f.Empty, footer: f.Footer, nulls: f.Nulls}
	if n := bytes.IndexAny(w.Rest, "\r\n"); n >= 0 && w.Rest[n] == '\r' && !bytes.HasPrefix(bytes.TrimLeft(w.Rest[n:], "\r"), []byte("\n")) {
		d.newline = '\r'
	}
	delimiters := cmp.Or(f.Delimiter, map[string]string{csvSyntax: ",;\t|", tsvSyntax: "\t,;|"}[syntax])
	var trials []trial
	for _, d.delimiter = range []byte(delimiters) {
		if t := try(*w, d, b.Key); t.names != nil {
			trials = append(trials, t)
		}
	}
	if len(trials) == 0 {
		return d, nil, fault.Fail("run again once it is complete, or check --header-line", "%s has no header", name)
	}
	best := slices.MaxFunc(trials, func(a, b trial) int { return slices.Compare(a.merits(), b.merits()) })
	header, err := best.header(fmt.Sprintf("%s line %d", name, best.headerLine))
	return best.dialect, header, err
}

// merits are compared in order.
func (t trial) merits() []int {
	count := map[bool]int{true: 1}
	return []int{count[t.keyed], count[len(t.names) > 1], -t.ragged, len(t.names)}
}

func try(head flat.Window, d dialect, key []string) trial {
	head.Ended = true
	c, t := &csvReader{Window: &head, dialect: d}, trial{dialect: d}
	_ = c.skipLines(d.headerLine - 1) // nothing more is read
	var records []headRecord
	for len(records) < headRecords {
		if more, err := c.next(); err != nil {
			_ = c.skipLines(c.line)
			records = append(records, headRecord{})
			continue
		} else if !more {
			break
		}
		r := headRecord{line: c.line, midLine: c.MidLine()}
		for _, v := range c.fields() {
			r.fields, r.filled = append(r.fields, string(v.Bytes)), r.filled+min(1, len(bytes.TrimSpace(v.Bytes)))
		}
		records = append(records, r)
	}
	at := slices.IndexFunc(records, func(r headRecord) bool {
		names := columnNames(r.fields)
		return len(key) > 0 && !slices.ContainsFunc(key, func(k string) bool { return !slices.Contains(names, columnName(k)) })
	})
	if t.keyed = at >= 0; d.headerLine > 0 {
		at, t.keyed = 0, at == 0
	} else if at < 0 {
		at = max(0, slices.IndexFunc(records, func(r headRecord) bool {
			return r.filled > 1 || len(r.fields) > 1 && strings.TrimSpace(r.fields[len(r.fields)-1]) != ""
		}))
	}
	if at >= len(records) || records[at].filled == 0 {
		return t
	}
	header := records[at]
	t.headerLine, t.width, t.names, t.bare = header.line, len(header.fields), columnNames(header.fields), header.midLine
	t.padded = len(t.names) > 1 && !slices.ContainsFunc(header.fields[1:len(t.names)], func(f string) bool { return !strings.HasPrefix(f, " ") }) &&
		!strings.HasPrefix(header.fields[0], " ")
	for _, r := range records[at+1:] {
		if len(r.fields) != t.width {
			t.ragged++
		}
	}
	if !t.keyed {
		t.ragged += at // or else one stray delimiter would make a title of all the rows above it
	}
	return t
}

// columnName is the one name that all the ways of typing a heading share.
func columnName(heading string) string {
	return strings.Join(strings.Fields(strings.ToLower(strings.ReplaceAll(heading, "\uFEFF", ""))), "_")
}

// columnNames leaves out nameless columns at the end, and numbers the others.
func columnNames(headings []string) []string {
	var names []string
	for i, heading := range headings {
		if !utf8.ValidString(heading) {
			names = append(names, heading)
		} else if name := columnName(heading); name != "" {
			for len(names) < i {
				names = append(names, fmt.Sprint("column_", len(names)+1))
			}
			names = append(names, name)
		}
	}
	return names
}

func (t trial) header(place string) (*flat.Header, error) {
	for i, name := range t.names {
		switch {
		case !utf8.ValidString(name) || strings.ContainsRune(name, 0):
			return nil, flat.NotUTF8(place)
		case i == flat.MaxColumns:
			return nil, flat.TooWide(place)
		case row.MatchName(t.names[:i], name) >= 0:
			return nil, fault.Fail("give each column its own name, or check --header-line", "%s: fields %d and %d of the header have the same name",
				place, row.MatchName(t.names[:i], name)+1, i+1)
		}
	}
	return &flat.Header{Names: t.names, Regional: t.delimiter == ';'}, nil
}
