package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/testdb"
)

func TestCatalog(t *testing.T) {
	each(t, func(r rig) {
		r.exec(`CREATE TABLE parent (a int NOT NULL, b int NOT NULL, u int NOT NULL, n int, d int NOT NULL DEFAULT 1,
				g int GENERATED ALWAYS AS (u * 2) STORED, PRIMARY KEY (b, a))`,
			"CREATE UNIQUE INDEX by_u ON parent (u)", "CREATE INDEX by_nd ON parent (n, d)", "CREATE VIEW v AS SELECT a FROM parent",
			"CREATE TABLE child (x int, y int, FOREIGN KEY (y, x) REFERENCES parent (b, a) ON DELETE CASCADE)",
			"CREATE TABLE nullable (u int UNIQUE)", "CREATE TABLE unique_only (u int NOT NULL UNIQUE)")
		admin, r := r, r.reader()
		listing, err := r.e.List(r.ctx)
		r.must(err)
		slices.SortFunc(listing.Tables, func(a, b source.Name) int { return strings.Compare(a.Table, b.Table) })
		r.equal("tables", listing.Tables, []source.Name{r.name("child"), r.name("nullable"), r.name("parent"), r.name("unique_only")})
		r.equal("others", listing.Others, []source.Name{r.name("v")})
		r.equal("schema", listing.Schema, r.name("").Schema)

		parent := r.describe("parent")
		var columns []string
		for _, c := range parent.Columns {
			columns = append(columns, fmt.Sprint(c.Name, " ", c.Type.Kind, " ", c.NotNull, c.Generated))
		}
		r.equal("columns", columns, "[a integer true false b integer true false u integer true false n integer false false d integer true false g integer false true]")
		r.equal("defaults", []bool{parent.Columns[2].HasDefault, parent.Columns[4].HasDefault}, "[false true]")
		_, unique := parent.UniqueIndex([]string{"u"})
		r.equal("indexes", []bool{unique, parent.Indexed([]string{"n"}), parent.Indexed([]string{"d"})}, "[true true false]")
		r.equal("referrers", admin.describe("parent").Referrers,
			[]source.ForeignKey{{Child: r.name("child"), Columns: []string{"y", "x"}, Referenced: []string{"b", "a"}, Cascades: true}})
		for table, want := range map[string]string{"parent": "[b a]", "unique_only": "[u]", "nullable": "[]", "v": "[]"} {
			key, _ := r.describe(table).Key()
			r.equal("key of "+table, key.Columns, want)
			r.equal("view and unreadable", fmt.Sprint(r.describe(table).View, r.describe(table).Unreadable), fmt.Sprint(table == "v", nil))
		}
		r.equal("place and address under another account", []string{parent.Place, r.e.Address()}, []string{admin.describe("parent").Place, admin.e.Address()})
		elsewhere := newRig(r.T, r.db.Server)
		elsewhere.exec("CREATE TABLE parent (a int)")
		if parent.Place == r.describe("child").Place || parent.Place == elsewhere.describe("parent").Place {
			r.Errorf("two tables share the place %q", parent.Place)
		}

		found, err := r.e.Describe(r.ctx, []source.Name{r.name("absent"), r.name("paren_"), r.name("child")})
		r.equal("described", fmt.Sprint(len(found), err), "1 <nil>")
		_, err = r.e.Count(r.ctx, source.Query{Table: &source.Table{Name: r.name("absent")}})
		r.equal(fmt.Sprint(err), errors.Is(err, source.ErrNoTable), true)
	})
}

