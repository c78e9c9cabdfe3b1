package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/target"
)

func (f *fixture) rejects(err error, cause target.Cause, column string) {
	f.Helper()
	if r, ok := errors.AsType[*target.Rejection](err); !ok || r.Cause != cause || r.Column != column {
		f.Errorf("got %#v, want a Rejection of cause %s and column %q", err, cause, column)
	}
}

func TestInsertAltersAndSkipsNothing(t *testing.T) {
	each(t, func(f *fixture) {
		f.exec("CREATE TABLE p (id int PRIMARY KEY)", "INSERT INTO p VALUES (1)",
			"CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, s varchar(2), d decimal(3,1) CHECK (d < 50), p int, FOREIGN KEY (p) REFERENCES p (id))")
		table := f.table("t")
		insert := func(cells ...string) error {
			return f.write(target.Tx.Insert, rows(table, append([]string{"0", "ok", "1", "1"}, cells...)...))
		}
		f.rejects(insert("1", "abcd", "1", "1"), target.BadValue, "s")
		f.rejects(insert("1", "ab ", "1", "1"), target.BadValue, "s")
		f.rejects(insert("1", "a", "1.25", "1"), target.BadValue, "d")
		f.rejects(insert("1", "a", "60", "1"), target.BadValue, "")
		f.rejects(insert("0", "x", "1", "1"), target.Duplicate, "")
		f.rejects(insert("1", "x", "1", "2"), target.Reference, "")
		f.holds("SELECT id FROM t")
		f.must(insert())
		f.holds("SELECT id FROM t", "0")
	})
}

func TestUpsertMatchesOnTheKeyAlone(t *testing.T) {
	each(t, func(f *fixture) {
		for _, unique := range []string{"", ", UNIQUE (s)", ", UNIQUE (s(1))"} {
			f.exec("DROP TABLE IF EXISTS child, t",
				"CREATE TABLE t (id int PRIMARY KEY, s varchar(9), u datetime DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP"+unique+")",
				"CREATE TABLE child (p int, FOREIGN KEY (p) REFERENCES t (id) ON DELETE CASCADE)",
				"INSERT INTO t VALUES (1, 'p', '2001-01-01'), (2, 'q', '2001-01-01')", "INSERT INTO child VALUES (1)")
			table := f.table("t")
			f.must(f.Transact(f.ctx, func(tx target.Tx) error {
				if unique != "" {
					f.rejects(tx.Try(f.ctx, func() error { return tx.Upsert(f.ctx, rows(table, "1", "y", "2002-02-02", "9", "q", "2002-02-02")) }), target.Duplicate, "")
				}
				return tx.Upsert(f.ctx, rows(table, "1", "x", "2001-01-01", "3", "r", "2003-03-03"))
			}))
			undo := errors.New("undo")
			if err := f.Transact(f.ctx, func(tx target.Tx) error {
				return errors.Join(tx.Upsert(f.ctx, rows(table, "1", "z", "2001-01-01", "4", "w", "2001-01-01")), undo)
			}); err.Error() != undo.Error() {
				f.Fatal(err)
			}
			f.holds("SELECT id, s, YEAR(u) FROM t ORDER BY id", "1,x,2001", "2,q,2001", "3,r,2003")
			f.holds("SELECT p FROM child", "1")
		}
		f.exec("CREATE TABLE prefixed (k text, n int, PRIMARY KEY (k(2)))", "INSERT INTO prefixed VALUES ('abc', 1)")
		prefixed := f.table("prefixed")
		if key, _ := prefixed.Key(); !slices.Equal(key.Columns, []string{"k"}) {
			f.Errorf("the key is %v", key)
		}
		f.rejects(f.write(target.Tx.Upsert, rows(prefixed, "abd", "2")), target.Duplicate, "")
	})
}

func TestTableWithoutTransactionsIsRefused(t *testing.T) {
	each(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY) ENGINE=MyISAM", "INSERT INTO t VALUES (1)")
		table := f.table("t")
		var err error
		for _, how := range []func(target.Tx, context.Context, target.Rows) error{target.Tx.Insert, target.Tx.Upsert, target.Tx.Delete} {
			if err = f.write(how, rows(table, "2", "1")); fault.RemedyOf(err) == "" {
				f.Fatalf("got %v", err)
			}
		}
		f.holds("SELECT id FROM t", "1")
		f.exec(fault.RemedyOf(err))
		f.must(f.write(target.Tx.Delete, rows(table, "1")))
	})
}

