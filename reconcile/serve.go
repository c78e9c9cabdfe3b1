package reconcile

import (
	"bytes"
	"compress/flate"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"etlctl/internal/fault"
	"etlctl/internal/source"
)

// Host is the tables that a stream's source offers.
type Host interface {
	// List returns those that the wish asks for.
	List(ctx context.Context, w Wish) (Offer, error)
	// Open returns one of the last offer's.
	Open(ctx context.Context, name source.Name) (*Table, Contract, error)
}

// Wish is the tables that the other end wants, by name or wildcard. Without any it is all of them.
type Wish struct {
	Tables []string `json:"tables,omitempty"`
}

// trouble is an error as it is sent.
type trouble struct {
	Error  string `json:"error"`
	Remedy string `json:"remedy,omitempty"`
}

type server struct {
	*wire
	host    Host
	table   *Table
	set     *set
	within  scope
	symbols symbols
	seen    sightings
	reply   []byte
}

// Serve answers requests until its input ends. The trouble of a table goes to the other end; its own error is one of
// the stream.
func Serve(ctx context.Context, in io.Reader, out io.Writer, host Host) error {
	s := &server{wire: newWire(in, out), host: host}
	defer s.close()
	for {
		kind, request, err := s.receive()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			// The greeting that goes with this tells the other end our version.
			return errors.Join(err, s.refuse(err))
		}
		s.reply = s.reply[:0]
		switch err = s.answer(ctx, kind, &payload{rest: request}); {
		case err == nil:
			err = s.send(lastFrame, s.reply)
		case errors.Is(err, errBadStream) || ctx.Err() != nil:
			err = errors.Join(err, s.refuse(err))
		default:
			err = s.refuse(err)
		}
		if err != nil {
			return err
		}
	}
}

func (s *server) refuse(why error) error {
	text, err := json.Marshal(trouble{why.Error(), fault.RemedyOf(why)})
	return errors.Join(err, s.send(errorFrame, text))
}

func (s *server) close() {
	if s.table != nil {
		s.table.release()
	}
	s.seen.store.reset()
	s.table, s.set, s.within, s.symbols = nil, nil, scope{}, symbols{}
}

// spill sends the reply so far, if there is enough of it. Call it between items.
func (s *server) spill() (err error) {
	if len(s.reply) >= 256<<10 {
		err, s.reply = s.send(moreFrame, s.reply), s.reply[:0]
	}
	return err
}

func (s *server) answer(ctx context.Context, kind byte, p *payload) error {
	switch {
	case kind == listFrame:
		var w Wish
		if err := json.Unmarshal(p.rest, &w); err != nil {
			return errBadStream
		}
		offer, err := s.host.List(ctx, w)
		if err != nil {
			return err
		}
		s.reply, err = pack(offer)
		return err
	case kind == openFrame:
		return s.open(ctx, p)
	case kind == rootFrame && s.table != nil:
		return s.root(ctx)
	case s.set == nil:
	case kind == childrenFrame:
		return s.children(p)
	case kind == scopeFrame:
		s.within, s.symbols = p.scope(depth), symbols{size: int(narrowest) + 8, spread: ratelessSpread}
		return p.end()
	case kind == lookFrame:
		return s.look(ctx, p)
	case s.within.nodes == nil:
	case kind == symbolsFrame:
		return s.sendSymbols(ctx, p)
	case kind == entriesFrame:
		return s.set.elements(ctx, s.within, narrowest, func(_ id, element []byte) error {
			s.reply = append(s.reply, element...)
			return s.spill()
		})
	case kind == namesFrame:
		return s.names(ctx, p)
	}
	return errBadStream
}

// Offer is the tables that answer a Wish. Schema and Database are those of a source.Listing.
type Offer struct {
	// Partial says that the source keeps some tables back, so that one which is not offered may still be there.
	Partial  bool          `json:"partial,omitempty"`
	Schema   string        `json:"schema,omitempty"`
	Database string        `json:"database,omitempty"`
	Tables   []source.Name `json:"tables"`
}

// pack returns JSON, deflated.
func pack[T Offer | Contract](value T) ([]byte, error) {
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, flate.BestCompression) // the level is valid
	err := errors.Join(json.NewEncoder(packer).Encode(value), packer.Close())
	return packed.Bytes(), err
}

func (s *server) open(ctx context.Context, p *payload) error {
	s.close()
	name := source.Name{Schema: string(p.sized()), Table: string(p.sized())}
	if err := p.end(); err != nil {
		return err
	}
	table, contract, err := s.host.Open(ctx, name)
	if err == nil {
		s.table = table
		s.reply, err = pack(contract)
	}
	return err
}

func (s *server) root(ctx context.Context) (err error) {
	if s.set, err = nil, s.table.scan(ctx); err != nil {
		return err
	}
	set, err := newSet(ctx, &s.table.spool, s.table.Unique)
	if err != nil {
		return err
	}
	root := set.tree.root()
	s.set, s.reply = set, appendNumbers(append(s.reply, root.hash[:]...), root.rows, set.NullKeys, set.DuplicateKeys, int64(set.Integers))
	return nil
}

func (s *server) children(p *payload) error {
	parents := p.scope(depth - 1)
	for _, n := range parents.nodes {
		for _, child := range s.set.tree.children(parents.level, n) {
			s.reply = append(appendNumbers(s.reply, child.rows), child.hash[:childHash]...)
		}
	}
	return p.end()
}

func (s *server) sendSymbols(ctx context.Context, p *payload) error {
	first, end := p.number(mostSymbols), p.number(mostSymbols)
	if p.end() != nil || first > end {
		return errBadStream
	}
	for have := s.symbols.len(); have < end; have = s.symbols.len() {
		s.symbols.extend(segmentEnd(have))
		if err := s.set.encode(ctx, s.within, &s.symbols, plus, have); err != nil {
			s.within = scope{}
			return err
		}
	}
	s.reply = append(s.reply, s.symbols.span(first, end)...)
	return nil
}

func (s *server) names(ctx context.Context, p *payload) error {
	var wanted []uint64
	for p.more() {
		wanted = append(wanted, p.word())
	}
	if err := p.end(); err != nil {
		return err
	}
	slices.Sort(wanted)
	return s.set.elements(ctx, s.within, narrowest, func(i id, element []byte) error {
		if _, found := slices.BinarySearch(wanted, binary.BigEndian.Uint64(element)); found {
			s.reply = appendSized(s.reply, i)
		}
		return s.spill()
	})
}

// look answers nothing where the marks are as the other end believes, and it wants no rows.
func (s *server) look(ctx context.Context, p *payload) error {
	withRows, believed, b := p.number(1) == 1, p.word(), p.batch(s.table.Terms)
	err := p.end()
	if err == nil {
		err = s.table.look(ctx, b, &s.seen)
	}
	// A mark does not tell how often a key repeats.
	repeats := slices.ContainsFunc(s.seen.all, func(seen sighting) bool { return seen.rows > 1 })
	if err != nil || !withRows && !repeats && believed == vouch(b, func(i int) uint64 { return s.seen.all[i].mark }) {
		return err
	}
	for i := 0; i < len(b.suspects) && err == nil; i++ {
		var cells []byte
		seen := s.seen.all[i]
		if withRows && seen.rows > 0 {
			if cells, err = s.seen.store.get(seen.first, &s.seen.buf); err != nil {
				return err
			}
		}
		s.reply = appendSized(binary.BigEndian.AppendUint64(appendNumbers(s.reply, seen.rows), seen.mark), cells)
		err = s.spill()
	}
	return err
}
