package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sync"

	bolt "go.etcd.io/bbolt"

	"etlctl/internal/digest"
	"etlctl/internal/row"
)

// Fingerprints lie in key order, packed into pages of which two fill one of bbolt's. A page is stored under a lower
// bound of its keys, the first under firstPage. An entry is: the number of bytes that its key shares with the one
// before, the number that follow (both as varints), those bytes, the fingerprint, and the tag. Each page's checksum
// covers its layer's name, its bound and the next page's, and the first page is always there, so none is lost unnoticed.
const pageBytes = 1960

var firstPage = []byte{0}

// entry is one key's record. A zero fingerprint, found only in the recent layer, says that the key is gone.
type entry struct {
	Key         row.Key
	Fingerprint row.Fingerprint
	// Tag is that of the bucket which last claimed the entry, or 0.
	Tag byte
}

// layer reads the entries of one bbolt bucket in key order.
type layer struct {
	entry
	valid bool
	err   error

	tx                  *Tx
	name                []byte
	cursor              *bolt.Cursor
	bound, rest         []byte // the current page's key, and what is left of it
	nextBound, nextPage []byte
}

func (tx *Tx) layer(bucket []byte) layer {
	return layer{tx: tx, name: bucket, cursor: tx.bolt.Bucket(bucket).Cursor()}
}

// turnTo opens the page that key belongs on.
func (l *layer) turnTo(key row.Key) {
	bound, page := l.cursor.Seek(key)
	if bound == nil {
		bound, page = l.cursor.Last()
	} else if !bytes.Equal(bound, key) && !bytes.Equal(bound, firstPage) {
		bound, page = l.cursor.Prev()
	}
	if l.open(bound, page); l.err == nil && (!l.onPage(key) || bytes.Compare(bound, key) > 0 && !bytes.Equal(bound, firstPage)) {
		l.err = damaged(l.tx.store.path, errors.New("its pages are out of order"))
	}
}

func (l *layer) open(bound, page []byte) {
	l.bound, l.rest = bound, nil
	l.nextBound, l.nextPage = l.cursor.Next()
	if l.err == nil {
		l.rest, l.err = l.tx.unseal(page, l.name, bound, l.nextBound)
	}
}

// createLayer makes a layer with no entries.
func createLayer(btx *bolt.Tx, name []byte) error {
	b, err := btx.CreateBucket(name)
	if err != nil {
		return err
	}
	return b.Put(firstPage, seal(nil, name, firstPage))
}

// onPage reports whether a key that is not before the current page belongs on it.
func (l *layer) onPage(key row.Key) bool {
	return l.nextBound == nil || bytes.Compare(key, l.nextBound) < 0
}

func (l *layer) next() {
	for !l.step() && l.nextBound != nil && l.err == nil {
		l.open(l.nextBound, l.nextPage)
	}
}

// step moves to the next entry of the current page.
func (l *layer) step() bool {
	if l.valid = len(l.rest) > 0 && l.err == nil; !l.valid {
		return false
	}
	shared, own, rest := uint64(l.rest[0]), uint64(l.rest[1]), l.rest[2:]
	if shared|own >= 0x80 {
		var n, m int
		shared, n = binary.Uvarint(l.rest)
		own, m = binary.Uvarint(l.rest[n:])
		rest = l.rest[n+m:]
	}
	l.Key = append(l.Key[:shared], rest[:own]...)
	l.Fingerprint, l.Tag, l.rest = row.Fingerprint(rest[own:]), rest[own+16], rest[own+17:]
	return true
}

// seek moves forward to the first entry whose key is key or later.
func (l *layer) seek(key row.Key) {
	if l.bound == nil || l.valid && !l.onPage(key) {
		l.turnTo(key)
		l.next()
	}
	for l.valid && bytes.Compare(l.Key, key) < 0 {
		l.next()
	}
}

// draft is entries in key order, on their way into pages.
type draft struct {
	entries digest.Entries
	tags    []byte
	size    int
}

var drafts = sync.Pool{New: func() any { return new(draft) }}

