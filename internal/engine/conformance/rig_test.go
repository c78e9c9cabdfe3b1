package conformance

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"etlctl/internal/engine/mysql"
	"etlctl/internal/engine/postgres"
	"etlctl/internal/engine/sqlite"
	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/target"
	"etlctl/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

type engine interface {
	target.Target
	source.Snapshotter
	source.Clock
	source.Inspector
}

func open(family testdb.Family, url string, o source.Options) (engine, error) {
	switch family {
	case testdb.Postgres:
		return postgres.Open(url, o)
	case testdb.MySQL:
		return mysql.Open(url, o)
	}
	return sqlite.Open(url, o)
}

// rig is an engine, and beside it a way into its database that owes nothing to it.
type rig struct {
	*testing.T
	ctx context.Context
	db  *testdb.DB
	e   engine
}

// newRig has one connection, so that an engine which needs a second one fails.
func newRig(t *testing.T, s *testdb.Server) rig {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	r := rig{T: t, ctx: ctx, db: s.NewDB(t)}
	return r.through(r.db.URL, source.Options{Connections: 1, Writable: true})
}

func each(t *testing.T, test func(r rig), families ...testdb.Family) {
	testdb.Each(t, func(t *testing.T, s *testdb.Server) { test(newRig(t, s)) }, families...)
}

// through returns a rig with another engine on the same database.
func (r rig) through(url string, o source.Options) rig {
	e, err := open(r.db.Server.Family, url, o)
	r.must(err)
	r.Cleanup(func() { r.must(e.Close()) })
	r.e = e
	return r
}

// reader returns a rig whose engine is a source, with an account that can only read.
func (r rig) reader() rig { return r.through(r.db.ReaderURL(r), source.Options{Connections: 1}) }

func (r rig) run(name string, test func(r rig)) {
	r.Run(name, func(t *testing.T) { test(rig{t, r.ctx, r.db, r.e}) })
}

func (r rig) is(family testdb.Family) bool { return r.db.Server.Family == family }

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) equal(what string, got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("%s: got %.300v, want %.300v", what, got, want)
	}
}

func (r rig) exec(statements ...string) {
	r.Helper()
	r.db.Exec(r, statements...)
}

// holds checks the rows of a query, written as "1 a, 2 b".
func (r rig) holds(query, want string) {
	r.Helper()
	var rows []string
	for _, cells := range r.db.Rows(r, query) {
		rows = append(rows, strings.Join(cells, " "))
	}
	r.equal(query, strings.Join(rows, ", "), want)
}

func (r rig) name(table string) source.Name {
	if r.is(testdb.Postgres) {
		return source.Name{Schema: "public", Table: table}
	}
	return source.Name{Table: table}
}

func (r rig) describe(table string) *source.Table {
	r.Helper()
	found, err := r.e.Describe(r.ctx, []source.Name{r.name(table)})
	if r.must(err); found[r.name(table)] == nil {
		r.Fatalf("%q is not described", table)
	}
	return found[r.name(table)]
}

// all is the query for a whole table, by the named columns.
func (r rig) all(table string, by ...string) source.Query {
	t := r.describe(table)
	return source.Query{Table: t, Columns: t.Columns, By: t.Columns.Pick(t.Columns.Indexes(by))}
}

// towards is all, with the columns that a sync to this target would read.
func (r rig) towards(to rig, table string, by ...string) source.Query {
	q := r.all(table)
	if s, ok := r.e.(source.Surveyor); ok {
		var err error
		q.Columns, err = s.Survey(r.ctx, q.Table, to.e.Engine() == r.e.Engine())
		r.must(err)
	}
	q.By = q.Columns.Pick(q.Columns.Indexes(by))
	return q
}

func (r rig) gather(q source.Query, read func(source.Emit) error) *row.Chunk {
	r.Helper()
	all := row.NewChunk(len(q.Columns))
	r.must(read(func(rows *row.Chunk) error {
		all.AddChunk(rows)
		return nil
	}))
	return all
}

func (r rig) readFrom(from source.Reader, q source.Query) *row.Chunk {
	r.Helper()
	return r.gather(q, func(emit source.Emit) error { return from.Read(r.ctx, q, emit) })
}

func (r rig) read(q source.Query) *row.Chunk {
	r.Helper()
	return r.readFrom(r.e, q)
}

func (r rig) find(q source.Query, keys *row.Chunk) *row.Chunk {
	r.Helper()
	return r.gather(q, func(emit source.Emit) error { return r.e.Find(r.ctx, q, keys, emit) })
}

// column returns the text of each cell of a column.
func column(rows *row.Chunk, col int) []string {
	texts := make([]string, rows.Len())
	for i := range texts {
		texts[i] = rows.At(i, col).String()
	}
	return texts
}

// create makes a table as a sync would, and describes it.
func (r rig) create(table string, columns row.Columns, key ...int) *source.Table {
	r.Helper()
	l := r.layout(table, columns, key...)
	r.must(r.e.Create(r.ctx, l))
	r.must(r.e.AddKey(r.ctx, l))
	return r.describe(table)
}

func (r rig) layout(table string, columns row.Columns, key ...int) target.Layout {
	r.Helper()
	definitions, err := r.e.Declare(r.ctx, columns, key)
	r.must(err)
	return target.Layout{Name: r.name(table), Columns: definitions, Key: columns.Pick(key).Names()}
}

// rowsFor makes rows, written as for holds, for the first columns of a table whose key is the very first.
func rowsFor(t *source.Table, text string) target.Rows {
	lines := strings.Split(text, ", ")
	columns := t.Columns[:len(strings.Fields(lines[0]))]
	rows := row.NewChunk(len(columns))
	for _, line := range lines {
		for col, cell := range strings.Fields(line) {
			if cell == testdb.Null {
				rows.AddNull()
			} else {
				rows.Add(row.Parse(columns[col].Type.Kind, []byte(cell)))
			}
		}
	}
	return target.Rows{Table: t, Columns: columns, Key: []int{0}, Chunk: rows}
}

type write func(target.Tx, context.Context, target.Rows) error

var (
	insert write = target.Tx.Insert
	upsert write = target.Tx.Upsert
	remove write = target.Tx.Delete
)

// commit makes one write in a transaction of its own.
func (r rig) commit(w write, rows target.Rows) error {
	return r.e.Transact(r.ctx, func(tx target.Tx) error { return w(tx, r.ctx, rows) })
}

// causeOf describes an error that is no Rejection instead.
func causeOf(err error) target.Cause {
	if rejection, ok := errors.AsType[*target.Rejection](err); ok {
		return rejection.Cause
	}
	return target.Cause(fmt.Sprint("no rejection but ", err))
}
