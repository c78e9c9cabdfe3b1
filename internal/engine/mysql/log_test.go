package mysql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
)

// tap follows some tables with an account that may only read.
type tap struct {
	*fixture
	sub source.Subscription
	at  source.Position
	// events has what the last Follow delivered, such as "put t 1,a", and puts its whole rows.
	events []string
	puts   *row.Chunk
	// committed is the offset of the last Commit.
	committed uint64
}

func (f *fixture) tap(tables ...string) *tap {
	f.Helper()
	p := &tap{fixture: f.as(f.db.Account(f.T, "SELECT ON *", logPrivileges+" ON *.*").URL, false)}
	p.describe(tables...)
	standing, err := p.Subscribe(f.ctx, p.sub)
	f.must(err)
	p.at = standing.Start
	return p
}

func (p *tap) describe(tables ...string) {
	p.sub.Feeds = nil
	for _, name := range tables {
		t := p.table(name)
		key, _ := t.Key()
		p.sub.Feeds = append(p.sub.Feeds, source.Feed{Table: t, Columns: t.Columns, Key: t.Columns.Indexes(key.Columns)})
	}
}

func (p *tap) Event(e *source.Event) error {
	fd := p.sub.Feeds[e.Feed]
	text := [...]string{"put ", "remove ", "touch ", "rescan "}[e.Action] + fd.Table.Name.Table
	if e.Action != source.Rescan {
		shown := fd.Key
		if e.Action == source.Put {
			if shown = nil; e.Feed == 0 {
				p.puts.AddChunk(e.Row)
			}
		}
		var cells []string
		for _, v := range e.Row.Tuple(0, shown) {
			cells = append(cells, v.String())
		}
		text += " " + strings.Join(cells, ",")
	}
	if e.Offset < p.committed {
		p.Errorf("%s has offset %d, behind the position %d", text, e.Offset, p.committed)
	}
	p.events = append(p.events, text)
	return nil
}

func (p *tap) Commit(at source.Position) error {
	p.committed = at.Offset
	return nil
}

func (p *tap) follow() (err error) {
	p.events, p.puts, p.committed = nil, row.NewChunk(len(p.sub.Feeds[0].Columns)), p.at.Offset
	p.at, err = p.Follow(p.ctx, p.sub, p.at, p)
	return err
}

// drain follows the log to its present end, past the commits that other tests have under way.
func (p *tap) drain() {
	p.Helper()
	horizon, err := p.Horizon(p.ctx)
	p.must(err)
	for p.must(p.follow()); p.at.Offset < horizon; {
		p.at, err = p.Follow(p.ctx, p.sub, p.at, p)
		p.must(err)
	}
}

// gives runs statements in a new session, and checks the events that follow.
func (p *tap) gives(statements string, want ...string) {
	p.Helper()
	c := p.db.Conn(p.T)
	c.Exec(p.T, statements)
	c.Close()
	if p.drain(); !slices.Equal(p.events, want) {
		p.Errorf("%s\n got %q\nwant %q", statements, p.events, want)
	}
}

func TestLogGivesTheCellsOfARead(t *testing.T) {
	each(t, func(f *fixture) {
		f.fillSamples("t")
		f.exec("DELETE FROM t")
		p := f.tap("t")
		want := f.fillSamples("t")
		p.drain()
		table := p.sub.Feeds[0].Table
		f.shows(table, p.puts, want)
		read := f.all(table)
		for r := range read.Len() {
			if !slices.Equal(read.Tuple(r, nil).Key(), p.puts.Tuple(r, nil).Key()) {
				f.Errorf("row %d has other kinds in the log", r)
			}
		}
		f.exec("CREATE TABLE j (id int PRIMARY KEY, j json)")
		p = f.tap("j")
		f.exec("INSERT INTO j VALUES (1, '[" + strings.Join(randomDoubles(3000), ",") + "]')")
		p.drain()
		logged := strings.Split(p.puts.At(0, 1).String(), ",")
		for i, number := range strings.Split(f.db.Value(f.T, "SELECT j FROM j"), ",") {
			if logged[i] != number {
				f.Fatalf("the log has %s for %s", logged[i], number)
			}
		}
	})
}

