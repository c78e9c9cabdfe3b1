package flat

import (
	"github.com/zeebo/xxh3"

	"etlctl/internal/row"
)

func hashKey(key row.Key) uint32 { return uint32(xxh3.Hash(key)) }

// keySet is a set of keys that is quick to say no.
type keySet struct {
	sieve  bitmap
	hashes map[uint32]bool
	// found has every key, and true for those that take has met.
	found map[string]bool
}

const sieveBits = 1 << 20

func newKeySet(keys []row.Key) *keySet {
	s := &keySet{hashes: map[uint32]bool{}, found: map[string]bool{}}
	for _, key := range keys {
		s.sieve.set(int64(hashKey(key) % sieveBits))
		s.hashes[hashKey(key)], s.found[string(key)] = true, false
	}
	return s
}

func (s *keySet) may(hash uint32) bool { return s.sieve.has(int64(hash%sieveBits)) && s.hashes[hash] }

func (s *keySet) take(key row.Key) bool {
	_, member := s.found[string(key)]
	if member {
		s.found[string(key)] = true
	}
	return member
}

type bitmap []uint64

func (b bitmap) has(i int64) bool { return i>>6 < int64(len(b)) && b[i>>6]>>(i&63)&1 != 0 }

func (b *bitmap) set(i int64) {
	*b = append(*b, make([]uint64, max(0, int(i>>6)+1-len(*b)))...)
	(*b)[i>>6] |= 1 << (i & 63)
}
