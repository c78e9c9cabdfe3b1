package flat

import (
	"io"
	"slices"

	"etlctl/internal/fault"
)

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
