package reconcile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"etlctl/internal/digest"
	"etlctl/internal/row"
)

// set is one side as it is compared between hosts: its tree, and one element for each id. An element is the id, cut or
// hashed to a fixed width, and then its mark.
type set struct {
	tree *tree
	// spool has each id once, with its mark as the last eight bytes of its fingerprint.
	spool *spool
	summary
	longest int
}

// summary is what a side tells of its rows besides their tree.
type summary struct {
	// Integers is the kind of the key where all the keys are integers of that kind, and otherwise Null.
	Integers                row.Kind
	NullKeys, DuplicateKeys int64
}

// newSet takes over a spool. unique says that it has no id twice.
func newSet(ctx context.Context, s *spool, unique bool) (_ *set, err error) {
	made := &set{spool: s, summary: summary{NullKeys: s.nullKeys}}
	if made.tree, err = treeOf(s); err != nil {
		return nil, err
	}
	if !unique || s.nullKeys > 0 {
		if err := made.fold(ctx); err != nil {
			return nil, err
		}
	}
	return made, made.spool.all(func(i id, _ row.Fingerprint) error {
		if kind := integerKind(i); made.longest == 0 {
			made.Integers = kind
		} else if kind != made.Integers {
			made.Integers = row.Null
		}
		made.longest = max(made.longest, len(i))
		return nil
	})
}

// fold makes one entry of those that share an id, since equal elements would cancel each other.
func (s *set) fold(ctx context.Context) error {
	folded, sorted := &spool{}, &digest.Sorter{Limit: sortMemory}
	defer sorted.Reset()
	var last id
	for p := range partitions {
		sorted.Reset()
		err := s.spool.each(p, func(i id, f row.Fingerprint) error { return sorted.Add(row.Key(i), f) })
		for more := sorted.Next(); more && err == nil; {
			var mark, rows uint64
			for last = append(last[:0], sorted.Key()...); more && bytes.Equal(last, sorted.Key()); more = sorted.Next() {
				mark, rows = mark+last.mark(sorted.Fingerprint()), rows+1
			}
			if rows > 1 && !last.byContent() {
				s.DuplicateKeys++
			}
			err = folded.add(last, printOf(mark))
		}
		if err = cmp.Or(err, sorted.Err(), ctx.Err()); err != nil {
			folded.reset()
			return err
		}
	}
	folded.rows, folded.nullKeys = s.spool.rows, s.spool.nullKeys
	s.spool.reset()
	*s.spool = *folded
	return nil
}

// printOf is a fingerprint that carries a mark, and is never zero.
func printOf(mark uint64) (f row.Fingerprint) {
	f[0] = 1
	binary.BigEndian.PutUint64(f[8:], mark)
	return f
}

func markOf(f row.Fingerprint) uint64 { return binary.BigEndian.Uint64(f[8:]) }

// elements calls use with the ids under a scope and their elements, which are valid during the call.
func (s *set) elements(ctx context.Context, within scope, w width, use func(i id, element []byte) error) (err error) {
	inBucket, inPartition := within.covered()
	var element []byte
	for p := 0; p < partitions && err == nil; p++ {
		if err = ctx.Err(); err != nil || !inPartition[p] {
			continue
		}
		err = s.spool.each(p, func(i id, f row.Fingerprint) error {
			if within.level == depth && !inBucket[bucketOf(i)] {
				return nil
			}
			element = append(w.appendID(element[:0], i), f[8:]...)
			return use(i, element)
		})
	}
	return err
}

// encode adds the elements under a scope to the symbols from first on.
func (s *set) encode(ctx context.Context, within scope, into *symbols, sign byte, first int) error {
	return s.elements(ctx, within, width(into.size-8), func(_ id, element []byte) error {
		into.add(element, sign, first)
		return nil
	})
}

// width is the bytes that an element has for its id. At narrowest, those are an integer key or else the id's hash.
// Otherwise they are the id's length and the id, or for one that does not fit tooLong, its start and its hash.
type width int

const (
	narrowest, widest width = 8, 256
	tooLong                 = 0xff
)

func integerKind(i id) row.Kind {
	if kind := row.Kind(i[0]); len(i) == 9 && (kind == row.Int || kind == row.Uint) {
		return kind
	}
	return row.Null
}

func (w width) appendID(dst []byte, i id) []byte {
	switch {
	case w == narrowest && integerKind(i) != row.Null:
		return append(dst, i[1:]...)
	case w == narrowest:
	case len(i) < min(int(w), tooLong):
		return append(append(append(dst, byte(len(i))), i...), make([]byte, int(w)-1-len(i))...)
	default:
		dst = append(append(dst, tooLong), i[:w-9]...)
	}
	return binary.BigEndian.AppendUint64(dst, xxh3.Hash(i))
}

// id is the reverse of appendID for a side with this summary, or nil where the bytes do not tell.
func (w width) id(field []byte, of summary) id {
	switch {
	case w == narrowest && of.Integers != row.Null:
		return append(id{byte(of.Integers)}, field...)
	case w == narrowest || int(field[0]) >= min(int(w), tooLong):
		return nil
	}
	return field[1 : 1+int(field[0])]
}
