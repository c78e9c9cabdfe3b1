package reconcile

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"etlctl/internal/digest"
	"etlctl/internal/row"
)

// The tree's shape. Level 0 is the root, and a row's bucket is the first 12 bits of the hash of its id.
const (
	fanoutBits = 4
	fanout     = 1 << fanoutBits
	depth      = 3
	buckets    = 1 << (fanoutBits * depth)
)

func bucketOf(i id) int { return int(xxh3.Hash(i) >> (64 - fanoutBits*depth)) }

// tree is a Merkle tree whose leaves are the sums of the buckets.
type tree struct {
	leaves [buckets]digest.Sum
	levels [depth + 1][]node
}

type node struct {
	rows int64
	hash [sha256.Size]byte
}

func treeOf(s *spool) (*tree, error) {
	t := &tree{}
	err := s.all(func(i id, f row.Fingerprint) error {
		t.leaves[bucketOf(i)].Add(f)
		return nil
	})
	t.grow()
	return t, err
}

// grow computes the nodes from the leaves.
func (t *tree) grow() {
	for _, leaf := range t.leaves {
		bytes, _ := binary.Append([]byte{0}, binary.BigEndian, leaf) // a Sum has a fixed size
		t.levels[depth] = append(t.levels[depth], node{leaf.Count, sha256.Sum256(bytes)})
	}
	for level := depth - 1; level >= 0; level-- {
		t.levels[level] = make([]node, len(t.levels[level+1])/fanout)
		for i := range t.levels[level] {
			parent, bytes := &t.levels[level][i], []byte{1}
			for _, child := range t.children(level, i) {
				parent.rows, bytes = parent.rows+child.rows, append(bytes, child.hash[:]...)
			}
			parent.hash = sha256.Sum256(bytes)
		}
	}
}

func (t *tree) root() node { return t.levels[0][0] }

func (t *tree) children(level, i int) []node { return t.levels[level+1][i*fanout:][:fanout] }

// differing returns the buckets under a node in which two trees differ.
func (t *tree) differing(other *tree, level, i int) (found []int) {
	switch {
	case t.levels[level][i] == other.levels[level][i]:
	case level == depth:
		return []int{i}
	default:
		for child := range fanout {
			found = append(found, t.differing(other, level+1, i*fanout+child)...)
		}
	}
	return found
}

// scope is some nodes of one level, and so the rows under them.
type scope struct {
	level int
	nodes []int
}

var everything = scope{nodes: []int{0}}

// covered returns the scope's buckets, and the partitions that hold them.
func (s scope) covered() (bucket [buckets]bool, partition [partitions]bool) {
	shift := fanoutBits * (depth - s.level)
	for _, n := range s.nodes {
		for b := n << shift; b < (n+1)<<shift; b++ {
			bucket[b], partition[b*partitions/buckets] = true, true
		}
	}
	return bucket, partition
}
