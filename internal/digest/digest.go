// Package digest reduces rows to entries (key and fingerprint), and sets of entries to sums.
package digest

import (
	"encoding/binary"
	"math/bits"

	"etlctl/internal/row"
)

// Sum describes a multiset of fingerprints whatever their order: their count, their sum modulo 2^128 and their XOR.
// Sums are comparable with ==.
type Sum struct {
	Count int64     `json:"count"`
	Total [2]uint64 `json:"total"` // low word first
	XOR   [2]uint64 `json:"xor"`
}

func sumOf(f row.Fingerprint) Sum {
	words := [2]uint64{binary.BigEndian.Uint64(f[8:]), binary.BigEndian.Uint64(f[:8])}
	return Sum{Count: 1, Total: words, XOR: words}
}

// Add puts one fingerprint in.
func (s *Sum) Add(f row.Fingerprint) { s.Merge(sumOf(f)) }

// Remove takes one fingerprint out.
func (s *Sum) Remove(f row.Fingerprint) {
	o := sumOf(f)
	var borrow uint64
	o.Total[0], borrow = bits.Sub64(0, o.Total[0], 0)
	o.Total[1], _ = bits.Sub64(0, o.Total[1], borrow)
	o.Count = -1
	s.Merge(o)
}

// Merge puts all of another multiset in.
func (s *Sum) Merge(o Sum) {
	var carry uint64
	s.Total[0], carry = bits.Add64(s.Total[0], o.Total[0], 0)
	s.Total[1], _ = bits.Add64(s.Total[1], o.Total[1], carry)
	s.XOR[0] ^= o.XOR[0]
	s.XOR[1] ^= o.XOR[1]
	s.Count += o.Count
}

// AddRows puts in the fingerprint of every row of a chunk.
func (s *Sum) AddRows(h *row.Hasher, rows *row.Chunk) {
	for r := range rows.Len() {
		s.Add(h.Fingerprint(rows, r))
	}
}
