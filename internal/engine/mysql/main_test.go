package mysql

import (
	"context"
	"slices"
	"strings"
	"testing"

	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/target"
	"etlctl/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// fixture is a database, and an Engine on it with a single connection.
type fixture struct {
	*testing.T
	*Engine
	db    *testdb.DB
	ctx   context.Context
	maria bool
}

func each(t *testing.T, test func(f *fixture)) {
	testdb.Each(t, func(t *testing.T, s *testdb.Server) { test(newFixture(t, s)) }, testdb.MySQL)
}

func newFixture(t *testing.T, s *testdb.Server) *fixture {
	f := &fixture{T: t, db: s.NewDB(t), ctx: t.Context(), maria: s.Name == "mariadb"}
	return f.as(f.db.URL, true)
}

// as returns the fixture with another Engine.
func (f *fixture) as(url string, writable bool) *fixture {
	f.Helper()
	e, err := Open(url, source.Options{Connections: 1, Writable: writable})
	f.must(err)
	f.Cleanup(func() { _ = e.Close() })
	other := *f
	other.Engine = e
	return &other
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) exec(statements ...string) {
	f.Helper()
	f.db.Exec(f.T, statements...)
}

func (f *fixture) table(name string) *source.Table {
	f.Helper()
	tables, err := f.Describe(f.ctx, []source.Name{{Table: name}})
	f.must(err)
	if len(tables) != 1 {
		f.Fatalf("%s is not described", name)
	}
	return tables[source.Name{Table: name}]
}

func (f *fixture) read(q source.Query) *row.Chunk {
	f.Helper()
	all := row.NewChunk(len(q.Columns))
	f.must(f.Read(f.ctx, q, func(rows *row.Chunk) error {
		all.AddChunk(rows)
		return nil
	}))
	return all
}

// all returns a table's rows in the order of its first column.
func (f *fixture) all(t *source.Table) *row.Chunk {
	f.Helper()
	return f.read(source.Query{Table: t, Columns: t.Columns, By: t.Columns[:1], Order: source.Ascending})
}

// rows parses cells for all columns of a table whose first column is its key.
func rows(t *source.Table, cells ...string) target.Rows {
	chunk := row.NewChunk(len(t.Columns))
	for i, cell := range cells {
		chunk.Add(row.Parse(t.Columns[i%len(t.Columns)].Type.Kind, []byte(cell)))
	}
	return target.Rows{Table: t, Columns: t.Columns, Key: []int{0}, Chunk: chunk}
}

func (f *fixture) write(how func(target.Tx, context.Context, target.Rows) error, r target.Rows) error {
	return f.Transact(f.ctx, func(tx target.Tx) error { return how(tx, f.ctx, r) })
}

// holds checks the rows of a query, as another client sees them, with their cells joined by commas.
func (f *fixture) holds(query string, want ...string) {
	f.Helper()
	var got []string
	for _, cells := range f.db.Rows(f.T, query) {
		got = append(got, strings.Join(cells, ","))
	}
	if !slices.Equal(got, want) {
		f.Errorf("%s\n got %q\nwant %q", query, got, want)
	}
}
