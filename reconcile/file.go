package reconcile

import (
	"bufio"
	"bytes"
	"compress/flate"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"etlctl/internal/fault"
	"etlctl/internal/row"
)

const (
	fileMagic   = "ETLCTLDG"
	fileVersion = 1
	// MostCapacity is the largest number of differences that a digest file can be made for.
	MostCapacity = 1_000_000
	// mostSymbolBytes makes a file for very many differences hold less of each key.
	mostSymbolBytes = 80 << 20
)

var errDamaged = errors.New("the digest is damaged")

type fileHeader struct {
	Magic   [8]byte
	Version uint16
	// Contract and Body are the lengths of what follows.
	Contract, Body uint32
	Capacity       uint32
	Width          uint16
	Summary        summary
	Root           [sha256.Size]byte
}

// Digest is a table's contract, tree and symbols, as a file holds them. As a Source it is used once.
type Digest struct {
	Contract Contract
	// Capacity is the differing rows that it is sure to name.
	Capacity int

	summary summary
	tree    *tree
	symbols symbols
}

// Digest reads the table.
func (t *Table) Digest(ctx context.Context, c Contract, capacity int) (*Digest, error) {
	defer t.release()
	if err := t.scan(ctx); err != nil {
		return nil, err
	}
	return newDigest(ctx, c, capacity, &t.spool, t.Unique)
}

// Digest reads the fingerprints, of a table that has a key, and notes in the contract how far they go.
func (p *Prints) Digest(ctx context.Context, c Contract, capacity int) (*Digest, error) {
	defer p.release()
	if err := p.scan(ctx); err != nil {
		return nil, err
	}
	c.Boundary = Boundary{State: p.record.ID, Epoch: p.record.Epoch, Sequence: p.record.Sequence}
	return newDigest(ctx, c, capacity, &p.spool, true)
}

func newDigest(ctx context.Context, c Contract, capacity int, entries *spool, unique bool) (*Digest, error) {
	s, err := newSet(ctx, entries, unique)
	if err != nil {
		return nil, err
	}
	w := narrowest
	if s.Integers == row.Null && s.longest > 0 {
		room := width(mostSymbolBytes/fixedSize(capacity) - 8 - symbolExtra)
		w = max(2*narrowest, min(widest, room, width(s.longest+8))&^7)
	}
	d := &Digest{Contract: c, Capacity: capacity, summary: s.summary, tree: s.tree, symbols: symbols{size: int(w) + 8, spread: fixedSpread}}
	d.symbols.extend(fixedSize(capacity))
	return d, s.encode(ctx, everything, &d.symbols, plus, 0)
}

// Rows is the number of rows that the digest stands for.
func (d *Digest) Rows() int64 { return d.tree.root().rows }

// Root is the hash at the top of the tree.
func (d *Digest) Root() [sha256.Size]byte { return d.tree.root().hash }

// WriteTo writes the file.
func (d *Digest) WriteTo(to io.Writer) (int64, error) {
	var body bytes.Buffer
	packer, _ := flate.NewWriter(&body, flate.BestSpeed) // the level is valid
	contract, err := json.Marshal(d.Contract)
	if err = errors.Join(err, binary.Write(packer, binary.BigEndian, d.tree.leaves[:])); err == nil {
		_, err = packer.Write(d.symbols.bytes)
	}
	err = errors.Join(err, packer.Close())
	head, headErr := binary.Append(nil, binary.BigEndian, fileHeader{Magic: [8]byte([]byte(fileMagic)), Version: fileVersion,
		Contract: uint32(len(contract)), Body: uint32(body.Len()), Capacity: uint32(d.Capacity), Width: uint16(d.symbols.size - 8),
		Summary: d.summary, Root: d.Root()})
	if err = errors.Join(err, headErr); err != nil {
		return 0, err
	}
	sum := sha256.New()
	n, err := io.Copy(io.MultiWriter(to, sum), io.MultiReader(bytes.NewReader(head), bytes.NewReader(contract), &body))
	if err != nil {
		return n, err
	}
	last, err := to.Write(sum.Sum(nil))
	return n + int64(last), err
}

