package state

import (
	"bytes"
	"context"

	"etlctl/internal/digest"
	"etlctl/internal/failpoint"
	"etlctl/internal/row"
)

// Fingerprints lie in two layers, of which the recent one wins. A few scattered changes would rewrite most pages of a
// large table, so they gather in the recent layer until Tidy folds them in.
var (
	baseLayer   = []byte("fingerprints")
	recentLayer = []byte("recent")
)

// Walker reads fingerprints in key order, and is valid until its Tx changes them or ends.
type Walker struct {
	// The entry is nil at the end, and after an error. Its key is overwritten by the next.
	*entry
	base, recent layer
}

// Walk returns a Walker at the first entry whose key is from or later.
func (tx *Tx) Walk(from row.Key) *Walker {
	w := &Walker{base: tx.layer(baseLayer), recent: tx.layer(recentLayer)}
	w.Seek(from)
	return w
}

// Valid reports whether the Walker is at an entry.
func (w *Walker) Valid() bool { return w.entry != nil }

// Err is what ended the walk early, or nil.
func (w *Walker) Err() error {
	if w.base.err != nil {
		return w.base.err
	}
	return w.recent.err
}

// Next moves on from a valid entry.
func (w *Walker) Next() {
	if w.entry == &w.base.entry {
		w.base.next()
	} else {
		w.recent.next()
	}
	w.choose()
}

// Seek moves forward to the first entry whose key is key or later, and reports whether it is key.
func (w *Walker) Seek(key row.Key) bool {
	w.base.seek(key)
	w.recent.seek(key)
	w.choose()
	return w.Valid() && bytes.Equal(w.Key, key)
}

func (w *Walker) choose() {
	for w.entry = nil; w.recent.valid; w.recent.next() {
		if w.base.valid {
			order := bytes.Compare(w.base.Key, w.recent.Key)
			if order < 0 {
				break
			}
			if order == 0 {
				w.base.next()
			}
		}
		if w.recent.Fingerprint != (row.Fingerprint{}) {
			w.entry = &w.recent.entry
			return
		}
	}
	if w.base.valid {
		w.entry = &w.base.entry
	}
}

// Put sets the fingerprints of the entries, which name no key twice. A zero fingerprint removes its key. dense says
// that the keys lie close together. Put returns how many of them were there before.
func (tx *Tx) Put(e *digest.Entries, dense bool) (present int, err error) {
	return tx.rewrite(e, dense, func(i int, old entry) (row.Fingerprint, byte) { return e.Fingerprint(i), old.Tag })
}

// Claim gives a tag to those of the entries' keys that are there.
func (tx *Tx) Claim(e *digest.Entries, tag byte) error {
	_, err := tx.rewrite(e, true, func(_ int, old entry) (row.Fingerprint, byte) { return old.Fingerprint, tag })
	return err
}

func (tx *Tx) rewrite(e *digest.Entries, dense bool, next func(i int, old entry) (row.Fingerprint, byte)) (present int, err error) {
	type change struct {
		at    int
		print row.Fingerprint
		tag   byte
	}
	changes, w := make([]change, 0, e.Len()), tx.Walk(nil)
	var tagged [256]int64
	for _, i := range e.Order() {
		var old entry
		if w.Seek(e.Key(i)) {
			old = *w.entry
			present++
			tx.Sum.Remove(old.Fingerprint)
			tagged[old.Tag]--
		}
		f, tag := next(i, old)
		if f != (row.Fingerprint{}) {
			tx.Sum.Add(f)
			tagged[tag]++
		}
		if f != old.Fingerprint || tag != old.Tag && f != (row.Fingerprint{}) {
			changes = append(changes, change{i, f, tag})
		}
	}
	if err := w.Err(); err != nil {
		return 0, err
	}
	for tag, gained := range tagged {
		tx.countTag(byte(tag), gained)
	}
	at := func(i int) entry { return entry{e.Key(changes[i].at), changes[i].print, changes[i].tag} }
	if tx.Recent == 0 && (dense || tx.Sum.Count < smallTable) {
		_, err = tx.merge(baseLayer, len(changes), at, false)
		return present, err
	}
	gained, err := tx.merge(recentLayer, len(changes), at, true)
	tx.Recent += gained
	return present, err
}

// smallTable is the size up to which rewriting every page costs less than a second layer does.
const smallTable = 50_000

// Untidy reports whether the recent layer has grown enough for Tidy to be worth its cost.
func (t *Table) Untidy() bool { return t.Recent > t.Sum.Count/8 }

// Tidy folds the recent layer into the base, in steps so small that the file hardly grows.
func (s *Store) Tidy(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		err = s.Update(ctx, func(tx *Tx) error {
			var d draft
			l := tx.layer(recentLayer)
			for l.seek(nil); l.valid && len(d.tags) < StepEntries/8; l.next() {
				d.add(&l.entry)
			}
			if more = l.valid; l.err != nil {
				return l.err
			}
			at := func(i int) entry { return entry{d.entries.Key(i), d.entries.Fingerprint(i), d.tags[i]} }
			if _, err := tx.merge(baseLayer, len(d.tags), at, false); err != nil {
				return err
			}
			gained, err := tx.merge(recentLayer, len(d.tags), func(i int) entry { return entry{Key: d.entries.Key(i)} }, false)
			tx.Recent += gained
			return err
		})
		failpoint.Hit(failpoint.PrintsFolded)
	}
	return err
}

func (tx *Tx) countTag(tag byte, n int64) {
	if tag == 0 || n == 0 {
		return
	}
	if tx.Tagged == nil {
		tx.Tagged = map[byte]int64{}
	}
	tx.Tagged[tag] += n
}

func (tx *Tx) clearPrints() error {
	tx.Sum, tx.Tagged, tx.Recent = digest.Sum{}, nil, 0
	for _, name := range [][]byte{baseLayer, recentLayer} {
		if err := tx.bolt.DeleteBucket(name); err != nil {
			return err
		}
		if err := createLayer(tx.bolt, name); err != nil {
			return err
		}
	}
	return nil
}

// StepEntries is how many fingerprints one step handles, so that no other process waits long for the file.
const StepEntries = 1 << 18

// Fill puts in all the entries of a sorter, in steps that each begin with check. It returns the first key that the
// sorter has twice, and stops there.
func (s *Store) Fill(ctx context.Context, sorted *digest.Sorter, check func(*Table) error) (duplicate row.Key, err error) {
	var step digest.Entries
	var last row.Key
	for more := sorted.Next(); more && err == nil; {
		for step.Reset(); more && step.Len() < StepEntries && step.Size() < 16<<20; more = sorted.Next() {
			if bytes.Equal(last, sorted.Key()) {
				return last, nil
			}
			last = append(last[:0], sorted.Key()...)
			step.Add(last, sorted.Fingerprint())
		}
		err = s.Update(ctx, func(tx *Tx) error {
			if err := check(&tx.Table); err != nil {
				return err
			}
			_, err := tx.Put(&step, true)
			return err
		})
		failpoint.Hit(failpoint.PrintsFilled)
	}
	if err == nil {
		err = sorted.Err()
	}
	return nil, err
}
