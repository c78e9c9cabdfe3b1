package flat

import (
	"bytes"
	"slices"

	"github.com/zeebo/xxh3"

	"etlctl/internal/row"
	"etlctl/internal/source"
)

const (
	// FewRows is how many records may go from the end of a file for an ordinary delete. More look like a cut.
	FewRows = 2
	// TailRows leaves two records beside those, which show whether the order has been kept.
	TailRows = FewRows + 2
)

// Line is a Record whose last field can be cut short without a sign.
type Line interface {
	// MidLine reports whether the latest record lacked its line end. It may be asked after the scan.
	MidLine() bool
}

// Outline is how the files or pages of a whole pass ended, and what it saw of the records that ended the last drop.
type Outline struct {
	// Tails has none for a file or page without records.
	Tails []source.Tail
	// LastLeftOut says that the filter left out the very last record.
	LastLeftOut bool

	earlier []source.Tail
	sought  *keySet
	// found has the number of each sought key's record.
	found            map[string]int64
	keyed, ascending bool
	records          int64

	// header is that of the current file, which began at the record first. line is nil unless its records are Lines, and
	// field is -1 unless their last field may be seen.
	header *Header
	first  int64
	line   Line
	field  int
	// keys and fields are rings, by the record's number.
	keys   [TailRows]row.Key
	fields [TailRows]uint64
}

func newOutline(earlier []source.Tail, keyed bool) Outline {
	var keys []row.Key
	for _, t := range earlier {
		keys = append(keys, t.Keys...)
	}
	return Outline{earlier: earlier, sought: newKeySet(keys), found: map[string]int64{}, keyed: keyed, ascending: keyed}
}

func (o *Outline) note(d *decoder, key row.Key, hash uint32) {
	if d.header != o.header {
		o.closeTail()
		o.header, o.field = d.header, -1
		o.line, _ = d.record.(Line)
		if col := slices.Index(d.at, len(d.values)-1); o.line != nil && col >= 0 && !d.hidden[col] {
			o.field = d.at[col]
		}
	}
	if o.sought.may(hash) {
		o.found[string(key)] = o.records
	}
	at := uint64(o.records) % TailRows
	o.ascending = o.ascending && bytes.Compare(o.keys[(at+TailRows-1)%TailRows], key) < 0
	if o.keys[at], o.fields[at] = append(o.keys[at][:0], key...), 0; o.field >= 0 {
		o.fields[at] = xxh3.Hash(d.values[o.field].Bytes)
	}
	o.records++
}

func (o *Outline) closeTail() {
	if o.records == o.first {
		return
	}
	t := source.Tail{Records: o.records - o.first, MidLine: o.line != nil && o.line.MidLine()}
	for n := max(o.first, o.records-TailRows); n < o.records; n++ {
		if t.Keys = append(t.Keys, bytes.Clone(o.keys[n%TailRows])); o.line != nil {
			t.Fields = append(t.Fields, o.fields[n%TailRows])
		}
	}
	o.Tails, o.first = append(o.Tails, t), o.records
}

// StopsShort names a record that ended the last drop and that this one lacks. It returns "" if there is none, or if a
// delete is evident: the records are in key order and go past that key, or at most spare are gone from an end.
func (o *Outline) StopsShort(spare int) string {
	if len(o.earlier) == 1 && len(o.Tails) > 0 && o.ascending && bytes.Compare(o.Tails[len(o.Tails)-1].Last(), o.earlier[0].Last()) > 0 {
		return ""
	}
	shrunk := -o.records
	for _, t := range o.earlier {
		shrunk += t.Records
	}
	for _, t := range o.earlier {
		gone, places := 0, []int64{}
		for _, key := range t.Keys {
			gone++
			if place, found := o.found[string(key)]; found {
				gone, places = 0, append(places, place)
			}
		}
		// Among records that have changed places, those that are left say nothing of the end.
		inOrder := len(places) > 1 && places[1] == places[0]+1
		switch {
		case gone == 0, gone <= spare && (inOrder || shrunk <= int64(spare)):
		case o.keyed:
			return "the key " + t.Last().String()
		case shrunk > 0: // without a key, an edit looks the same
			return "the row"
		}
	}
	return ""
}

// DoubtfulField reports whether a file stops within a line, in a field that the last drop does not show to be whole.
func (o *Outline) DoubtfulField() bool {
	return slices.ContainsFunc(o.Tails, func(now source.Tail) bool {
		return now.MidLine && !slices.ContainsFunc(o.earlier, func(was source.Tail) bool {
			i := slices.IndexFunc(was.Keys, func(key row.Key) bool { return bytes.Equal(key, now.Last()) })
			return i >= 0 && was.Fields != nil && was.Fields[i] != 0 && was.Fields[i] == now.Fields[len(now.Fields)-1]
		})
	})
}
