// Package reconcile finds the differences between two copies of a table: side by side, or between hosts through a
// Merkle tree and an invertible Bloom lookup table. It never relies on two engines sorting alike.
package reconcile

import (
	"encoding/binary"

	"etlctl/internal/row"
	"etlctl/internal/task"
)

// Terms are what both sides' rows are read as.
type Terms struct {
	Columns row.Columns
	// Key is positions in Columns. Without one, the tables compare as multisets.
	Key   []int
	Folds map[string]row.Fold
	// Masked names the columns whose values are not the source's own.
	Masked []string
}

// TermsOf returns the terms of a task's rows.
func TermsOf(t *task.Task) Terms {
	terms := Terms{Columns: t.Columns, Key: t.KeyAt(), Folds: t.Folds()}
	for i, c := range t.Read {
		if t.Rules.Masks[c.Name] != "" {
			terms.Masked = append(terms.Masked, t.Columns[i].Name)
		}
	}
	return terms
}

// An id is what a row is matched by: its canonical key or, where that does not tell it from other rows, byContent, its
// fingerprint and then its key. No key starts with byContent.
type id []byte

const (
	byContent = 0xff
	printSize = len(row.Fingerprint{})
)

func appendContentID(dst, key []byte, f row.Fingerprint) id {
	return append(append(append(dst, byContent), f[:]...), key...)
}

func (i id) byContent() bool { return len(i) > printSize && i[0] == byContent }

func (i id) key() row.Key {
	if i.byContent() {
		return row.Key(i[1+printSize:])
	}
	return row.Key(i)
}

// mark is a row's share of what stands for all the rows of its id, which is the sum of their marks: 0 for no row, and
// their number where the id already holds the content.
func (i id) mark(f row.Fingerprint) uint64 {
	if i.byContent() {
		return 1
	}
	return binary.BigEndian.Uint64(f[8:])
}

// namer gives rows their ids. It is not safe for concurrent use.
type namer struct {
	key       []int
	hasher    *row.Hasher
	buf, wide []byte
}

func (t Terms) namer() *namer { return &namer{key: t.Key, hasher: row.NewHasher(t.Columns, t.Folds)} }

// keyOf returns a row's key, valid until the next call, and whether it can identify a row.
func (n *namer) keyOf(rows *row.Chunk, r int) (key id, usable bool) {
	usable = len(n.key) > 0
	for _, col := range n.key {
		usable = usable && !rows.At(r, col).IsNull()
	}
	n.buf = rows.AppendKey(n.buf[:0], r, n.key)
	return n.buf, usable
}

func (n *namer) contentID(key id, f row.Fingerprint) id {
	n.wide = appendContentID(n.wide[:0], key, f)
	return n.wide
}