func TestAwkwardNames(t *testing.T) {
	names := []string{"select", "Mixed Case", "a.b", "q\"'`;--", `back\slash`, "%s ?$1 {} %_", "列é"}
	each(t, func(r rig) {
		var columns row.Columns
		for _, name := range names {
			columns = append(columns, row.Column{Name: name, Type: row.Type{Kind: row.Int, Bits: 32}})
		}
		for _, name := range names {
			table := r.create(name, columns, 3, 0)
			r.equal("columns", table.Columns.Names(), names)
			rows := rowsFor(table, "1 2 3 4 5 6 7, 2 2 3 4 5 6 7")
			rows.Key = []int{3, 0}
			r.must(r.commit(insert, rows))
			rows.Chunk.Set(1, 6, row.IntValue(8))
			r.must(r.commit(upsert, rows))
			q := r.all(name, names[3], names[0])
			q.Order, q.After = source.Descending, row.Tuple{row.IntValue(4), row.IntValue(0)}
			r.equal("read", column(r.read(q), 6), "[8 7]")
			rows.Columns, rows.Chunk, rows.Key = q.By, rows.Chunk.Pick([]int{0}, rows.Key), []int{0, 1}
			r.equal("found", column(r.find(q, rows.Chunk), 6), "[7]")
			r.must(r.commit(remove, rows))
			r.holds("SELECT * FROM "+r.db.Quote(name), "2 2 3 4 5 6 8")
			listing, err := r.e.List(r.ctx)
			r.equal("listed", fmt.Sprint(listing.Tables, err), fmt.Sprint([]source.Name{r.name(name)}, nil))
			r.must(r.e.Drop(r.ctx, table.Name))
		}
	})
}

func TestEveryKeyPagesAndIsFound(t *testing.T) {
	each(t, func(r rig) {
		createKeyTables(r)
		r = r.reader()
		for i, k := range Keys(r.db.Server) {
			r.run(k.String(), func(r rig) {
				table, width := fmt.Sprint("t", i), len(k.Types)
				want := slices.Concat(r.db.Rows(r, "SELECT n FROM "+table+" ORDER BY "+strings.Join(k.Columns(), ", "))...)
				q := r.all(table, k.Columns()...)
				q.Order = source.Ascending
				for size := range int64(3) {
					page, got := q, []string(nil)
					page.Limit = size + 1
					for rows := r.read(page); rows.Len() > 0 && len(got) <= len(want); rows = r.read(page) {
						_, keys := r.keysOf(rows, width)
						got, page.After = append(got, column(rows, width)...), keys.Tuple(rows.Len()-1, nil)
					}
					r.equal(fmt.Sprint("pages of ", page.Limit), got, want)
				}
				encoded, keys := r.keysOf(r.read(q), width)
				for n := range keys.Len() {
					r.equal("found", column(r.find(q, keys.Pick([]int{n}, nil)), width), want[n:n+1])
					from, through := q, q
					from.From, through.Through = keys.Tuple(n, nil), keys.Tuple(n, nil)
					r.equal("from", column(r.read(from), width), want[n:])
					r.equal("through", column(r.read(through), width), want[:n+1])
				}
				r.equal("found together", column(r.find(q, keys), width), want)
				last, err := source.Nth(r.ctx, r.e, q, source.Descending, 1)
				r.equal("last but one", fmt.Sprint(last.Key(), err), fmt.Sprint(encoded[len(want)-2], nil))
				sortsAlike := !slices.ContainsFunc(q.By, func(c row.Column) bool {
					return c.Type.Collated || c.Type.Kind == row.Decimal || c.Type.Kind == row.Float
				})
				if sortsAlike && !slices.IsSortedFunc(encoded, func(a, b row.Key) int { return bytes.Compare(a, b) }) {
					r.Errorf("not Collated, but the server's order is %v", encoded)
				}
			})
		}
	})
}

