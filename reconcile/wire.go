package reconcile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/zeebo/xxh3"

	"etlctl/internal/digest"
	"etlctl/internal/row"
)

// greeting is the first thing that each end of a stream writes. Its last byte is the version.
const greeting = "ETLCTLDS\x01"

// The kinds of frame. A reply is any number of moreFrame, and then lastFrame or errorFrame.
const (
	listFrame     = 'L'
	openFrame     = 'O'
	rootFrame     = 'R'
	childrenFrame = 'C'
	scopeFrame    = 'S'
	symbolsFrame  = 'Y'
	entriesFrame  = 'E'
	namesFrame    = 'N'
	lookFrame     = 'K'

	moreFrame  = 'm'
	lastFrame  = 'z'
	errorFrame = 'x'
)

const (
	// mostFrameBytes is also the size of the largest row that can be fetched.
	mostFrameBytes = 64 << 20
	// childHash is the bytes of its hash that a node below the root is known by.
	childHash = 8
)

var (
	errBadStream = errors.New("the stream is damaged")
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
)

// wire is one end of a stream. A frame is its kind, the length and bytes of its payload, and a checksum of all the
// frames so far in that direction, so that none can be lost or repeated unnoticed.
type wire struct {
	in             *bufio.Reader
	out            *bufio.Writer
	inSum, outSum  uint32
	sent, received int64
}

func newWire(in io.Reader, out io.Writer) *wire {
	return &wire{in: bufio.NewReaderSize(in, 64<<10), out: bufio.NewWriterSize(out, 64<<10)}
}

func frameHead(kind byte, size int) []byte { return binary.AppendUvarint([]byte{kind}, uint64(size)) }

func chain(sum uint32, head, payload []byte) uint32 {
	return crc32.Update(crc32.Update(sum, castagnoli, head), castagnoli, payload)
}

func (w *wire) send(kind byte, payload []byte) error {
	if len(payload) > mostFrameBytes {
		return fmt.Errorf("a row of more than %d MB cannot be sent", mostFrameBytes>>20)
	}
	head := frameHead(kind, len(payload))
	w.outSum = chain(w.outSum, head, payload)
	if w.sent == 0 {
		head = append([]byte(greeting), head...)
	}
	for _, part := range [][]byte{head, payload, binary.BigEndian.AppendUint32(nil, w.outSum)} {
		n, _ := w.out.Write(part) // Flush tells
		w.sent += int64(n)
	}
	return w.out.Flush()
}

// receive returns io.EOF only between frames.
func (w *wire) receive() (kind byte, payload []byte, err error) {
	if _, err := w.in.Peek(1); err != nil {
		return 0, nil, err
	}
	if w.received == 0 {
		if err := w.expectGreeting(); err != nil {
			return 0, nil, err
		}
	}
	kind, err = w.in.ReadByte()
	size, sizeErr := binary.ReadUvarint(w.in)
	if err != nil || sizeErr != nil || size > mostFrameBytes {
		return 0, nil, errBadStream
	}
	if payload, err = take(w.in, int(size)+4); err != nil {
		return 0, nil, fmt.Errorf("%w: it is cut short", errBadStream)
	}
	head := frameHead(kind, int(size))
	w.received += int64(len(head) + len(payload))
	if w.inSum = chain(w.inSum, head, payload[:size]); w.inSum != binary.BigEndian.Uint32(payload[size:]) {
		return 0, nil, fmt.Errorf("%w: a checksum does not match", errBadStream)
	}
	return kind, payload[:size], nil
}

// expectGreeting gives up at the first wrong byte, since another program may never write a second.
func (w *wire) expectGreeting() error {
	for i := range len(greeting) {
		switch got, err := w.in.ReadByte(); {
		case err == nil && got == greeting[i]:
			w.received++
		case err == nil && i == len(greeting)-1:
			return Mismatch("formatVersion", "use the same release of etlctl on both hosts", "the other end has %d, and this etlctl %d", got, greeting[i])
		default:
			return fmt.Errorf("%w: it does not start as etlctl's does", errBadStream)
		}
	}
	return nil
}

// payload reads a frame's fields. After a fault they are all zero, and end tells.
type payload struct {
	rest []byte
	bad  bool
}

// number reads a varint of at most most.
func (p *payload) number(most int) int {
	n, size := binary.Uvarint(p.rest)
	if p.bad = p.bad || size <= 0 || n > uint64(most); p.bad {
		return 0
	}
	p.rest = p.rest[size:]
	return int(n)
}

func (p *payload) bytes(n int) []byte {
	if p.bad = p.bad || n > len(p.rest); p.bad {
		return make([]byte, min(n, 64))
	}
	field := p.rest[:n:n]
	p.rest = p.rest[n:]
	return field
}

func (p *payload) word() uint64 { return binary.BigEndian.Uint64(p.bytes(8)) }

func (p *payload) sized() []byte { return p.bytes(p.number(len(p.rest))) }

func (p *payload) more() bool { return len(p.rest) > 0 && !p.bad }

func (p *payload) end() error {
	if p.bad || len(p.rest) > 0 {
		return fmt.Errorf("%w: a frame is malformed", errBadStream)
	}
	return nil
}

func appendNumbers[N int | int64](dst []byte, numbers ...N) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

func appendSized(dst, field []byte) []byte { return append(appendNumbers(dst, len(field)), field...) }

func (s scope) bytes() []byte { return appendNumbers(appendNumbers(nil, s.level), s.nodes...) }

func (p *payload) scope(deepest int) scope {
	s := scope{level: p.number(deepest)}
	for p.more() && len(s.nodes) < 1<<(fanoutBits*s.level) {
		s.nodes = append(s.nodes, p.number(1<<(fanoutBits*s.level)-1))
	}
	return s
}

// appendIDs writes each id as the length that it shares with the one before, and the rest.
func appendIDs(dst []byte, b *batch) []byte {
	var last id
	for _, s := range b.suspects {
		shared := digest.SharedPrefix(row.Key(last), row.Key(s.id))
		dst, last = appendSized(appendNumbers(dst, shared), s.id[shared:]), s.id
	}
	return dst
}

func (p *payload) batch(t Terms) *batch {
	b := &batch{}
	for last := (id{}); p.more(); b.add(suspect{id: last}) {
		last = append(bytes.Clone(last[:p.number(len(last))]), p.sized()...)
		p.bad = p.bad || !t.valid(last) || len(b.suspects) == costlyBatch || b.bytes >= batchBytes
	}
	return b
}

// vouch stands for a side's marks of a batch, in order.
func vouch(b *batch, mark func(i int) uint64) uint64 {
	var marks []byte
	for i := range b.suspects {
		marks = binary.BigEndian.AppendUint64(marks, mark(i))
	}
	return xxh3.Hash(marks)
}
