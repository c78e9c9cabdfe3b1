package digest

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"etlctl/internal/row"
)

// Entries is a reusable list of keys, each with a fingerprint. The zero value is empty. It holds under 4 GB of keys.
type Entries struct {
	keys   []byte
	ends   []uint32
	prints []row.Fingerprint
}

// Reset empties the list and keeps its memory.
func (e *Entries) Reset() { e.keys, e.ends, e.prints = e.keys[:0], e.ends[:0], e.prints[:0] }

// Len is the number of entries.
func (e *Entries) Len() int { return len(e.ends) }

// Size is the memory in use, in bytes.
func (e *Entries) Size() int { return len(e.keys) + 20*len(e.ends) }

// Key returns the key of entry i. It belongs to the list.
func (e *Entries) Key(i int) row.Key {
	start := uint32(0)
	if i > 0 {
		start = e.ends[i-1]
	}
	return e.keys[start:e.ends[i]:e.ends[i]]
}

// Fingerprint returns the fingerprint of entry i.
func (e *Entries) Fingerprint(i int) row.Fingerprint { return e.prints[i] }

// Add appends a copy of one entry.
func (e *Entries) Add(key row.Key, f row.Fingerprint) {
	e.keys = append(e.keys, key...)
	e.ends, e.prints = append(e.ends, uint32(len(e.keys))), append(e.prints, f)
}

// AddRows appends the entry of every row of a chunk. With no key columns the keys are empty.
func (e *Entries) AddRows(h *row.Hasher, rows *row.Chunk, key []int) {
	for r := range rows.Len() {
		e.keys = rows.AppendKey(e.keys, r, key)
		e.ends, e.prints = append(e.ends, uint32(len(e.keys))), append(e.prints, h.Fingerprint(rows, r))
	}
}

// Order returns the positions of the entries in key order. Entries with equal keys keep their order.
func (e *Entries) Order() []int {
	order, sorted := make([]int, e.Len()), true
	for i := range order {
		order[i] = i
		sorted = sorted && (i == 0 || bytes.Compare(e.Key(i-1), e.Key(i)) <= 0)
	}
	if sorted {
		return order
	}
	// Comparing the eight bytes after the prefix that all keys share settles nearly every pair without a cache miss.
	shared := e.Key(0)
	for i := range order {
		shared = shared[:SharedPrefix(shared, e.Key(i))]
	}
	type head struct {
		word uint64
		at   int
	}
	heads := make([]head, len(order))
	for i := range heads {
		var first [8]byte
		copy(first[:], e.Key(i)[len(shared):])
		heads[i] = head{binary.BigEndian.Uint64(first[:]), i}
	}
	slices.SortFunc(heads, func(a, b head) int {
		if a.word != b.word {
			return cmp.Compare(a.word, b.word)
		}
		return cmp.Or(bytes.Compare(e.Key(a.at), e.Key(b.at)), a.at-b.at)
	})
	for i, h := range heads {
		order[i] = h.at
	}
	return order
}

// SharedPrefix is the number of leading bytes in which two keys agree.
func SharedPrefix(a, b row.Key) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
