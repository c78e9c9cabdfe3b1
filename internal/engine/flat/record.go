// Package flat makes tables of records that have no catalog: it finds their types, filters them, and reads, counts and
// looks them up by passing over them. The engines for files and APIs are built on it.
package flat

import (
	"context"
	"errors"
	"io"
	"slices"

	"etlctl/internal/fault"
	"etlctl/internal/row"
)

// Limits on input.
const (
	MaxRecordBytes = 16 << 20
	MaxDepth       = 100
	MaxColumns     = 2000
)

// Untyped is the kind of a field whose format does not say what it is, as in CSV. A Text field is known to be a string.
const Untyped = row.Opaque

// Header is what the records of one file or page share.
type Header struct {
	// Names may grow from one record to the next.
	Names []string
	// Types are those that the format declares, or nil.
	Types []row.Type
	// Open says that a record may leave fields out, or bring new ones.
	Open bool
	// Regional says that the format is that of places where the comma is the decimal mark.
	Regional bool
}

// Record is one row of input. It is decoded only if its fields are asked for.
type Record interface {
	// Fields returns a value for each of the header's names. They are valid until the next record.
	Fields() (*Header, []row.Value, error)
	// Place is where a person finds the record, such as "orders.csv line 7".
	Place() string
}

// Scan calls visit with every record, in the same order each time. It returns visit's error as it is.
type Scan func(ctx context.Context, visit func(Record) error) error

// ErrEnough is for a visitor to end a scan with.
var ErrEnough = errors.New("enough records")

// Until runs a scan, for which ErrEnough is no error.
func (s Scan) Until(ctx context.Context, visit func(Record) error) error {
	if err := s(ctx, visit); !errors.Is(err, ErrEnough) {
		return err
	}
	return nil
}

// Window is the unread part of a stream, which grows to hold the longest record.
type Window struct {
	From io.Reader
	Rest []byte
	// Ended says that Rest is all there is.
	Ended bool
	buf   []byte
}

// More extends Rest, or sets Ended. place is asked only for the error of a record that is too long.
func (w *Window) More(place func() string) error {
	if len(w.Rest) >= MaxRecordBytes {
		return fault.Fail("look for a quote or bracket that is never closed", "%s: the record is longer than the limit of %d MiB", place(), MaxRecordBytes>>20)
	}
	w.buf = append(w.buf[:0], w.Rest...)
	w.buf = slices.Grow(w.buf, min(max(128<<10, len(w.buf)), MaxRecordBytes-len(w.buf)))
	for room := min(cap(w.buf), MaxRecordBytes); len(w.buf) < room && !w.Ended; {
		n, err := w.From.Read(w.buf[len(w.buf):room])
		if w.buf, w.Ended = w.buf[:len(w.buf)+n], err == io.EOF; err != nil && !w.Ended {
			return err
		}
	}
	w.Rest = w.buf
	return nil
}
