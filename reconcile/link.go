package reconcile

import (
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"etlctl/internal/fault"
	"etlctl/internal/source"
)

// Link is the asking end of a stream. It serves one table at a time, and is not safe for concurrent use. To interrupt
// it, close what it reads.
type Link struct {
	wire *wire
	// broken is the error after which nothing more that is read can be trusted.
	broken error
}

// NewLink returns the link to a Serve.
func NewLink(in io.Reader, out io.Writer) *Link { return &Link{wire: newWire(in, out)} }

// Bytes is what has been sent and received so far.
func (l *Link) Bytes() int64 { return l.wire.sent + l.wire.received }

func (l *Link) fail(err error) error {
	const remedy = "check that it runs etlctl digest --serve --source URL, and that nothing else there writes to standard output"
	if errors.Is(err, io.EOF) {
		err = errors.New("it ended without an answer")
	}
	l.broken = fault.New(fault.Failed, fmt.Errorf("the source command: %w", err), cmp.Or(fault.RemedyOf(err), remedy))
	return l.broken
}

// ask sends a request, runs meanwhile, which may be nil, and then calls use with each part of the reply.
func (l *Link) ask(kind byte, request []byte, meanwhile func() error, use func(*payload) error) error {
	if l.broken != nil {
		return l.broken
	}
	// What the other end wrote before it went says more than a broken pipe does.
	sendErr := l.wire.send(kind, request)
	if meanwhile != nil {
		if err := meanwhile(); err != nil {
			l.broken = err
			return err
		}
	}
	for {
		kind, reply, err := l.wire.receive()
		var t trouble
		switch p := (&payload{rest: reply}); {
		case err != nil:
		case kind == errorFrame && json.Unmarshal(reply, &t) == nil:
			return fault.Fail(t.Remedy, "on the source's host: %s", t.Error)
		case kind != moreFrame && kind != lastFrame:
			err = errBadStream
		default:
			err = cmp.Or(sendErr, use(p), p.end())
		}
		if err != nil {
			return l.fail(err)
		} else if kind == lastFrame {
			return nil
		}
	}
}

// askOne is ask for a reply of one part.
func (l *Link) askOne(kind byte, request []byte, meanwhile func() error, use func(*payload) error) error {
	parts := 0
	return l.ask(kind, request, meanwhile, func(p *payload) error {
		if parts++; parts > 1 {
			return errBadStream
		}
		return use(p)
	})
}

// askPacked returns a reply that pack made, as JSON.
func (l *Link) askPacked(kind byte, request []byte, most int64) (text []byte, err error) {
	err = l.askOne(kind, request, nil, func(p *payload) (err error) {
		if text, err = io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(p.bytes(len(p.rest)))), most)); err != nil {
			return errBadStream
		}
		return nil
	})
	return text, err
}

// List returns the source's tables that the wish asks for.
func (l *Link) List(w Wish) (o Offer, err error) {
	request, err := json.Marshal(w)
	if err != nil {
		return o, err
	}
	text, err := l.askPacked(listFrame, request, 8<<20)
	if err == nil && json.Unmarshal(text, &o) != nil {
		err = l.fail(errBadStream)
	}
	return o, err
}

// Open returns a table of the offer, which takes the place of the one that was opened before.
func (l *Link) Open(name source.Name) (*Remote, error) {
	text, err := l.askPacked(openFrame, appendSized(appendSized(nil, []byte(name.Schema)), []byte(name.Table)), mostContractBytes)
	if err != nil {
		return nil, err
	}
	contract, err := parseContract(text)
	return &Remote{Contract: contract, link: l}, err
}
