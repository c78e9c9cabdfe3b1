package digest

import (
	"slices"

	"etlctl/internal/row"
)

// Entries is a reusable list of keys, each with a fingerprint. The zero value is empty. It holds under 4 GB of keys.
type Entries struct {
	keys   []byte
	ends   []uint32
	prints []row.Fingerprint
	// warmth only keeps the compiler from dropping the reads of warm.
	warmth byte
}

// Reset empties the list and keeps its memory.
func (e *Entries) Reset() { e.keys, e.ends, e.prints = e.keys[:0], e.ends[:0], e.prints[:0] }

// Grow makes room for n more entries with short keys.
func (e *Entries) Grow(n int) {
	e.keys, e.ends, e.prints = slices.Grow(e.keys, 9*n), slices.Grow(e.ends, n), slices.Grow(e.prints, n)
}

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

// SharedPrefix is the number of leading bytes in which two keys agree.
func SharedPrefix(a, b row.Key) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
