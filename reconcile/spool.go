package reconcile

import (
	"github.com/zeebo/xxh3"

	"etlctl/internal/digest"
	"etlctl/internal/row"
)

// A spool's partitions go by the first bits of the hash of an id.
const (
	partitionBits = 8
	partitions    = 1 << partitionBits
)

// spool is one side's ids and fingerprints, in partitions that each have a sum. The zero spool is empty.
type spool struct {
	store scratch
	lanes [partitions]lane
	sums  [partitions]digest.Sum
	// rows counts all the entries, and nullKeys those with NULL in their key.
	rows, nullKeys int64
}

func (s *spool) add(i id, f row.Fingerprint) error {
	if s.rows == 0 {
		// One allocation serves all the lanes of a small table.
		const each = 256
		slab := make([]byte, partitions*each)
		for p := range s.lanes {
			s.lanes[p].open = slab[p*each : p*each : (p+1)*each]
		}
	}
	p := xxh3.Hash(i) >> (64 - partitionBits)
	s.sums[p].Add(f)
	s.rows++
	s.store.room = 256 << 10
	return s.lanes[p].add(&s.store, i, f[:])
}

func (s *spool) addRows(n *namer, rows *row.Chunk) error {
	for r := range rows.Len() {
		f := n.hasher.Fingerprint(rows, r)
		i, usable := n.keyOf(rows, r)
		if !usable {
			i, s.nullKeys = n.contentID(i, f), s.nullKeys+int64(min(len(n.key), 1))
		}
		if err := s.add(i, f); err != nil {
			return err
		}
	}
	return nil
}

// each calls use with the entries of one partition. An id is valid during the call.
func (s *spool) each(partition int, use func(id, row.Fingerprint) error) error {
	return s.lanes[partition].each(&s.store, func(record []byte) error {
		n := len(record) - printSize
		return use(record[:n], row.Fingerprint(record[n:]))
	})
}

func (s *spool) all(use func(id, row.Fingerprint) error) (err error) {
	for p := 0; p < partitions && err == nil; p++ {
		err = s.each(p, use)
	}
	return err
}

func (s *spool) total() (sum digest.Sum) {
	for _, part := range s.sums {
		sum.Merge(part)
	}
	return sum
}

func (s *spool) reset() {
	s.store.reset()
	*s = spool{}
}
