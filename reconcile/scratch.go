package reconcile

import (
	"encoding/binary"
	"os"
	"slices"

	"etlctl/internal/fault"
)

// scratch keeps pieces of bytes: the latest in memory, and the others in a nameless temporary file.
type scratch struct {
	// room is the bytes that may stay in memory.
	room    int
	tail    []byte
	file    *os.File
	flushed int64
}

// span is where a scratch has a piece.
type span struct {
	at   int64
	size int
}

func diskTrouble(err error) error {
	if err == nil {
		return nil
	}
	return fault.Fail("free some space, or set TMPDIR to a folder that has it", "keep a temporary file: %w", err)
}

func (s *scratch) put(piece []byte) (span, error) {
	where := span{s.flushed + int64(len(s.tail)), len(piece)}
	if s.tail = append(s.tail, piece...); len(s.tail) < s.room {
		return where, nil
	}
	var err error
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "etlctl-diff-"); err == nil {
			err = os.Remove(s.file.Name())
		}
	}
	if err == nil {
		_, err = s.file.WriteAt(s.tail, s.flushed)
	}
	s.flushed, s.tail = s.flushed+int64(len(s.tail)), s.tail[:0]
	return where, diskTrouble(err)
}

// get returns a piece, which is valid until the next put, or the next get into the same buffer.
func (s *scratch) get(where span, buf *[]byte) ([]byte, error) {
	if where.at >= s.flushed {
		return s.tail[where.at-s.flushed:][:where.size], nil
	}
	*buf = slices.Grow((*buf)[:0], where.size)[:where.size]
	_, err := s.file.ReadAt(*buf, where.at)
	return *buf, diskTrouble(err)
}

// reset forgets the pieces, and frees the file.
func (s *scratch) reset() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is wanted
	}
	*s = scratch{room: s.room, tail: s.tail[:0]}
}

// lane is a sequence of records, of which all but the last block lie in a scratch.
type lane struct {
	open   []byte
	blocks []span
	count  int64
}

const blockSize = 16 << 10

// add appends the record that head and rest make together.
func (l *lane) add(s *scratch, head, rest []byte) error {
	l.open = append(append(binary.AppendUvarint(l.open, uint64(len(head)+len(rest))), head...), rest...)
	if l.count++; len(l.open) < blockSize {
		return nil
	}
	where, err := s.put(l.open)
	l.blocks, l.open = append(l.blocks, where), l.open[:0]
	return err
}

// each calls use with the records in order. A record is valid during the call.
func (l *lane) each(s *scratch, use func(record []byte) error) (err error) {
	var buf []byte
	for i := 0; i <= len(l.blocks) && err == nil; i++ {
		block := l.open
		if i < len(l.blocks) {
			block, err = s.get(l.blocks[i], &buf)
		}
		for len(block) > 0 && err == nil {
			size, n := binary.Uvarint(block)
			err, block = use(block[n:][:size]), block[n+int(size):]
		}
	}
	return err
}

// list is any number of records, in bounded memory. The zero list is empty.
type list struct {
	lane
	store scratch
}

func (l *list) push(head, rest []byte) error {
	l.store.room = 1 << 20
	return l.add(&l.store, head, rest)
}

func (l *list) walk(use func(record []byte) error) error { return l.each(&l.store, use) }

func (l *list) reset() {
	l.store.reset()
	l.lane = lane{}
}
