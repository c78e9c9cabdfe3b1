package digest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"etlctl/internal/row"
)

// Sorter puts any number of entries in key order, in bounded memory. It is filled, then read with Next, and can
// be used again after Reset. It is not safe for concurrent use.
type Sorter struct {
	// Dir takes a nameless file when the entries outgrow Limit bytes; "" and 0 mean the system's folder and 16 MB.
	Dir   string
	Limit int

	mem   Entries
	count int64
	file  *os.File
	ends  []int64 // of the sorted runs in file
	// shuffled says that some entries had to be moved.
	shuffled bool

	reading bool
	order   []int
	runs    []*run // in order of their current entries
	key     row.Key
	print   row.Fingerprint
	err     error
}

// Len is the number of entries that were added.
func (s *Sorter) Len() int64 { return s.count }

// Size is the memory in use, in bytes.
func (s *Sorter) Size() int { return s.mem.Size() }

// Shed moves the entries so far to disk, and gives their memory back.
func (s *Sorter) Shed() (err error) {
	if s.mem.Len() > 0 {
		err = s.spill()
	}
	s.mem = Entries{}
	return err
}

// Add adds a copy of one entry.
func (s *Sorter) Add(key row.Key, f row.Fingerprint) error {
	s.mem.Add(key, f)
	return s.added(1)
}

// AddRows adds the entry of every row of a chunk.
func (s *Sorter) AddRows(h *row.Hasher, rows *row.Chunk, key []int) error {
	s.mem.AddRows(h, rows, key)
	return s.added(rows.Len())
}

func (s *Sorter) added(n int) error {
	s.count += int64(n)
	if s.Limit == 0 {
		s.Limit = 16 << 20
	}
	if s.mem.Size() < s.Limit {
		return nil
	}
	return s.spill()
}

// Shuffled reports, once reading has begun, whether entries that were added close together were out of order.
func (s *Sorter) Shuffled() bool { return s.shuffled }

func (s *Sorter) sorted() []int {
	order := s.mem.Order()
	s.shuffled = s.shuffled || !slices.IsSorted(order)
	return order
}

func (s *Sorter) spill() (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("sort keys on disk: %w", err)
		}
	}()
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.Dir, "etlctl-sort-"); err != nil {
			return err
		}
		if err = os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	w := bufio.NewWriterSize(s.file, 256<<10)
	order := s.sorted()
	for n, i := range order {
		if s.shuffled && n%warmStep == 0 {
			s.mem.warm(order[n:])
		}
		key := s.mem.Key(i)
		record := append(binary.AppendUvarint(w.AvailableBuffer(), uint64(len(key))), key...)
		if _, err = w.Write(append(record, s.mem.prints[i][:]...)); err != nil {
			return err
		}
	}
	if err = w.Flush(); err != nil {
		return err
	}
	end, err := s.file.Seek(0, io.SeekCurrent)
	s.ends = append(s.ends, end)
	s.mem.Reset()
	return err
}

// Next moves to the next entry in key order. It returns false at the end, and after an error, which Err then has.
func (s *Sorter) Next() bool {
	if !s.reading {
		s.start()
	} else if len(s.runs) > 0 {
		s.advance()
	}
	switch {
	case s.err != nil:
		return false
	case len(s.runs) > 0:
		s.key, s.print = s.runs[0].entry()
	case len(s.order) > 0:
		if s.shuffled && len(s.order)%warmStep == 0 {
			s.mem.warm(s.order)
		}
		s.key, s.print, s.order = s.mem.Key(s.order[0]), s.mem.prints[s.order[0]], s.order[1:]
	default:
		return false
	}
	return true
}

// Key is the current entry's, and valid until the next call of Next.
func (s *Sorter) Key() row.Key { return s.key }

// Fingerprint is the current entry's.
func (s *Sorter) Fingerprint() row.Fingerprint { return s.print }

// Err is what ended Next early, or nil.
func (s *Sorter) Err() error { return s.err }

// Rewind makes Next start again from the first entry.
func (s *Sorter) Rewind() { s.reading, s.order, s.runs = false, nil, nil }

// Reset empties the sorter and frees its file. Call it when done.
func (s *Sorter) Reset() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is wanted
	}
	s.mem.Reset()
	*s = Sorter{Dir: s.Dir, Limit: s.Limit, mem: s.mem}
}

func (s *Sorter) start() {
	s.reading = true
	if s.file == nil {
		s.order = s.sorted()
		return
	}
	if s.mem.Len() > 0 {
		s.err = s.spill()
	}
	start := int64(0)
	for _, end := range s.ends {
		r := &run{from: bufio.NewReaderSize(io.NewSectionReader(s.file, start, end-start), 32<<10)}
		s.runs, start = slices.Insert(s.runs, 0, r), end
		s.advance()
	}
}

// advance reads the next entry of the first run, and moves that run to its place among the others.
func (s *Sorter) advance() {
	first, rest := s.runs[0], s.runs[1:]
	if err := first.next(); err != nil {
		if s.runs = rest; !errors.Is(err, io.EOF) {
			s.err = fmt.Errorf("read sorted keys: %w", err)
		}
		return
	}
	if len(rest) > 0 && first.compare(rest[0]) > 0 {
		at, _ := slices.BinarySearchFunc(rest, first, (*run).compare)
		copy(s.runs, rest[:at])
		s.runs[at] = first
	}
}

type run struct {
	from   *bufio.Reader
	record []byte
}

func (r *run) next() error {
	n, err := binary.ReadUvarint(r.from)
	if err != nil {
		return err
	}
	r.record = slices.Grow(r.record[:0], int(n)+16)[:n+16]
	if _, err = io.ReadFull(r.from, r.record); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (r *run) entry() (row.Key, row.Fingerprint) {
	n := len(r.record) - 16
	return r.record[:n], row.Fingerprint(r.record[n:])
}

func (r *run) compare(o *run) int {
	return bytes.Compare(r.record[:len(r.record)-16], o.record[:len(o.record)-16])
}

// Differences calls found for each key that only one of two sorters has, or that they have with different
// fingerprints; an absent one is zero. Each has a key at most once.
func Differences(a, b *Sorter, found func(key row.Key, inA, inB row.Fingerprint) error) error {
	moreA, moreB := a.Next(), b.Next()
	for (moreA || moreB) && a.err == nil && b.err == nil {
		var key row.Key
		var inA, inB row.Fingerprint
		order := bytes.Compare(a.key, b.key)
		takeA, takeB := moreA && (!moreB || order <= 0), moreB && (!moreA || order >= 0)
		if takeA {
			key, inA = a.key, a.print
		}
		if takeB {
			key, inB = b.key, b.print
		}
		if inA != inB {
			if err := found(key, inA, inB); err != nil {
				return err
			}
		}
		if takeA {
			moreA = a.Next()
		}
		if takeB {
			moreB = b.Next()
		}
	}
	if a.err != nil {
		return a.err
	}
	return b.err
}