func TestBoundsNullsAndFilters(t *testing.T) {
	each(t, func(r rig) {
		r.exec("CREATE TABLE t (id int PRIMARY KEY, c int, gone boolean, gone_at date)",
			"INSERT INTO t VALUES (1, 10, NULL, NULL), (2, 20, false, '2026-01-01'), (3, 20, true, NULL), (4, 30, false, NULL), (5, NULL, true, NULL)")
		r = r.reader()
		base := r.all("t", "c", "id")
		at := func(c, id int64) row.Tuple { return row.Tuple{row.IntValue(c), row.IntValue(id)} }
		gone, goneAt := &base.Columns[2], &base.Columns[3]
		for _, c := range []struct {
			q    source.Query
			want string
		}{
			{source.Query{}, "[1 2 3 4 5]"},
			{source.Query{From: at(20, 3)}, "[3 4]"},
			{source.Query{After: at(20, 2), Through: at(30, 3)}, "[3]"},
			{source.Query{Through: at(20, 2)}, "[1 2]"},
			{source.Query{Nulls: source.NoNulls}, "[1 2 3 4]"},
			{source.Query{Nulls: source.OnlyNulls}, "[5]"},
			{source.Query{Nulls: source.WithNulls, After: at(20, 3)}, "[4 5]"},
			{source.Query{Nulls: source.NoNulls, Order: source.Descending, Limit: 2, Offset: 1}, "[2 3]"},
			{source.Query{Filter: source.Filter{Where: "c = 10 OR c = 30 -- note"}, From: at(20, 0)}, "[4]"},
			{source.Query{Filter: source.Filter{Where: "c > 10 AND '?%s' <> '$1'", Inverse: true}}, "[1 5]"},
			{source.Query{Filter: source.Filter{SoftDelete: gone}}, "[1 2 4]"},
			{source.Query{Filter: source.Filter{SoftDelete: goneAt}}, "[1 3 4 5]"},
			{source.Query{Filter: source.Filter{Where: "c < 30", SoftDelete: gone, Inverse: true}}, "[3 4 5]"},
		} {
			q := c.q
			q.Table, q.Columns, q.By = base.Table, base.Columns, base.By
			ids := column(r.read(q), 0)
			slices.Sort(ids)
			r.equal(fmt.Sprintf("%+v", c.q), ids, c.want)
			n, err := r.e.Count(r.ctx, q)
			r.equal("its count", fmt.Sprint(n, err), fmt.Sprint(len(ids), nil))
		}
		q := r.all("t", "id")
		q.Filter.SoftDelete, q.Order = gone, source.Ascending
		keys := rowsFor(q.Table, "1, 3, 4, 99, 9000000000, word, "+testdb.Null).Chunk
		r.equal("found", column(r.find(q, keys), 0), "[1 4]")
		r.equal("found of none", r.find(q, row.NewChunk(1)).Len(), 0)
	})
}

// manyRows makes a table t of the ids from 0 to 9999, which fill several chunks.
func manyRows(r rig) source.Query {
	r.exec("CREATE TABLE d (i int)", "INSERT INTO d VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)",
		"CREATE TABLE t (id int PRIMARY KEY, v int)", "INSERT INTO t SELECT a.i * 1000 + b.i * 100 + c.i * 10 + e.i, 0 FROM d a, d b, d c, d e")
	return r.all("t", "id")
}

func TestAReadEndsCleanlyOrFails(t *testing.T) {
	each(t, func(r rig) {
		q := manyRows(r)
		_, keys := r.keysOf(r.read(q), 1)
		r.equal("rows found", r.find(q, keys).Len(), 10000)

		stop := errors.New("enough")
		r.equal("emit's own error", errors.Is(r.e.Read(r.ctx, q, func(*row.Chunk) error { return stop }), stop), true)
		ctx, cancel := context.WithCancel(r.ctx)
		seen := 0
		err := r.e.Read(ctx, q, func(rows *row.Chunk) error {
			cancel()
			seen += rows.Len()
			return nil
		})
		if cancel(); !errors.Is(err, context.Canceled) && (err != nil || seen != 10000) {
			r.Errorf("a cancelled read gave %d rows and %v", seen, err)
		}
		r.exec("INSERT INTO t VALUES (-1, 0)")
		r.equal("rows afterwards", r.read(q).Len(), 10001)

		r.exec("ALTER TABLE t DROP COLUMN v")
		if err := r.e.Read(r.ctx, q, func(*row.Chunk) error { return nil }); err == nil {
			r.Error("a dropped column was read")
		}
	})
}

func TestACutConnectionIsTransient(t *testing.T) {
	each(t, func(r rig) {
		q, proxy := manyRows(r), r.db.Server.Proxy(r)
		r = r.through(proxy.Via(r.db.URL), source.Options{Connections: 1})
		r.read(q)
		proxy.CutAfter(20000)
		err := r.e.Read(r.ctx, q, func(*row.Chunk) error { return nil })
		r.equal(fmt.Sprint("class of ", err), fault.ClassOf(err), fault.Transient)
		r.equal("rows afterwards", r.read(q).Len(), 10000)
	}, testdb.Postgres, testdb.MySQL)
}

