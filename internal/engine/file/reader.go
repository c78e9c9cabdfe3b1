package file

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"sync"
	"sync/atomic"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"etlctl/internal/engine/flat"
	"etlctl/internal/fault"
	"etlctl/internal/source"
)

// reader reads the records of one input.
type reader struct {
	*input
	e *Engine
	b source.Binding

	mu     sync.Mutex
	syntax string
	// header is known once syntax is, and dialect too for CSV. parquet is the input without its compression.
	header  *flat.Header
	dialect dialect
	parquet *input
	// sealed says that the last whole scan came to an end that a file which is cut short cannot have.
	sealed atomic.Bool
}

// text gives use the input as UTF-8.
func (r *reader) text(ctx context.Context, use func(w *flat.Window, packed bool) error) error {
	var decoder transform.Transformer = transform.Nop
	if name := r.b.Format.Encoding; name != "" {
		encoding, err := htmlindex.Get(name)
		if err != nil {
			return fault.Fail("use a name such as windows-1252, iso-8859-15, utf-16le, shift_jis or gbk", "--encoding: %q is not known", name)
		}
		if encoding != unicode.UTF8 {
			decoder = encoding.NewDecoder()
		}
	}
	return r.unpacked(ctx, func(from io.Reader, packed bool) error {
		if from = transform.NewReader(from, unicode.BOMOverride(decoder)); decoder != transform.Nop {
			from = &decoded{name: r.name, from: from}
		}
		return use(&flat.Window{From: from}, packed)
	})
}

// decoded fails at the character that a decoder puts for bytes which its encoding does not have.
type decoded struct {
	name    string
	from    io.Reader
	matched int
}

func (d *decoded) Read(p []byte) (int, error) {
	const replacement = "\uFFFD"
	n, err := d.from.Read(p)
	for _, c := range p[:n] {
		if c != replacement[d.matched] {
			d.matched = 0
		} else if d.matched++; d.matched == len(replacement) {
			return 0, fault.Fail("check --encoding", "%s has bytes that are not of its encoding", d.name)
		}
	}
	return n, err
}

// prepare finds out how the input is written, unless that is known.
func (r *reader) prepare(ctx context.Context) (*flat.Header, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.header != nil {
		return r.header, nil
	}
	err := r.text(ctx, func(w *flat.Window, packed bool) (err error) {
		if err := w.More(func() string { return r.name }); err != nil {
			return err
		}
		r.syntax = cmp.Or(r.b.Format.Syntax, syntaxes[extension(r.name)], sniff(w.Rest))
		switch r.syntax {
		case parquetSyntax:
			r.header, err = r.prepareParquet(ctx, packed)
		case csvSyntax, tsvSyntax:
			r.dialect, r.header, err = findDialect(w, r.name, r.syntax, r.b)
		default:
			r.header = &flat.Header{Open: true, Names: flat.FieldNames(r.b.Format.Fields)}
		}
		return err
	})
	return r.header, err
}

func sniff(head []byte) string {
	switch start := bytes.TrimSpace(head); {
	case bytes.HasPrefix(head, []byte("PAR1")):
		return parquetSyntax
	case bytes.HasPrefix(start, []byte("{")), bytes.HasPrefix(start, []byte("[")):
		return jsonSyntax
	}
	return csvSyntax
}

// scan is a flat.Scan.
func (r *reader) scan(ctx context.Context, visit func(flat.Record) error) error {
	if _, err := r.prepare(ctx); err != nil {
		return err
	}
	if r.syntax == parquetSyntax {
		r.sealed.Store(true)
		return r.scanParquet(ctx, visit)
	}
	return r.text(ctx, func(w *flat.Window, packed bool) (err error) {
		var closed bool
		if r.syntax == csvSyntax || r.syntax == tsvSyntax {
			closed, err = r.dialect.footed(), scanCSV(w, r.name, r.dialect, r.header, visit)
		} else {
			closed, err = flat.ScanJSON(w, r.name, r.b.Format, visit)
		}
		if err == nil {
			r.sealed.Store(closed || packed)
		}
		return err
	})
}

// scanAll returns the scan of several inputs, one after another.
func scanAll(readers []*reader) flat.Scan {
	return func(ctx context.Context, visit func(flat.Record) error) error {
		for _, r := range readers {
			if err := r.scan(ctx, visit); err != nil {
				return err
			}
		}
		return nil
	}
}
