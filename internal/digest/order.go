package digest

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
)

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
	shared := e.Key(0)
	for i := range order {
		shared = shared[:SharedPrefix(shared, e.Key(i))]
	}
	heads := make([]head, len(order))
	for i := range heads {
		var first [8]byte
		copy(first[:], e.Key(i)[len(shared):])
		heads[i] = head{binary.BigEndian.Uint64(first[:]), i}
	}
	e.radix(heads, make([]head, len(heads)))
	for i, h := range heads {
		order[i] = h.at
	}
	return order
}

// warmStep is how many entries warm fetches at once.
const warmStep = 64

// warm fetches the next of these entries into the processor's cache. In one tight loop the misses overlap, and in the
// course of a sort's output each would be waited for.
func (e *Entries) warm(order []int) {
	for _, i := range order[:min(warmStep, len(order))] {
		if key := e.Key(i); len(key) > 0 {
			e.warmth += key[0] + key[len(key)-1] + e.prints[i][0]
		}
	}
}

// head is the eight bytes of a key after those that all keys share. They settle nearly every pair without a cache miss.
type head struct {
	word uint64
	at   int
}

// radix deals the heads out by the top bits in which their words differ, until few enough are together.
func (e *Entries) radix(heads, spare []head) {
	const few, digitBits = 24, 8
	compare := func(a, b head) int { return cmp.Or(bytes.Compare(e.Key(a.at), e.Key(b.at)), a.at-b.at) }
	if len(heads) <= few {
		for i, h := range heads {
			for ; i > 0 && (heads[i-1].word > h.word || heads[i-1].word == h.word && compare(heads[i-1], h) > 0); i-- {
				heads[i] = heads[i-1]
			}
			heads[i] = h
		}
		return
	}
	low, high := heads[0].word, heads[0].word
	for _, h := range heads {
		low, high = min(low, h.word), max(high, h.word)
	}
	if low == high {
		slices.SortFunc(heads, compare)
		return
	}
	shift := max(0, bits.Len64(high-low)-digitBits)
	var ends [1<<digitBits + 1]int
	for _, h := range heads {
		ends[(h.word-low)>>shift+1]++
	}
	for digit := range 1 << digitBits {
		ends[digit+1] += ends[digit]
	}
	for _, h := range heads {
		digit := (h.word - low) >> shift
		spare[ends[digit]] = h
		ends[digit]++
	}
	copy(heads, spare)
	start := 0
	for _, end := range ends[:1<<digitBits] {
		if end-start > 1 {
			e.radix(heads[start:end], spare)
		}
		start = end
	}
}
