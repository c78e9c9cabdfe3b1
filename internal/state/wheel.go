package state

import (
	"bytes"
	"slices"
	"time"

	"etlctl/internal/digest"
	"etlctl/internal/row"
)

const (
	mostBuckets = 128
	fewestRows  = 5000
)

// BucketRows is the size of the buckets of a table of this many rows.
func BucketRows(rows int64) int64 { return max(fewestRows, (rows+mostBuckets-1)/mostBuckets) }

// Wheel is a table's buckets.
type Wheel struct {
	// By are the columns that the boundaries are values of, and Version counts the changes of the boundaries.
	By      []string `json:"by,omitempty"`
	Version int      `json:"version"`
	Buckets []Bucket `json:"buckets"`
	// Generation rises when every bucket must be checked anew.
	Generation int `json:"generation"`
}

// Bucket is the rows after the previous bucket's boundary, up to and including its own.
type Bucket struct {
	// Through is nil for the last.
	Through row.Key `json:"through,omitempty"`
	Tag     byte    `json:"tag,omitempty"`
	Rows    int64   `json:"rows"`
	// Checked is when its last finished scan began, under this Generation of the wheel. Done says that it has been
	// scanned in the current revolution.
	Checked    time.Time `json:"checked"`
	Generation int       `json:"generation"`
	Done       bool      `json:"done,omitempty"`
}

// Revolved reports whether every bucket is Done, and only the closing of the revolution is left.
func (w Wheel) Revolved() bool {
	return len(w.Buckets) > 0 && !slices.ContainsFunc(w.Buckets, func(b Bucket) bool { return !b.Done })
}

// Behind reports whether the wheel owes work that cannot wait for its schedule.
func (w Wheel) Behind() bool {
	return w.Revolved() || slices.ContainsFunc(w.Buckets, func(b Bucket) bool { return b.Generation < w.Generation })
}

// Oldest is the time since which every row has been checked; zero without buckets.
func (w Wheel) Oldest() (oldest time.Time) {
	for i, b := range w.Buckets {
		if i == 0 || b.Checked.Before(oldest) {
			oldest = b.Checked
		}
	}
	return oldest
}

// Divide makes these the buckets, as ranges of the given columns, joining small ones if they are too many.
func (t *Table) Divide(by []string, buckets []Bucket) {
	t.Wheel.By, t.Wheel.Buckets = by, join(buckets)
	t.Wheel.Version++
	t.tag()
}

// Extend puts in the next entries of a snapshot, which come in the server's order of the key, and draws the buckets'
// boundaries as they pass. expected is about how many will come in all. It returns how many were there before.
func (tx *Tx) Extend(e *digest.Entries, key []string, expected int64) (present int, err error) {
	w, tags, size := &tx.Wheel, make([]byte, e.Len()), BucketRows(max(expected, tx.Sum.Count))
	tx.tag()
	for i := range tags {
		last := &w.Buckets[len(w.Buckets)-1]
		if last.Rows >= size {
			next := Bucket{Checked: last.Checked, Generation: last.Generation}
			if last.Through = tx.Snapshot.After; i > 0 {
				last.Through = bytes.Clone(e.Key(i - 1))
			}
			// The new bucket is empty for now, and must not be taken for a small one.
			tx.Divide(key, w.Buckets)
			w.Buckets = append(w.Buckets, next)
			tx.tag()
			last = &w.Buckets[len(w.Buckets)-1]
		}
		last.Rows, tags[i] = last.Rows+1, last.Tag
	}
	tx.Snapshot.After = bytes.Clone(e.Key(e.Len() - 1))
	return tx.rewrite(e, true, func(i int, _ entry) (row.Fingerprint, byte) { return e.Fingerprint(i), tags[i] })
}

// join merges the smallest neighbours until the buckets are few enough.
func join(buckets []Bucket) []Bucket {
	for len(buckets) > mostBuckets {
		least := 0
		for i := range buckets[1:] {
			if buckets[i].Rows+buckets[i+1].Rows < buckets[least].Rows+buckets[least+1].Rows {
				least = i
			}
		}
		gone, kept := buckets[least], &buckets[least+1]
		kept.Rows, kept.Generation, kept.Done = kept.Rows+gone.Rows, min(kept.Generation, gone.Generation), kept.Done && gone.Done
		if gone.Checked.Before(kept.Checked) {
			kept.Checked = gone.Checked
		}
		buckets = slices.Delete(buckets, least, least+1)
	}
	return buckets
}

// tag gives each bucket that lacks one a tag of its own, if possible one that no fingerprint carries.
func (t *Table) tag() {
	taken := [256]bool{0: true}
	for _, b := range t.Wheel.Buckets {
		taken[b.Tag] = true
	}
	for i := range t.Wheel.Buckets {
		b := &t.Wheel.Buckets[i]
		if b.Tag != 0 {
			continue
		}
		for tag := range taken {
			if !taken[tag] && (b.Tag == 0 || t.Tagged[byte(tag)] < t.Tagged[b.Tag]) {
				b.Tag = byte(tag)
			}
		}
		taken[b.Tag] = true
	}
}
