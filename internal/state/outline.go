package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	bolt "go.etcd.io/bbolt"
)

// outline checks the links between a bbolt file's pages. A wrong value fails its checksum, but a wrong link or length
// would make bbolt loop or allocate without end, which nothing recovers from, and its own Check does the same.
type outline struct {
	file            *os.File
	pageSize, pages uint64
	taken           []bool
}

// The layout of a page: id (8 bytes), flags (2), count (2), further pages (4), and then count elements.
const (
	headBytes, elementBytes = 16, 16
	branchFlag, leafFlag    = 1, 2
	bucketFlag              = 1
	// freelistAt is where a meta page names the page that lists the free ones.
	freelistAt = 48
	// Above this many pages, reading each leaf would slow every run, so only the links to them are checked.
	fewPages = 1024
)

var native = binary.NativeEndian

func checkOutline(file *os.File, btx *bolt.Tx) error {
	size := uint64(btx.DB().Info().PageSize)
	o := outline{file: file, pageSize: size, pages: uint64(btx.Size()) / size}
	o.taken = make([]bool, o.pages)
	var id [8]byte
	if _, err := file.ReadAt(id[:], btx.Size()-8); err != nil {
		return fmt.Errorf("the file is cut short: %w", err)
	}
	if _, err := o.tree(uint64(btx.Cursor().Bucket().Root())); err != nil {
		return err
	}
	if _, err := file.ReadAt(id[:], int64(btx.ID()%2)*int64(size)+freelistAt); err != nil {
		return err
	}
	return o.freelist(native.Uint64(id[:]))
}

func (o *outline) take(id uint64) error {
	if id < 2 || id >= o.pages || o.taken[id] {
		return fmt.Errorf("page %d is out of place", id)
	}
	o.taken[id] = true
	return nil
}

// read takes a page with those that it runs on into.
func (o *outline) read(id uint64) (page []byte, err error) {
	for last := id; id <= last && err == nil; id++ {
		if err = o.take(id); err == nil {
			page = append(page, make([]byte, o.pageSize)...)
			_, err = o.file.ReadAt(page[uint64(len(page))-o.pageSize:], int64(id*o.pageSize))
			last = id + 1 - uint64(len(page))/o.pageSize + uint64(native.Uint32(page[12:]))
		}
	}
	return page, err
}

// tree checks a page and all below it, and reports whether it is a leaf.
func (o *outline) tree(id uint64) (leaf bool, err error) {
	page, err := o.read(id)
	if err != nil {
		return false, err
	}
	return native.Uint16(page[8:]) == leafFlag, o.elements(page)
}

var errMalformed = errors.New("a page is malformed")

func (o *outline) elements(page []byte) (err error) {
	flags, end := native.Uint16(page[8:]), headBytes+elementBytes*int(native.Uint16(page[10:]))
	if end > len(page) || flags != leafFlag && (flags != branchFlag || end == headBytes) {
		return errMalformed
	}
	overLeaves := false
	for at := headBytes; at < end && err == nil; at += elementBytes {
		// A leaf's element is flags, offset, key length and value length. A branch's is offset, key length and child.
		word := func(i int) int { return int(native.Uint32(page[at+4*i:])) }
		value, child := at+word(1)+word(2), native.Uint64(page[at+8:])
		switch {
		case flags == leafFlag && value+word(3) > len(page), flags == branchFlag && at+word(0)+word(1) > len(page):
			err = errMalformed
		case flags == leafFlag && word(0)&bucketFlag != 0:
			err = o.bucket(page[value : value+word(3)])
		case flags == leafFlag:
		case overLeaves && o.pages > fewPages:
			err = o.take(child)
		default:
			overLeaves, err = o.tree(child)
		}
	}
	return err
}

// bucket checks a bucket's value: the id of its root page and a counter, or for a small one zero and then its one leaf.
func (o *outline) bucket(value []byte) (err error) {
	switch {
	case len(value) == 16:
		_, err = o.tree(native.Uint64(value))
	case len(value) < 16+headBytes || native.Uint64(value) != 0 || native.Uint16(value[16+8:]) != leafFlag:
		err = errMalformed
	default:
		err = o.elements(value[16:])
	}
	return err
}

func (o *outline) freelist(id uint64) error {
	page, err := o.read(id)
	if err != nil {
		return err
	}
	count, ids := uint64(native.Uint16(page[10:])), page[headBytes:]
	if count == 0xFFFF {
		count, ids = native.Uint64(ids), ids[8:]
	}
	if count > uint64(len(ids)/8) {
		return errMalformed
	}
	for i := uint64(0); i < count && err == nil; i++ {
		err = o.take(native.Uint64(ids[8*i:]))
	}
	return err
}
