package file

import (
	"context"
	"encoding/json"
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
	schema  *parquet.Schema
	columns []parquetColumn
	// field has the top-level field of each leaf column.
	field  []int
	nested bool
	number int64
	row    parquet.Row
	values []row.Value
}

func (r *reader) scanParquet(ctx context.Context, visit func(flat.Record) error) error {
	return r.openParquet(ctx, func(f *parquet.File) error {
		p := &parquetRecord{reader: r, schema: f.Schema(), values: make([]row.Value, len(r.header.Names))}
		for _, field := range p.schema.Fields() {
			p.columns = append(p.columns, columnOf(field))
		}
		for _, path := range p.schema.Columns() {
			p.field = append(p.field, row.MatchName(r.header.Names, path[0]))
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
	clear(p.values)
	for _, v := range p.row {
		if i := p.field[v.Column()]; p.columns[i].value == nil {
			p.nested = true
		} else if !v.IsNull() {
			p.values[i] = p.columns[i].value(v)
		}
	}
	if !p.nested {
		return p.header, p.values, nil
	}
	return p.header, p.values, p.guarded(p.documents)
}

// documents fills in the lists, maps and groups, as JSON.
func (p *parquetRecord) documents() error {
	whole := map[string]any{}
	if err := p.schema.Reconstruct(&whole, p.row); err != nil {
		return err
	}
	for i, name := range p.header.Names {
		if p.columns[i].value == nil && whole[name] != nil {
			text, err := json.Marshal(whole[name])
			if err != nil {
				return fmt.Errorf("the column %s of row %d has no JSON form", name, p.number)
			}
			p.values[i] = row.Value{Kind: row.JSON, Bytes: text}
		}
	}
	return nil
}