func TestDeclaredKeysStayDistinct(t *testing.T) {
	each(t, func(f *fixture) {
		f.exec("CREATE TABLE loose (k varchar(1000) CHARSET latin1 PRIMARY KEY)")
		for name, columns := range map[string]row.Columns{"a": {{Name: "k", Type: row.Type{Kind: row.Text}}}, "b": f.table("loose").Columns} {
			table := f.create(name, columns, 0)
			if kind := table.Columns[0].Type; kind.Loose || kind.Collated {
				f.Errorf("the key is %s", kind)
			}
			f.must(f.write(target.Tx.Upsert, rows(table, "a", "A", "a ", "á")))
			f.holds("SELECT k FROM "+name+" ORDER BY k", "A", "a", "a ", "á")
		}
	})
}

func TestDeclareFitsTheLimitsOfInnoDB(t *testing.T) {
	repeat := func(n int, types ...row.Type) (columns row.Columns) {
		for i := range n {
			columns = append(columns, row.Column{Name: fmt.Sprint("c", i), Type: types[i%len(types)]})
		}
		return columns
	}
	text := func(length int) row.Type { return row.Type{Kind: row.Text, Length: length} }
	each(t, func(f *fixture) {
		f.create("long", repeat(150, text(255), text(20000)))
		short := f.create("short", repeat(150, text(60), row.Type{Kind: row.Text, Length: 50, Padded: true}), 0)
		f.must(f.write(target.Tx.Insert, rows(short, slices.Repeat([]string{strings.Repeat("🙂", 50)}, 150)...)))
		keyed := f.create("keyed", repeat(6, text(0), text(10), row.Type{Kind: row.Bytes}, row.Type{Kind: row.UUID}, row.Type{Kind: row.JSON},
			row.Type{Kind: row.Decimal}), 0, 1, 2, 3, 4, 5)
		if a, b := keyed.Columns[0].Type.Length, keyed.Columns[1].Type.Length; a < 200 || b != 10 {
			f.Errorf("the key's texts hold %d and %d characters", a, b)
		}
		f.create("decimals", repeat(4, row.Type{Kind: row.Decimal, Precision: 3, Scale: -2}, row.Type{Kind: row.Decimal, Precision: 2, Scale: 5},
			row.Type{Kind: row.Decimal, Precision: 66}, row.Type{Kind: row.Decimal, Precision: 40, Scale: 39}))
		f.holds("SELECT column_type FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'decimals' ORDER BY column_name",
			"decimal(5,0)", "decimal(5,5)", "longtext", "longtext")
		for _, names := range [][2]string{{"a", "A"}, {"a", "b "}, {"a", strings.Repeat("é", 65)}, {"a", "🙂"}} {
			if _, err := f.Declare(f.ctx, row.Columns{{Name: names[0]}, {Name: names[1]}}, nil); fault.RemedyOf(err) == "" {
				f.Errorf("%q gave %v", names, err)
			}
		}
	})
}

func TestAlterKeepsTheRestOfAColumn(t *testing.T) {
	each(t, func(f *fixture) {
		f.exec("CREATE TABLE t (`a\n  b` varchar(20) COLLATE utf8mb4_bin NOT NULL DEFAULT ' NOT NULL' COMMENT 'x,\n''y', " +
			"id int unsigned NOT NULL AUTO_INCREMENT PRIMARY KEY, e enum('a) b') NOT NULL, j json NOT NULL)")
		f.must(f.Alter(f.ctx, f.table("t"), target.Widen, target.Definition{Name: "a\n  b", Type: "varchar(30)" + unicodeText}))
		f.must(f.Alter(f.ctx, f.table("t"), target.Widen, target.Definition{Name: "id", Type: "bigint unsigned"}))
		for _, name := range []string{"a\n  b", "e", "j"} {
			f.must(f.Alter(f.ctx, f.table("t"), target.AllowNull, target.Definition{Name: name}))
		}
		f.exec("INSERT INTO t () VALUES ()")
		f.holds("SELECT * FROM t", " NOT NULL,1,<NULL>,<NULL>")
		f.holds("SELECT column_type, collation_name, column_comment, is_nullable FROM information_schema.columns "+
			"WHERE table_schema = DATABASE() AND ordinal_position = 1", "varchar(30),utf8mb4_bin,x,\n'y,YES")
		if kind := f.table("t").Columns[3].Type.Kind; kind != row.JSON {
			f.Errorf("j is %s", kind)
		}
	})
}