func (d *draft) reset() {
	d.entries.Reset()
	d.tags, d.size = d.tags[:0], 0
}

func (d *draft) add(e *entry) {
	if d.size += len(e.Key) + 19; len(d.tags) > 0 {
		d.size -= digest.SharedPrefix(d.entries.Key(len(d.tags)-1), e.Key)
	}
	d.entries.Add(e.Key, e.Fingerprint)
	d.tags = append(d.tags, e.Tag)
}

// storedPage is a page's new entries, and the bound of the page after it.
type storedPage struct{ bound, entries, next []byte }

// pages empties the draft into pages of even size, which take the keys from bound up to next.
func (d *draft) pages(out []storedPage, bound, next []byte) []storedPage {
	share := d.size / max(1, (d.size+pageBytes-1)/pageBytes)
	page, written := make([]byte, 0, share+64), 0
	var last row.Key
	for i, tag := range d.tags {
		key, f := d.entries.Key(i), d.entries.Fingerprint(i)
		shared := digest.SharedPrefix(last, key)
		size := len(key) - shared + 19
		if written >= share && shared < bolt.MaxKeySize {
			cut := bytes.Clone(key[:shared+1])
			out = append(out, storedPage{bound, page, cut})
			bound, page, written, shared = cut, make([]byte, 0, share+64), written-share, 0
		}
		page = binary.AppendUvarint(binary.AppendUvarint(page, uint64(shared)), uint64(len(key)-shared))
		page = append(append(append(page, key[shared:]...), f[:]...), tag)
		last, written = key, written+size
	}
	d.reset()
	return append(out, storedPage{bound, page, next})
}

// skip makes the page before the current one, which is to go, lead to the one after.
func (l *layer) skip(pages []storedPage) []storedPage {
	next := bytes.Clone(l.nextBound)
	if n := len(pages); n > 0 && bytes.Equal(pages[n-1].next, l.bound) {
		pages[n-1].next = next
		return pages
	}
	l.cursor.Seek(l.bound)
	l.open(l.cursor.Prev())
	return append(pages, storedPage{bytes.Clone(l.bound), bytes.Clone(l.rest), next})
}

// merge writes n entries, given in key order, into a layer, and returns how many keys it has gained. An entry with a
// zero fingerprint removes its key, unless such are kept. All pages are read before any is written, because a bbolt
// cursor does not survive a write.
func (tx *Tx) merge(bucket []byte, n int, at func(i int) entry, keepZero bool) (gained int64, err error) {
	l := tx.layer(bucket)
	d := drafts.Get().(*draft)
	defer drafts.Put(d)
	d.reset()
	var pages []storedPage
	var emptied [][]byte
	for i := 0; i < n && l.err == nil; {
		l.turnTo(at(i).Key)
		for l.step(); i < n; i++ {
			e := at(i)
			if !l.onPage(e.Key) {
				break
			}
			for ; l.valid && bytes.Compare(l.Key, e.Key) < 0; l.step() {
				d.add(&l.entry)
			}
			if l.valid && bytes.Equal(l.Key, e.Key) {
				gained--
				l.step()
			}
			if keepZero || e.Fingerprint != (row.Fingerprint{}) {
				gained++
				d.add(&e)
			}
		}
		for ; l.valid; l.step() {
			d.add(&l.entry)
		}
		switch {
		case l.err != nil:
		case len(d.tags) == 0 && !bytes.Equal(l.bound, firstPage):
			emptied = append(emptied, bytes.Clone(l.bound))
			pages = l.skip(pages)
		default:
			pages = d.pages(pages, bytes.Clone(l.bound), bytes.Clone(l.nextBound))
		}
	}
	b := tx.bolt.Bucket(bucket)
	b.FillPercent, err = 1, l.err
	for i := 0; i < len(pages) && err == nil; i++ {
		err = b.Put(pages[i].bound, seal(pages[i].entries, bucket, pages[i].bound, pages[i].next))
	}
	for i := 0; i < len(emptied) && err == nil; i++ {
		err = b.Delete(emptied[i])
	}
	return gained, err
}