func TestSnapshotSeesOneMoment(t *testing.T) {
	each(t, func(r rig) {
		if r.is(testdb.SQLite) {
			r.exec("PRAGMA journal_mode = WAL")
		}
		r.exec("CREATE TABLE t (id int PRIMARY KEY, v int)", "INSERT INTO t VALUES (1, 1), (2, 2)")
		r = r.reader()
		q := r.all("t", "id")
		q.Order = source.Ascending
		r.must(r.e.Snapshot(r.ctx, q.Table, func(frozen source.Reader) error {
			r.equal("before", column(r.readFrom(frozen, q), 1), "[1 2]")
			r.exec("UPDATE t SET v = 9 WHERE id = 1", "DELETE FROM t WHERE id = 2", "INSERT INTO t VALUES (3, 3)")
			r.equal("during", column(r.readFrom(frozen, q), 1), "[1 2]")
			return nil
		}))
		r.equal("after", column(r.read(q), 1), "[9 3]")
	})
}

func TestInspectNeedsOnlySelect(t *testing.T) {
	each(t, func(r rig) {
		page := manyRows(r)
		page.After, page.Order, page.Limit = row.Tuple{row.IntValue(9000)}, source.Ascending, 10
		scan := page
		scan.By = page.Columns[1:]
		facts, err := r.reader().e.Inspect(r.ctx, []source.Subject{
			{Table: page.Table, Key: []string{"id"}, Page: &page}, {Table: page.Table, Key: []string{"v"}, Page: &scan}})
		r.must(err)
		r.equal("verdicts", []source.Verdict{facts[0].Snapshot.Verdict, facts[0].Paging.Verdict, facts[1].Paging.Verdict}, "[yes yes no]")
	})
}

func TestClock(t *testing.T) {
	each(t, func(r rig) {
		r.exec("CREATE TABLE t (id int)")
		before := time.Now()
		now, err := r.reader().e.Now(r.ctx)
		if r.must(err); now.Time.Before(before.Add(-time.Second)) || now.Time.After(time.Now()) {
			r.Errorf("the clock says %v at %v", now.Time, before)
		}
	})
}

func TestAnEngineThatIsNotWritableWritesNothing(t *testing.T) {
	each(t, func(r rig) {
		r.exec("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
		r = r.through(r.db.URL, source.Options{Connections: 1})
		if r.commit(remove, rowsFor(r.describe("t"), "1")) == nil || r.e.PrepareLedger(r.ctx, r.name("").Schema) == nil {
			r.Error("a write succeeded")
		}
		r.holds("SELECT * FROM t", "1")
	})
}

func TestMissingPrivilegesComeWithTheirGrant(t *testing.T) {
	each(t, func(r rig) {
		r.exec("CREATE TABLE t (id int PRIMARY KEY, secret int)")
		partial := r.through(r.db.Account(r, "SELECT (id) ON t").URL, source.Options{Connections: 1})
		if err := partial.describe("t").Unreadable; !strings.Contains(fault.RemedyOf(err), "GRANT SELECT") {
			r.Errorf("a hidden column gives %v: %s", err, fault.RemedyOf(err))
		}
		err := r.through(r.db.ReaderURL(r), source.Options{Connections: 1, Writable: true}).commit(insert, rowsFor(r.describe("t"), "1 1"))
		if err == nil || fault.ClassOf(err) != fault.Failed || fault.RemedyOf(err) == "" {
			r.Errorf("a write without the privilege gives %v: %s", err, fault.RemedyOf(err))
		}
	}, testdb.Postgres, testdb.MySQL)
}

func TestErrorsAreOneLineWithNoSecret(t *testing.T) {
	const secret = "hunter2secret"
	each(t, func(r rig) {
		refusing := r.db.Server.Proxy(r)
		refusing.Refuse(true)
		u, err := url.Parse(r.db.URL)
		r.must(err)
		u.User = url.UserPassword(testdb.Admin, secret)
		wrong := u.String()
		for _, bad := range []string{wrong, refusing.Via(wrong), r.db.URL + "_absent", wrong + "?no_such_option=1",
			strings.Replace(wrong, secret, secret+"%zz", 1), strings.Replace(wrong, u.Port(), "port", 1)} {
			e, err := open(r.db.Server.Family, bad, source.Options{Connections: 1})
			said := ""
			if err == nil {
				_, err = e.List(r.ctx)
				said = e.Address()
				r.must(e.Close())
			}
			if said += fmt.Sprint(err, fault.RemedyOf(err)); err == nil || strings.Contains(said, secret) || strings.Contains(said, r.db.Server.Password) || strings.Contains(said, "\n") {
				r.Errorf("%s gives %q", bad, said)
			}
		}
	}, testdb.Postgres, testdb.MySQL)
}
