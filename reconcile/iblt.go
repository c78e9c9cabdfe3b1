package reconcile

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"
)

// symbols are the cells of an invertible Bloom lookup table, as they are stored and sent: each is the XOR of its
// elements, the XOR of their checksums in four bytes, and their number modulo 256. The checksum is not linear, so that
// several elements do not pass for one.
type symbols struct {
	// size is the bytes of an element, a multiple of 8.
	size  int
	bytes []byte
	// spread appends the cells, of those from first up to end, that hold the element with this seed.
	spread func(dst []int, seed uint64, first, end int) []int
	cells  []int
}

const (
	symbolExtra = 5
	// An element counts as plus where the source has it, and as minus where the target has.
	plus, minus byte = 1, 0xff
)

func (s *symbols) len() int { return len(s.bytes) / (s.size + symbolExtra) }

func (s *symbols) span(first, end int) []byte {
	return s.bytes[first*(s.size+symbolExtra) : end*(s.size+symbolExtra)]
}

func (s *symbols) extend(n int) {
	s.bytes = append(s.bytes, make([]byte, (n-s.len())*(s.size+symbolExtra))...)
}

// add puts an element in its cells from first on, and leaves those in s.cells.
func (s *symbols) add(element []byte, sign byte, first int) {
	hash := xxh3.Hash128(element)
	s.cells = s.spread(s.cells[:0], hash.Hi, first, s.len())
	for _, i := range s.cells {
		mix(s.span(i, i+1), element, uint32(hash.Lo), sign)
	}
}

func mix(cell, element []byte, checksum uint32, count byte) {
	le := binary.LittleEndian
	for ; len(element) >= 8; cell, element = cell[8:], element[8:] {
		le.PutUint64(cell, le.Uint64(cell)^le.Uint64(element))
	}
	le.PutUint32(cell, le.Uint32(cell)^checksum)
	cell[4] += count
}

// merge adds the other side's symbols to those from first on.
func (s *symbols) merge(first int, other []byte) {
	for symbol := range slices.Chunk(other, s.size+symbolExtra) {
		mix(s.span(first, first+1), symbol[:s.size], binary.LittleEndian.Uint32(symbol[s.size:]), symbol[s.size+4])
		first++
	}
}

// decoder recovers the elements that only one side has, from symbols that hold the source's less the target's.
type decoder struct {
	symbols
	// found has each recovered element, and then its sign.
	found []byte
}

// peel recovers what it can from the cells up to end, of which those from first on are new. It reports whether that
// was everything.
func (d *decoder) peel(first, end int) bool {
	for start := first; start < end; start++ {
		// Honest symbols give up at most one element each, and others could go round for ever.
		for work := []int{start}; len(work) > 0 && len(d.found) < end*(d.size+1); {
			i := work[len(work)-1]
			if work = work[:len(work)-1]; i < end && d.take(i) {
				work = append(work, d.cells...)
			}
		}
	}
	return !slices.ContainsFunc(d.span(0, end), func(b byte) bool { return b != 0 })
}

// take recovers the element of a cell that holds just one.
func (d *decoder) take(i int) bool {
	cell := d.span(i, i+1)
	sign := cell[d.size+4]
	if sign != plus && sign != minus {
		return false
	}
	hash := xxh3.Hash128(cell[:d.size])
	if uint32(hash.Lo) != binary.LittleEndian.Uint32(cell[d.size:]) || !slices.Contains(d.spread(d.cells[:0], hash.Hi, 0, d.len()), i) {
		return false
	}
	d.found = append(append(d.found, cell[:d.size]...), sign)
	d.add(d.found[len(d.found)-d.size-1:][:d.size], -sign, 0)
	return true
}

// each calls use with the elements found so far.
func (d *decoder) each(use func(element []byte, sign byte) error) error {
	for entry := range slices.Chunk(d.found, d.size+1) {
		if err := use(entry[:d.size], entry[d.size]); err != nil {
			return err
		}
	}
	return nil
}

// random is the nth output of SplitMix64.
func random(seed, n uint64) uint64 {
	z := seed + n*0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

const quarters = 4

// fixedSpread puts an element in one cell of each quarter of a table whose size is settled. It decodes up to 0.77
// elements a cell, for four writes an element.
func fixedSpread(dst []int, seed uint64, _, end int) []int {
	for q := range quarters {
		at, _ := bits.Mul64(random(seed, uint64(q+1)), uint64(end/quarters))
		dst = append(dst, q*(end/quarters)+int(at))
	}
	return dst
}

// fixedSize is the cells for this many differing rows, each of which may be two elements.
func fixedSize(capacity int) int { return quarters * ((capacity*27+39)/40 + 64) }

// A rateless sequence is computed in segments, which end at firstSegment times a power of four.
const firstSegment, mostSymbols = 1 << 10, 1 << 20

func segmentEnd(first int) int { return max(firstSegment, 4*first) }

// ratelessSpread puts an element in cell i with probability 1/(1+i/2), after Yang, Gilad and Alizadeh, "Practical
// Rateless Set Reconciliation" (SIGCOMM 2024). Each segment draws afresh, so that computing one needs no memory of the
// others. first and end are bounds of segments.
func ratelessSpread(dst []int, seed uint64, first, end int) []int {
	if first == 0 {
		dst = append(dst, 0)
	}
	for ; first < end; first = segmentEnd(first) {
		stop := segmentEnd(first)
		for i, n := max(0, first-1), uint64(first)<<32; ; dst = append(dst, i) {
			n++
			// The cells after i and up to j are all missed with probability (i+1)(i+2) / ((j+1)(j+2)).
			u := float64(random(seed, n)>>11+1) / (1 << 53)
			next := math.Sqrt(float64((i+1)*(i+2))/u+0.25) - 0.5
			if i = max(i+1, int(min(next, mostSymbols))); i >= stop {
				break
			}
		}
	}
	return dst
}
