package reconcile

import (
	"bytes"
	"cmp"
	"slices"
	"sort"
	"strconv"

	"etlctl/internal/row"
)

// Strip counts the differences in consecutive key ranges of about equally many rows.
type Strip struct {
	// From and To are keys near the two ends.
	From   Cells   `json:"from"`
	To     Cells   `json:"to"`
	Counts []int64 `json:"counts"`
}

type strip struct {
	low, high row.Key
	// starts has the first key of each range but the first.
	starts []row.Key
	counts []int64
}

// newStrip takes its ranges from the first partitions, which are a fair sample of the keys. A side may be nil.
func newStrip(sides [2]*spool) (*strip, error) {
	const width, enough, longest = 40, 4000, 1 << 10
	var sample []row.Key
	for p := 0; p < partitions && len(sample) < enough; p++ {
		for _, s := range slices.DeleteFunc(slices.Clone(sides[:]), func(s *spool) bool { return s == nil }) {
			n, stride := int64(0), max(1, s.sums[p].Count/enough)
			if err := s.each(p, func(i id, _ row.Fingerprint) error {
				if n++; n%stride == 0 && !i.byContent() {
					sample = append(sample, bytes.Clone(i[:min(len(i), longest)]))
				}
				return nil
			}); err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(sample, compareKeys)
	if sample = slices.CompactFunc(sample, slices.Equal); len(sample) < width {
		return nil, nil
	}
	s := &strip{low: sample[0], high: sample[len(sample)-1], counts: make([]int64, width)}
	for i := 1; i < width; i++ {
		s.starts = append(s.starts, sample[i*len(sample)/width])
	}
	return s, nil
}

// compareKeys is the order of the canonical bytes, except that a first column of fractions goes by value.
func compareKeys(a, b row.Key) int {
	if kind := row.Kind(a[0]); a[0] == b[0] && (kind == row.Decimal || kind == row.Float) {
		return cmp.Or(cmp.Compare(leadingNumber(a), leadingNumber(b)), bytes.Compare(a, b))
	}
	return bytes.Compare(a, b)
}

func leadingNumber(key row.Key) (n float64) {
	if values, err := key.Tuple(); err == nil {
		n, _ = strconv.ParseFloat(values[0].String(), 64) // what overflows is still on the right side
	}
	return n
}

func (s *strip) add(key row.Key, rows int64) {
	at := sort.Search(len(s.starts), func(i int) bool { return compareKeys(s.starts[i], key) > 0 })
	if s.counts[at] += rows; at == 0 && compareKeys(key, s.low) < 0 {
		s.low = bytes.Clone(key)
	} else if at == len(s.starts) && compareKeys(key, s.high) > 0 {
		s.high = bytes.Clone(key)
	}
}

func (s *strip) result(t Terms) *Strip {
	return &Strip{From: t.keyCells(s.low), To: t.keyCells(s.high), Counts: s.counts}
}
