package reconcile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"math"

	"etlctl/internal/row"
)

// Remote is a table on the other end of a Link.
type Remote struct {
	Contract Contract
	// Fetch brings the differing rows over. Without it they are only named.
	Fetch bool

	link    *Link
	root    node
	summary summary
}

// Count reads the table, and returns its number of rows.
func (r *Remote) Count(ctx context.Context) (int64, error) {
	err := r.scan(ctx)
	return r.root.rows, err
}

const mostRows = math.MaxInt64 >> 16

func (r *Remote) scan(context.Context) error {
	return r.link.askOne(rootFrame, nil, nil, func(p *payload) error {
		copy(r.root.hash[:], p.bytes(len(r.root.hash)))
		r.root.rows = int64(p.number(mostRows))
		r.summary = summary{NullKeys: int64(p.number(mostRows)), DuplicateKeys: int64(p.number(mostRows)), Integers: row.Kind(p.number(int(row.Uint)))}
		return nil
	})
}

// frontier is the nodes that are known to differ.
type frontier struct {
	scope
	// rows are the source's under them, and at least fewest elements differ.
	rows, fewest int64
}

func (r *Remote) narrow(ctx context.Context, c *Comparison) error {
	target, err := c.setOfTarget(ctx, r.root.rows, r.summary)
	if err != nil || target.tree.root() == r.root {
		return err
	}
	f, err := r.descend(target.tree)
	if err == nil {
		err = r.link.askOne(scopeFrame, f.bytes(), nil, func(*payload) error { return nil })
	}
	if err != nil {
		return err
	}
	p := &pairing{c: c, target: target, source: r.summary, within: f.scope, width: narrowest, ask: r.names}
	defer p.release()
	decoded, err := r.decode(ctx, f, p)
	if err == nil && !decoded {
		err = r.entries(ctx, p)
	}
	if err != nil {
		return err
	}
	return p.finish(ctx)
}

// descend goes down the tree while that pays. The tree saves no symbols, but it spares both hosts the work on equal
// subtrees: so it gets a small, fixed allowance, and is left alone where a list of the entries costs no more.
func (r *Remote) descend(own *tree) (frontier, error) {
	const nodeBytes = fanout * (childHash + 3)
	gap := r.root.rows - own.root().rows
	f := frontier{everything, r.root.rows, max(gap, -gap)}
	for allowance := 4 * nodeBytes; f.level < depth && f.fewest < fanout; {
		cost := len(f.nodes) * nodeBytes
		if allowance -= cost; allowance < 0 || f.rows*elementBytes <= 2*int64(cost) {
			break
		}
		next := frontier{scope: scope{level: f.level + 1}}
		err := r.link.askOne(childrenFrame, f.bytes(), nil, func(p *payload) error {
			for _, parent := range f.nodes {
				for i, mine := range own.children(f.level, parent) {
					if rows, hash := int64(p.number(mostRows)), p.bytes(childHash); !bytes.Equal(hash, mine.hash[:childHash]) {
						next.nodes, next.rows = append(next.nodes, parent*fanout+i), next.rows+rows
						next.fewest += max(rows-mine.rows, mine.rows-rows)
					}
				}
			}
			if next.nodes == nil {
				return errInconsistent
			}
			return nil
		})
		if err != nil {
			return f, err
		}
		f = next
	}
	return f, nil
}

const (
	elementBytes = int64(narrowest) + 8
	symbolBytes  = elementBytes + symbolExtra
)

// decode asks for symbols, a few more each time, until they decode. It gives up where a list would have been smaller.
func (r *Remote) decode(ctx context.Context, f frontier, p *pairing) (bool, error) {
	d := &decoder{symbols: symbols{size: int(elementBytes), spread: ratelessSpread}}
	most := int(min(mostSymbols, f.rows*elementBytes/symbolBytes))
	first, end := 0, int(max(f.fewest, int64(len(f.nodes)))*4/3)+2
	for ; first < end && end <= most; first, end = end, min(most, end+max(3, end/12)) {
		compute := func() (err error) {
			for have := d.len(); have < end && err == nil; have = d.len() {
				d.extend(segmentEnd(have))
				err = cmp.Or(p.target.encode(ctx, f.scope, &d.symbols, minus, have), d.each(func(element []byte, sign byte) error {
					d.add(element, -sign, have)
					return nil
				}))
			}
			return err
		}
		err := r.link.askOne(symbolsFrame, appendNumbers(nil, first, end), compute, func(reply *payload) error {
			if got := reply.bytes((end - first) * int(symbolBytes)); !reply.bad {
				d.merge(first, got)
			}
			return nil
		})
		if err != nil {
			return false, err
		}
		if d.peel(first, end) {
			return true, d.each(p.add)
		}
	}
	return false, nil
}

// entries pairs all the elements of both sides within the scope.
func (r *Remote) entries(ctx context.Context, p *pairing) error {
	own := func() error {
		return p.target.elements(ctx, p.within, narrowest, func(_ id, element []byte) error { return p.add(element, minus) })
	}
	return r.link.ask(entriesFrame, nil, own, func(reply *payload) (err error) {
		for reply.more() && err == nil {
			err = p.add(reply.bytes(int(elementBytes)), plus)
		}
		return err
	})
}

func (r *Remote) names(_ context.Context, fields []byte, use func(id) error) error {
	return r.link.ask(namesFrame, fields, nil, func(p *payload) (err error) {
		for p.more() && err == nil {
			if i := p.sized(); len(i) > 0 {
				err = use(i)
			}
		}
		return err
	})
}

func (r *Remote) look(_ context.Context, b *batch, into *sightings) error {
	request := []byte{0}
	if r.Fetch {
		request[0] = 1
	}
	request = binary.BigEndian.AppendUint64(request, vouch(b, func(i int) uint64 { return b.suspects[i].marks[inSource] }))
	into.asScanned(b)
	terms, told := r.Contract.Terms(), 0
	n, one := terms.namer(), row.NewChunk(len(terms.Columns))
	err := r.link.ask(lookFrame, appendIDs(request, b), nil, func(p *payload) (err error) {
		for ; p.more() && told < len(b.suspects) && err == nil; told++ {
			seen := sighting{rows: int64(p.number(mostRows)), mark: p.word()}
			if cells := p.sized(); len(cells) > 0 || r.Fetch && seen.rows > 0 {
				if !n.genuine(cells, one, b.suspects[told].id, seen) {
					return errBadCells
				}
				seen.first, err = into.store.put(cells)
			}
			into.all[told] = seen
		}
		return err
	})
	if err == nil && told < len(b.suspects) && (told > 0 || r.Fetch) {
		return r.link.fail(errBadStream)
	}
	return err
}

// genuine reports whether cells are a well-formed row that has this id, and that the sighting may stand for.
func (n *namer) genuine(cells []byte, one *row.Chunk, of id, seen sighting) bool {
	values, err := parseCells(nil, cells)
	one.Reset()
	for _, v := range values {
		if v.Kind == row.UUID && len(v.Bytes) != 16 || v.Kind == row.Decimal && row.Parse(row.Decimal, v.Bytes).Kind != row.Decimal {
			return false
		}
		one.Add(v)
	}
	if err != nil || len(values) != one.Width() {
		return false
	}
	key, _ := n.keyOf(one, 0)
	f := n.hasher.Fingerprint(one, 0)
	if of.byContent() {
		key = n.contentID(key, f)
	}
	return bytes.Equal(key, of) && (seen.rows > 1 || seen.rows == 1 && seen.mark == of.mark(f))
}

func (r *Remote) costly() bool { return true }

func (r *Remote) release() {}