func TestLogOfRowChanges(t *testing.T) {
	each(t, func(f *fixture) {
		f.exec("CREATE TABLE t (k binary(3) PRIMARY KEY, a int, b text)", "CREATE TABLE other (id int PRIMARY KEY)",
			"CREATE TABLE v (id int PRIMARY KEY, g int AS (id + 1) VIRTUAL)", "CREATE TABLE u (k int NOT NULL UNIQUE, s int AS (k * 2) STORED)",
			"CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 2")
		p := f.tap("t", "v", "u", "parts")
		p.gives("DO 1")
		p.gives("INSERT INTO t VALUES (x'AB0000', 1, 'x'); INSERT INTO other VALUES (1); UPDATE t SET a = 2; UPDATE t SET k = 'abc'; DELETE FROM t",
			`put t \xab0000,1,x`, `put t \xab0000,2,x`, `touch t \xab0000`, `put t \x616263,2,x`, `remove t \x616263`)
		p.gives("SET binlog_row_image = MINIMAL; INSERT INTO t (k) VALUES ('abc'); UPDATE t SET a = 3; UPDATE t SET k = 'abd'; DELETE FROM t",
			`touch t \x616263`, `touch t \x616263`, `touch t \x616263`, `touch t \x616264`, `remove t \x616264`)
		p.gives("INSERT INTO v (id) VALUES (1); INSERT INTO u (k) VALUES (2); INSERT INTO parts VALUES (3)", "touch v 1", "put u 2,4", "put parts 3")
		p.gives("BEGIN; INSERT INTO parts VALUES (4); SAVEPOINT s; INSERT INTO parts VALUES (5); ROLLBACK TO s; COMMIT", "put parts 4")
		// A write to MyISAM cannot be rolled back, so the server logs the undone rows and the ROLLBACK TO.
		f.exec("CREATE TABLE plain (id int) ENGINE=MyISAM")
		if f.maria {
			p.gives("BEGIN; INSERT INTO parts VALUES (6); SAVEPOINT s; DELETE FROM parts WHERE id = 3; INSERT INTO plain VALUES (1); ROLLBACK TO s; COMMIT",
				"touch parts 6", "touch parts 3")
			f.exec("CREATE TABLE h (id int PRIMARY KEY, b text UNIQUE)", "CREATE TABLE z (id int PRIMARY KEY, b text COMPRESSED, c varchar(300) COMPRESSED, n int)")
			p.drain()
			p.describe("h", "z")
			p.gives("INSERT INTO h VALUES (1, 'x'); INSERT INTO z VALUES (1, REPEAT('a', 999), 'c', 1), (2, NULL, NULL, 2)", "put h 1,x", "touch z 1", "put z 2,NULL,NULL,2")
			return
		}
		f.exec("CREATE TABLE j (id int PRIMARY KEY, j json, n int, INDEX ((n + 1)), INDEX ((CAST(j -> '$.l' AS UNSIGNED ARRAY))))")
		p.drain()
		p.describe("j", "parts")
		p.gives(`INSERT INTO j VALUES (1, '{"a": "long enough", "b": 1}', 1); SET binlog_row_value_options = PARTIAL_JSON;
			UPDATE j SET j = JSON_SET(j, '$.b', 2); UPDATE j SET j = JSON_ARRAY(CURDATE())`,
			`put j 1,{"a": "long enough", "b": 1},1`, "touch j 1", "touch j 1")
		p.gives("SET binlog_transaction_compression = ON; BEGIN; INSERT INTO j VALUES (2, JSON_QUOTE(REPEAT('a', 999)), 1); DELETE FROM parts WHERE id = 3; COMMIT",
			`put j 2,"`+strings.Repeat("a", 999)+`",1`, "remove parts 3")
	})
}

