package postgres

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/target"
	"etlctl/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// each runs a test in a new database of each version.
func each(t *testing.T, test func(t *testing.T, db *testdb.DB)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, s *testdb.Server) { test(t, s.NewDB(t)) }, testdb.Postgres)
}

func open(t testing.TB, url string) *Engine {
	t.Helper()
	e, err := Open(url, source.Options{Connections: 3, Writable: true})
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func wantFault(t testing.TB, err error, class fault.Class, words string) {
	t.Helper()
	if err == nil || fault.ClassOf(err) != class || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got %v of class %d, want one line of class %d with %q", err, fault.ClassOf(err), class, words)
	}
}

func wantRejection(t testing.TB, err error, cause target.Cause) {
	t.Helper()
	if r, ok := errors.AsType[*target.Rejection](err); !ok || r.Cause != cause {
		t.Errorf("got %#v, want a rejection for %s", err, cause)
	}
}

// nameOf takes a table of the schema public, unless a dot gives another.
func nameOf(name string) source.Name {
	if schema, table, qualified := strings.Cut(name, "."); qualified {
		return source.Name{Schema: schema, Table: table}
	}
	return source.Name{Schema: "public", Table: name}
}

func describe(t testing.TB, e *Engine, name string) *source.Table {
	t.Helper()
	tables, err := e.Describe(t.Context(), []source.Name{nameOf(name)})
	must(t, err)
	if tables[nameOf(name)] == nil {
		t.Fatalf("%s is not described", name)
	}
	return tables[nameOf(name)]
}

// whole selects a table in the order of its first column.
func whole(table *source.Table) source.Query {
	return source.Query{Table: table, Columns: table.Columns, By: table.Columns[:1], Order: source.Ascending}
}

func collect(into *row.Chunk) source.Emit {
	return func(rows *row.Chunk) error {
		into.AddChunk(rows)
		return nil
	}
}

func discard(*row.Chunk) error { return nil }

func read(t testing.TB, r source.Reader, table *source.Table) *row.Chunk {
	t.Helper()
	rows := row.NewChunk(len(table.Columns))
	must(t, r.Read(t.Context(), whole(table), collect(rows)))
	return rows
}

// rowsFor makes rows, keyed by their first column, of comma-separated texts for the named columns.
func rowsFor(table *source.Table, names string, lines ...string) target.Rows {
	columns := table.Columns.Pick(table.Columns.Indexes(strings.Split(names, ",")))
	rows := row.NewChunk(len(columns))
	for _, line := range lines {
		for i, cell := range strings.Split(line, ",") {
			rows.Add(row.Parse(columns[i].Type.Kind, []byte(cell)))
		}
	}
	return target.Rows{Table: table, Columns: columns, Key: []int{0}, Chunk: rows}
}

func upsert(t testing.TB, e *Engine, r target.Rows) error {
	return e.Transact(t.Context(), func(tx target.Tx) error { return tx.Upsert(t.Context(), r) })
}

func insert(t testing.TB, e *Engine, r target.Rows) error {
	return e.Transact(t.Context(), func(tx target.Tx) error { return tx.Insert(t.Context(), r) })
}

func layoutOf(t testing.TB, e *Engine, name string, columns row.Columns) target.Layout {
	t.Helper()
	definitions, err := e.Declare(t.Context(), columns, []int{0})
	must(t, err)
	return target.Layout{Name: nameOf(name), Columns: definitions, Key: []string{columns[0].Name}}
}

// content is a table's rows as the server prints them.
func content(t testing.TB, db *testdb.DB, table string) string {
	t.Helper()
	return db.Value(t, "SELECT coalesce(string_agg(x::text, ' ' ORDER BY x::text COLLATE \"C\"), '') FROM "+table+" x")
}
