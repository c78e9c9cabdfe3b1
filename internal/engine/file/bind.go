package file

import (
	"context"
	"fmt"
	"os"

	"github.com/zeebo/xxh3"

	"etlctl/internal/engine/flat"
	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
)

// Bind implements source.Binder.
func (e *Engine) Bind(ctx context.Context, b source.Binding) (*source.Table, error) {
	if b.Cursor != "" {
		return nil, fault.Fail("leave out --cursor; for files of changes, give --drop delta", "a file has no cursor to follow")
	}
	inputs, err := e.inputs(ctx, b)
	if err != nil {
		return nil, err
	}
	var readers []*reader
	for _, in := range inputs {
		readers = append(readers, &reader{input: in, e: e, b: b})
	}
	if b.Format.Drop == source.Delta {
		return e.bindDelta(ctx, b, readers)
	}
	stamp, err := stampOf(ctx, b, inputs)
	if err != nil {
		return nil, err
	}
	schema, err := infer(ctx, b, readers)
	if err != nil {
		return nil, err
	}
	t := &flat.Table{Schema: schema, Scan: scanAll(readers), Check: checkWhole(b, readers)}
	described, err := e.Add(t, "file "+stamp.Stat+stamp.Content, source.Drop{Stamp: stamp, Files: len(inputs)})
	if err == nil {
		described.Rows = schema.Rows
	}
	return described, err
}

// inputs returns the files that a table is read from.
func (e *Engine) inputs(ctx context.Context, b source.Binding) ([]*input, error) {
	if info, err := os.Stat(e.path); e.path == standardInput || err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		in, err := e.stdin()
		return []*input{in}, err
	}
	paths, err := e.paths()
	if err != nil {
		return nil, err
	}
	var inputs []*input
	for _, path := range paths {
		if e.table == "" && tableOf(path) != b.Name.Table || isMarker(path, paths, b.Checks.Marker) {
			continue
		}
		in, err := newInput(e.label(path), path)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, in)
	}
	if len(inputs) == 0 && (b.Format.Drop != source.Delta || len(b.Stored) == 0) {
		return nil, e.noFile()
	}
	return ready(ctx, b, inputs)
}

// stampOf covers the settings too, since the same bytes may be read as other rows.
func stampOf(ctx context.Context, b source.Binding, inputs []*input) (stamp source.Stamp, err error) {
	hash := func(parts []string) string {
		return fmt.Sprintf("%x", xxh3.HashString128(fmt.Sprintf("%v %q", b.Format, parts)).Bytes())
	}
	parts := make([]string, len(inputs))
	for i, in := range inputs {
		parts[i] = in.stat
	}
	if inputs[0].spooled == nil {
		if stamp.Stat = hash(parts); stamp.Stat == b.Last.Stamp.Stat {
			return b.Last.Stamp, nil
		}
	}
	for i := 0; i < len(inputs) && err == nil; i++ {
		parts[i], err = inputs[i].content(ctx)
	}
	stamp.Content = hash(parts)
	return stamp, err
}

// infer finds the columns of some files. A file that lacks one is an error, since its rows would be set to NULL there;
// but files of changes may gain columns as they go.
func infer(ctx context.Context, b source.Binding, readers []*reader) (*flat.Schema, error) {
	var headers []*flat.Header
	var expected []string
	delta := b.Format.Drop == source.Delta
	if delta {
		expected = b.Stored.Names()
	}
	for _, r := range readers {
		h, err := r.prepare(ctx)
		if err != nil {
			return nil, err
		}
		// Its names must not be taken for a change of the columns, which would forget their types.
		if r.dialect.bare && len(b.Last.Tails) > 0 && !vouchedFor(b) && len(h.Names) < len(b.Stored) {
			return nil, mayBeCut([]*reader{r}, "it stops within its header")
		}
		if headers = append(headers, h); !delta && len(headers) > 1 {
			if err := readers[0].has(h.Names); err != nil {
				return nil, err
			}
		}
		if err := r.has(expected); err != nil {
			return nil, err
		}
		expected = h.Names
	}
	return flat.Infer(ctx, b, headers, scanAll(readers))
}

func (r *reader) has(columns []string) error {
	for _, name := range columns {
		if !r.header.Open && r.b.Synced(name) && row.MatchName(r.header.Names, name) < 0 {
			return fault.Fail("add it to the file, or give --exclude-column; if the files are different tables, narrow --source",
				"%s lacks the column %s, which the table's other files have", r.name, name)
		}
	}
	return nil
}
