package reconcile

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
	"time"
)

// suspect is an id whose rows differed when they were last seen.
type suspect struct {
	id id
	// marks are each side's, as the scan saw them.
	marks [2]uint64
	// claims have held at every look, for the time from since after the scan. There are none before the first look.
	claims claims
	since  time.Duration
}

// suspects is a list of them.
type suspects struct {
	list
	head []byte
}

func (l *suspects) add(s suspect) error {
	l.head = l.head[:0]
	for _, word := range [...]uint64{s.marks[0], s.marks[1], uint64(s.since), uint64(len(s.claims))} {
		l.head = binary.LittleEndian.AppendUint64(l.head, word)
	}
	for _, claim := range s.claims {
		l.head = binary.LittleEndian.AppendUint64(l.head, claim)
	}
	return l.push(l.head, s.id)
}

// batches calls use with the suspects in order, at most size at a time. A batch is valid until the next call returns.
func (l *suspects) batches(size int, use func(*batch) error) error {
	b, before := &batch{}, &batch{}
	flush := func() error {
		if len(b.suspects) == 0 {
			return nil
		}
		err := use(b)
		b, before = before, b
		b.reset()
		return err
	}
	err := l.walk(func(record []byte) error {
		word := func() (w uint64) {
			w, record = binary.LittleEndian.Uint64(record), record[8:]
			return w
		}
		s := suspect{marks: [2]uint64{word(), word()}, since: time.Duration(word())}
		for range word() {
			s.claims = append(s.claims, word())
		}
		b.ids = append(b.ids, record...)
		s.id = slices.Clip(b.ids[len(b.ids)-len(record):])
		if b.add(s); len(b.suspects) < size && b.bytes < batchBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// batch is the suspects that are read again together.
type batch struct {
	suspects []suspect
	bytes    int
	// ids is memory for the suspects' ids.
	ids []byte
	// at has their positions, once some row has come out of order.
	at      map[string]int32
	indexed sync.Once
	// byContent says that some of the ids are.
	byContent bool
}

const batchBytes = 8 << 20

func (b *batch) add(s suspect) {
	b.suspects, b.bytes = append(b.suspects, s), b.bytes+len(s.id)+8*len(s.claims)
	b.byContent = b.byContent || s.id.byContent()
}

// find returns the position of an id, which is likely to be at guess or soon after. It is safe for concurrent use.
func (b *batch) find(i id, guess int) (at int, found bool) {
	for at = guess; at < min(guess+4, len(b.suspects)); at++ {
		if bytes.Equal(b.suspects[at].id, i) {
			return at, true
		}
	}
	b.indexed.Do(func() {
		if b.at == nil {
			b.at = make(map[string]int32, len(b.suspects))
		}
		for at, s := range b.suspects {
			b.at[string(s.id)] = int32(at)
		}
	})
	position, found := b.at[string(i)]
	return int(position), found
}

func (b *batch) reset() {
	clear(b.at)
	*b = batch{suspects: b.suspects[:0], ids: b.ids[:0], at: b.at}
}

// sighting is what one side now has under an id.
type sighting struct {
	rows int64
	mark uint64
	// first is the first of the rows, where the side shows them.
	first span
	// queued says that a change of the row is known to be on its way to the target.
	queued bool
}

// sightings are one side's, in the order of a batch.
type sightings struct {
	all   []sighting
	store scratch
	buf   []byte
}

func (s *sightings) begin(b *batch) {
	s.store.room = 6 << 20
	s.store.reset()
	s.all = append(s.all[:0], make([]sighting, len(b.suspects))...)
}

// sightingOf is what a mark alone says.
func sightingOf(i id, mark uint64) sighting {
	if i.byContent() {
		return sighting{rows: int64(min(mark, 1<<40)), mark: mark}
	}
	return sighting{rows: int64(min(mark, 1)), mark: mark}
}

// asScanned begins with what the scan saw of the source.
func (s *sightings) asScanned(b *batch) {
	s.begin(b)
	for i, suspect := range b.suspects {
		s.all[i] = sightingOf(suspect.id, suspect.marks[inSource])
	}
}