func TestAttachments(t *testing.T) {
	each(t, func(f *fixture) {
		columns := row.Columns{{Name: "id", Type: row.Type{Kind: row.Int, Bits: 32}}, {Name: "n", Type: row.Type{Kind: row.Int, Bits: 32}},
			{Name: "j", Type: row.Type{Kind: row.JSON}}}
		user := f.db.Account(f.T, "SELECT ON *")
		f.exec("CREATE TABLE other (id int PRIMARY KEY)")
		for i, c := range [][2]string{
			{"DO 1", ""}, {"CREATE VIEW v AS SELECT id FROM {}", "view v"}, {"GRANT SELECT ON {} TO " + user.User, "grant to"},
			{"CREATE TRIGGER g BEFORE INSERT ON {} FOR EACH ROW SET NEW.n = 1", "trigger g"},
			{"CREATE TABLE c (p int, FOREIGN KEY (p) REFERENCES {} (id))", "of c"}, {"ALTER TABLE {} ADD FOREIGN KEY (id) REFERENCES other (id)", "foreign key"},
			{"CREATE INDEX x ON {} (n)", "index x"}, {"ALTER TABLE {} ALTER n SET DEFAULT 1", "default of n"}, {"ALTER TABLE {} COMMENT 'c'", "comment"},
			{"ALTER TABLE {} ADD CHECK (n > 0)", "check"}, {"ALTER TABLE {} PARTITION BY HASH (id)", "partitioned"},
		} {
			table := f.create(fmt.Sprint("t", i), columns, 0)
			f.exec(strings.ReplaceAll(c[0], "{}", table.Name.Table))
			found, err := f.Attachments(f.ctx, table)
			if err != nil || len(found) != min(1, len(c[1])) || !strings.Contains(strings.Join(found, ""), c[1]) {
				f.Errorf("%s: got %q, %v", c[0], found, err)
			}
		}
		if found, err := f.as(user.URL, true).Attachments(f.ctx, &source.Table{Name: source.Name{Table: "t3"}}); !strings.Contains(fmt.Sprint(found), "triggers") {
			f.Errorf("an account that cannot see triggers got %q, %v", found, err)
		}
	})
}

func TestBlankEnumsHideNoOtherWarning(t *testing.T) {
	each(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, e enum('a') NOT NULL, s varchar(1))", "CREATE TABLE u LIKE t")
		table := f.table("t")
		var cells []string
		for i := range 2000 {
			cells = append(cells, fmt.Sprint(i), "", "x")
		}
		for _, how := range []func(target.Tx, context.Context, target.Rows) error{target.Tx.Insert, target.Tx.Upsert} {
			f.rejects(f.write(how, rows(table, append(cells, "-1", "a", "too long")...)), target.BadValue, "")
			f.must(f.write(how, rows(table, cells...)))
		}
		copied := f.table("u")
		f.must(f.Transact(f.ctx, func(tx target.Tx) error { return tx.Refill(f.ctx, table, copied, table.Columns.Names()) }))
		f.holds("SELECT count(*), max(e + 0) FROM u", "2000,0")
	})
}

func TestAdmitTellsWhetherTheKeyIsTheOnlyUniqueIndex(t *testing.T) {
	each(t, func(f *fixture) {
		for indexes, want := range map[string]bool{
			"PRIMARY KEY (a, `b``,`)": true, "UNIQUE `x (y` (`b``,` DESC, a) COMMENT '\n  UNIQUE KEY ', INDEX (c)": true,
			"PRIMARY KEY (a)": false, "PRIMARY KEY (a, c)": false, "PRIMARY KEY (a, `b``,`(2))": false, "INDEX (a, `b``,`)": false,
			"PRIMARY KEY (a, `b``,`), UNIQUE (c)": false,
		} {
			f.exec("DROP TABLE IF EXISTS t", "CREATE TABLE t (a int, `b``,` varchar(9), c int, "+indexes+")")
			table := f.table("t")
			s, err := f.pool.begin(f.ctx)
			f.must(err)
			err = s.Admit(f.ctx, table)
			got := s.onlyUniqueBy(table.Name, []string{"a", "b`,"})
			if s.Close(); err != nil || got != want {
				f.Errorf("%s: %t, %v", indexes, got, err)
			}
		}
	})
}