// take reads n bytes, and claims memory only as they arrive.
func take(from io.Reader, n int) ([]byte, error) {
	got, err := io.ReadAll(io.LimitReader(from, int64(n)))
	if err == nil && len(got) < n {
		err = io.ErrUnexpectedEOF
	}
	return got, err
}

// ReadDigest reads a file to its end, and fails unless every byte is as it was written.
func ReadDigest(from io.Reader) (*Digest, error) {
	d, err := readDigest(bufio.NewReader(from))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("%w: it is cut short", errDamaged)
	}
	if errors.Is(err, errDamaged) {
		return nil, fault.New(fault.Failed, err, "copy it again, or make a new one with etlctl digest")
	}
	return d, err
}

func readDigest(raw *bufio.Reader) (*Digest, error) {
	if start, _ := raw.Peek(len(fileMagic)); string(start) != fileMagic { // a short file has too few bytes
		return nil, fault.Fail("give the file that etlctl digest --output wrote", "this is not a digest file")
	}
	var h fileHeader
	sum := sha256.New()
	from := io.TeeReader(raw, sum)
	if err := binary.Read(from, binary.BigEndian, &h); err != nil {
		return nil, err
	}
	if h.Version != fileVersion {
		return nil, Mismatch("formatVersion", "use the same release of etlctl on both hosts", "the file has %d, and this etlctl %d", h.Version, fileVersion)
	}
	size := fixedSize(int(min(h.Capacity, MostCapacity))) * (int(h.Width) + 8 + symbolExtra)
	if h.Contract > mostContractBytes || h.Body > mostSymbolBytes+1<<20 || h.Capacity > MostCapacity || size > mostSymbolBytes ||
		width(h.Width) < narrowest || width(h.Width) > widest || h.Width%8 != 0 {
		return nil, fmt.Errorf("%w: its header is impossible", errDamaged)
	}
	content, err := take(from, int(h.Contract)+int(h.Body))
	if err != nil {
		return nil, err
	}
	trailer, err := io.ReadAll(io.LimitReader(raw, sha256.Size+1))
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(trailer, sum.Sum(nil)) {
		return nil, fmt.Errorf("%w: its checksum does not match", errDamaged)
	}
	d := &Digest{Capacity: int(h.Capacity), summary: h.Summary, tree: &tree{}, symbols: symbols{size: int(h.Width) + 8, spread: fixedSpread}}
	if d.Contract, err = parseContract(content[:h.Contract]); err != nil {
		return nil, err
	}
	body := flate.NewReader(bytes.NewReader(content[h.Contract:]))
	if err = binary.Read(body, binary.BigEndian, d.tree.leaves[:]); err == nil {
		d.symbols.bytes, err = take(body, size)
	}
	if d.tree.grow(); err != nil || d.Root() != h.Root {
		return nil, fmt.Errorf("%w: its tree does not lead to its root", errDamaged)
	}
	return d, nil
}

func (d *Digest) scan(context.Context) error { return nil }

func (d *Digest) narrow(ctx context.Context, c *Comparison) error {
	target, err := c.setOfTarget(ctx, d.Rows(), d.summary)
	if err != nil || target.tree.root() == d.tree.root() {
		return err
	}
	if err := target.encode(ctx, everything, &d.symbols, minus, 0); err != nil {
		return err
	}
	found := decoder{symbols: d.symbols}
	if !found.peel(0, found.len()) {
		r := &c.report
		r.OverCapacity, r.Buckets = true, d.tree.differing(target.tree, 0, 0)
		for _, b := range r.Buckets {
			r.atLeast(d.tree.leaves[b], target.tree.leaves[b])
		}
		return nil
	}
	p := &pairing{c: c, target: target, source: d.summary, within: everything, width: width(found.size - 8)}
	defer p.release()
	if err := found.each(p.add); err != nil {
		return err
	}
	return p.finish(ctx)
}

// look has nothing new to tell.
func (d *Digest) look(_ context.Context, b *batch, into *sightings) error {
	into.asScanned(b)
	return nil
}

func (d *Digest) costly() bool { return false }

func (d *Digest) release() {}
