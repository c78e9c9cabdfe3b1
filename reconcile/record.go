package reconcile

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"unicode/utf8"

	"etlctl/internal/row"
)

// Record is a Difference as it is shown.
type Record struct {
	Kind Kind  `json:"kind"`
	Key  Cells `json:"key"`
	// Rows is set where several equal rows are meant.
	Rows int64 `json:"rows,omitempty"`
	// Columns are those in which a changed row differs, and Row is the whole of a missing or extra one.
	Columns Changes `json:"columns,omitempty"`
	Row     Cells   `json:"row,omitempty"`
}

// Cell is a column's value.
type Cell struct {
	Column string
	Value  row.Value
}

// Cells are a JSON object, in their order, or null if there are none.
type Cells []Cell

// Change is a column's two values.
type Change struct {
	Column         string
	Source, Target row.Value
}

// Changes are a JSON object, in their order, of objects with source and target.
type Changes []Change

// Record returns a lasting copy of a difference, with its columns' names.
func (t Terms) Record(d *Difference) Record {
	r := Record{Kind: d.Kind, Key: t.keyCells(d.Key)}
	if d.Rows > 1 {
		r.Rows = d.Rows
	}
	for _, col := range d.Columns {
		r.Columns = append(r.Columns, Change{t.Columns[col].Name, d.Source[col].Clone(), d.Target[col].Clone()})
	}
	for col, v := range map[Kind]row.Tuple{Missing: d.Source, Extra: d.Target}[d.Kind] {
		r.Row = append(r.Row, Cell{t.Columns[col].Name, v.Clone()})
	}
	return r
}

// keyCells returns nil for what is not a whole key.
func (t Terms) keyCells(key row.Key) (cells Cells) {
	if values, err := key.Tuple(); err == nil && len(values) == len(t.Key) {
		for i, v := range values {
			cells = append(cells, Cell{t.Columns[t.Key[i]].Name, v})
		}
	}
	return cells
}

// Tuple returns the values alone.
func (cs Cells) Tuple() (values row.Tuple) {
	for _, c := range cs {
		values = append(values, c.Value)
	}
	return values
}

// MarshalJSON implements json.Marshaler.
func (cs Cells) MarshalJSON() ([]byte, error) {
	if len(cs) == 0 {
		return []byte("null"), nil
	}
	var out []byte
	for _, c := range cs {
		out = appendJSON(appendMember(out, c.Column), c.Value)
	}
	return append(out, '}'), nil
}

// MarshalJSON implements json.Marshaler.
func (cs Changes) MarshalJSON() ([]byte, error) {
	if len(cs) == 0 {
		return []byte("null"), nil
	}
	var out []byte
	for _, c := range cs {
		out = appendJSON(append(appendMember(out, c.Column), `{"source":`...), c.Source)
		out = append(appendJSON(append(out, `,"target":`...), c.Target), '}')
	}
	return append(out, '}'), nil
}

func appendMember(object []byte, name string) []byte {
	return append(appendString(append(object, "{,"[min(len(object), 1)]), name), ':')
}

// appendJSON appends integers and finite floats as numbers, and other values as their text form, which is exact. Text
// that is not UTF-8 is written as bytes are.
func appendJSON(dst []byte, v row.Value) []byte {
	switch {
	case v.IsNull():
		return append(dst, "null"...)
	case v.Kind == row.Bool:
		return strconv.AppendBool(dst, v.Int != 0)
	case v.Kind.IsNumber() && v.Kind != row.Decimal && v.IsFinite():
		return row.AppendText(dst, v)
	case v.Kind != row.UUID && !utf8.Valid(v.Bytes):
		v.Kind = row.Bytes
	}
	return appendString(dst, v.String())
}

func appendString(dst []byte, text string) []byte {
	out := bytes.NewBuffer(slices.Grow(dst, len(text)+3))
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string into a buffer cannot fail
	return out.Bytes()[:out.Len()-1]
}