func TestLogOfStatements(t *testing.T) {
	each(t, func(f *fixture) {
		elsewhere := f.db.Server.NewDB(f.T)
		f.exec("CREATE TABLE t (id int PRIMARY KEY, a int, b int)", "CREATE TABLE `o t` (id int PRIMARY KEY)")
		p := f.tap("t", "o t")
		p.gives("INSERT INTO t VALUES (1, 2, 3); TRUNCATE t; INSERT INTO t VALUES (4, 5, 6)", "put t 1,2,3", "rescan t", "put t 4,5,6")
		p.gives("INSERT INTO t VALUES (1, 2, 3); INSERT INTO `o t` VALUES (1); ALTER TABLE t MODIFY b int AFTER id; INSERT INTO t (id, a, b) VALUES (7, 8, 9)",
			"rescan t", "put o t 1", "rescan t", "put t 7,8,9")
		p.gives("UPDATE t SET a = 0 WHERE id = 7", "put t 7,0,9")
		p.gives("CREATE TABLE n LIKE t; CREATE VIEW w AS SELECT * FROM t; ANALYZE TABLE t; USE " + elsewhere.Name + "; CREATE TABLE t (id int); DROP TABLE t")
		p.gives("USE "+elsewhere.Name+"; /* x */ ALTER TABLE "+f.db.Name+" . `o t` COMMENT 't'", "rescan o t")
		p.gives("RENAME TABLE t TO old, n TO t", "rescan t")
		p.gives("SET binlog_format = STATEMENT; INSERT INTO t VALUES (1, 1, 1)", "rescan t", "rescan o t")
		p.gives("ALTER TABLE t DROP a; INSERT INTO t VALUES (2, 2)", "rescan t", "rescan t")
	})
}

func TestLogOfCascades(t *testing.T) {
	each(t, func(f *fixture) {
		f.exec("CREATE TABLE top (id int PRIMARY KEY, n int)",
			"CREATE TABLE mid (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES top (id) ON DELETE CASCADE ON UPDATE CASCADE)",
			"CREATE TABLE leaf (id int PRIMARY KEY, m int, FOREIGN KEY (m) REFERENCES mid (id) ON DELETE SET NULL ON UPDATE CASCADE)",
			"CREATE TABLE firm (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES top (id))")
		p := f.tap("leaf", "firm")
		p.gives("INSERT INTO top VALUES (1, 0); INSERT INTO mid VALUES (1); INSERT INTO leaf VALUES (1, 1); UPDATE top SET n = 1", "put leaf 1,1")
		p.gives("UPDATE top SET id = 2", "rescan leaf")
		p.gives("DELETE FROM top", "rescan leaf")
	})
}

type failingHandler struct{ err error }

func (h failingHandler) Event(*source.Event) error    { return h.err }
func (h failingHandler) Commit(source.Position) error { return nil }

func TestLogResumesAfterAFailure(t *testing.T) {
	each(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, b text)")
		p := f.tap("t")
		var values []string
		for i := range 300 {
			values = append(values, fmt.Sprintf("(%d, REPEAT('x', 1000))", i))
		}
		f.exec("INSERT INTO t VALUES " + strings.Join(values, ","))
		stop := errors.New("stop")
		for err := error(nil); err != stop; { //nolint:errorlint // it must come back as it is
			if p.at, err = p.Follow(f.ctx, p.sub, p.at, failingHandler{stop}); err != nil && !errors.Is(err, stop) {
				f.Fatal(err)
			}
		}
		proxy := f.db.Server.Proxy(f.T)
		direct := p.fixture
		p.fixture = f.as(proxy.Via(f.db.URL), false)
		proxy.CutAfter(150000)
		if err := p.follow(); fault.ClassOf(err) != fault.Transient {
			f.Errorf("a cut connection gave %v", err)
		}
		p.fixture = direct
		if p.drain(); len(p.events) != 300 {
			f.Errorf("%d events after the failures", len(p.events))
		}
	})
}
