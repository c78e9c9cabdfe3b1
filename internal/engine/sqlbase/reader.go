package sqlbase

import (
	"context"

	"etlctl/internal/row"
	"etlctl/internal/source"
)

// Reader is a source.Reader, Finder and Counter over a Querier.
type Reader struct {
	SQL     Builder
	Querier Querier
}

// Read implements source.Reader.
func (r Reader) Read(ctx context.Context, q source.Query, emit source.Emit) error {
	return r.Querier.Query(ctx, r.SQL.SelectSQL(q), q.Columns, emit)
}

// Find implements source.Finder.
func (r Reader) Find(ctx context.Context, q source.Query, keys *row.Chunk, emit source.Emit) error {
	return r.SQL.matches(q.By, keys, func(condition string) error {
		return r.Querier.Query(ctx, r.SQL.SelectSQL(q, condition), q.Columns, emit)
	})
}

// Count implements source.Counter.
func (r Reader) Count(ctx context.Context, q source.Query) (int64, error) {
	return r.count(ctx, "SELECT 1 AS one"+r.SQL.tail(q, nil))
}

func (r Reader) count(ctx context.Context, sql string) (int64, error) {
	var n int64
	columns := row.Columns{{Type: row.Type{Kind: row.Int, Bits: 64}}}
	err := r.Querier.Query(ctx, "SELECT count(*) FROM ("+sql+") AS counted", columns, func(rows *row.Chunk) error {
		n = rows.At(0, 0).Int
		return nil
	})
	return n, err
}

// Strings runs a SELECT of width text expressions, as catalogs need, and returns its rows. NULL comes as "".
func (r Reader) Strings(ctx context.Context, sql string, width int) ([][]string, error) {
	columns := make(row.Columns, width)
	for i := range columns {
		columns[i].Type.Kind = row.Text
	}
	var all [][]string
	err := r.Querier.Query(ctx, sql, columns, func(rows *row.Chunk) error {
		for i := range rows.Len() {
			cells := make([]string, width)
			for col := range cells {
				cells[col] = string(row.AppendText(nil, rows.At(i, col)))
			}
			all = append(all, cells)
		}
		return nil
	})
	return all, err
}
