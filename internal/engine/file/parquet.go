package file

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"etlctl/internal/engine/flat"
	"etlctl/internal/row"
)

func (r *reader) prepareParquet(ctx context.Context, packed bool) (header *flat.Header, err error) {
	if r.parquet = r.input; packed {
		if err := r.unpacked(ctx, func(from io.Reader, _ bool) (err error) {
			r.parquet, err = r.e.spool(r.name, from)
			return err
		}); err != nil {
			return nil, err
		}
	}
	err = r.openParquet(ctx, func(f *parquet.File) error {
		header = &flat.Header{Types: []row.Type{}}
		for _, field := range f.Schema().Fields() {
			header.Names, header.Types = append(header.Names, field.Name()), append(header.Types, columnOf(field).Type)
		}
		return nil
	})
	return header, err
}

func (r *reader) openParquet(ctx context.Context, use func(*parquet.File) error) error {
	return r.parquet.raw(ctx, func(raw *io.SectionReader) error {
		var f *parquet.File
		if err := r.guarded(func() (err error) {
			f, err = parquet.OpenFile(raw, raw.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
			return err
		}); err != nil {
			return err
		}
		return use(f)
	})
}

// guarded calls the Parquet library, which panics on some damaged files.
func (in *input) guarded(call func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("it is not valid Parquet")
		}
		err = in.damaged(err)
	}()
	return call()
}

// parquetRecord is the current row of a Parquet file.
type parquetRecord struct {
	*reader
	fields []*nest
	leaves [][]parquet.Value
	number int64
	row    parquet.Row
	values []row.Value
}

func (r *reader) scanParquet(ctx context.Context, visit func(flat.Record) error) error {
	return r.openParquet(ctx, func(f *parquet.File) error {
		p := &parquetRecord{reader: r, values: make([]row.Value, len(r.header.Names))}
		for _, field := range f.Schema().Fields() {
			p.fields = append(p.fields, newNest(field, 0, 0))
		}
		for _, group := range f.RowGroups() {
			if err := p.scanGroup(group, visit); err != nil {
				return err
			}
		}
		if p.number != f.NumRows() {
			return r.damaged(fmt.Errorf("it has %d of its %d rows", p.number, f.NumRows()))
		}
		return nil
	})
}

func (p *parquetRecord) scanGroup(group parquet.RowGroup, visit func(flat.Record) error) error {
	rows, buffer := group.Rows(), make([]parquet.Row, 256)
	defer rows.Close()
	for ended := false; !ended; {
		n := 0
		if err := p.guarded(func() (err error) {
			n, err = rows.ReadRows(buffer)
			if ended = errors.Is(err, io.EOF); ended {
				return nil
			}
			return err
		}); err != nil {
			return err
		}
		for _, p.row = range buffer[:n] {
			p.number++
			if err := visit(p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *parquetRecord) Place() string { return fmt.Sprintf("%s row %d", p.name, p.number) }

// Fields implements flat.Record.
func (p *parquetRecord) Fields() (*flat.Header, []row.Value, error) {
	p.leaves = p.leaves[:0]
	p.row.Range(func(_ int, values []parquet.Value) bool {
		p.leaves = append(p.leaves, values)
		return true
	})
	return p.header, p.values, p.guarded(func() error {
		leaves := p.leaves
		for i, f := range p.fields {
			switch first := leaves[0][0]; {
			case !f.Repeated() && first.DefinitionLevel() < f.defined:
				p.values[i] = row.Value{}
			case f.Leaf() && !f.Repeated():
				p.values[i] = f.value(first)
			default:
				p.values[i] = row.Value{Kind: row.JSON, Bytes: f.append(nil, leaves[:f.leaves])}
			}
			leaves = leaves[f.leaves:]
		}
		return nil
	})
}
