package postgres

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/target"
	"etlctl/internal/testdb"
)

func TestUpsertOnEveryKindOfTable(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.Exec(t, `CREATE EXTENSION citext;
			CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, v int);
			CREATE TABLE parted (id int PRIMARY KEY, v int) PARTITION BY LIST (id);
			CREATE TABLE one PARTITION OF parted FOR VALUES IN (1); CREATE TABLE rest PARTITION OF parted DEFAULT;
			CREATE TABLE parent (id int PRIMARY KEY, v int); CREATE TABLE heir () INHERITS (parent); INSERT INTO heir VALUES (1, 7), (2, 7);
			CREATE TABLE wider (id int PRIMARY KEY, v int, n serial, twice int GENERATED ALWAYS AS (v * 2) STORED);
			CREATE TABLE counted (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v int);
			CREATE TABLE numbered (id int PRIMARY KEY, v int, n int GENERATED ALWAYS AS IDENTITY);
			CREATE TABLE bare (id int PRIMARY KEY); CREATE TABLE loose (id citext PRIMARY KEY)`)
		e := open(t, db.URL)
		for _, c := range []struct{ table, columns, first, then, want string }{
			{"deferred", "id,v", "1,0", "1,5 2,6", "(1,5) (2,6)"},
			{"parted", "id,v", "1,0", "1,5 2,6", "(1,5) (2,6)"},
			{"parent", "id,v", "1,0", "1,5 2,6", "(1,5) (1,7) (2,6) (2,7)"},
			{"wider", "id,v", "1,0", "1,5 2,6", "(1,5,1,10) (2,6,2,12)"},
			{"counted", "id,v", "8,0", "8,5 9,6", "(8,5) (9,6)"},
			{"numbered", "id,v,n", "1,0,8", "1,5,8 2,6,9", "(1,5,8) (2,6,9)"},
			{"bare", "id", "1", "1 2", "(1) (2)"},
			{"loose", "id", "bob", "Bob", "(Bob)"},
		} {
			table := describe(t, e, c.table)
			must(t, insert(t, e, rowsFor(table, c.columns, c.first)))
			must(t, upsert(t, e, rowsFor(table, c.columns, strings.Fields(c.then)...)))
			equal(t, c.table, content(t, db, c.table), c.want)
		}
		wantRejection(t, upsert(t, e, rowsFor(describe(t, e, "numbered"), "id,v,n", "1,5,99")), target.BadValue)
		wantRejection(t, upsert(t, e, rowsFor(describe(t, e, "numbered"), "id,n", "1,99")), target.BadValue)
		wantRejection(t, upsert(t, e, rowsFor(describe(t, e, "loose"), "id", "bob", "BOB")), target.Duplicate)
	})
}

func TestRejectionsComeFromTheStatement(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.Exec(t, `CREATE TABLE parent (id int PRIMARY KEY);
			CREATE TABLE t (id int PRIMARY KEY, p int REFERENCES parent DEFERRABLE INITIALLY DEFERRED, u int UNIQUE DEFERRABLE INITIALLY DEFERRED,
				s text, a inet, b bit(2), short varchar(2)[]);
			CREATE INDEX ON t (s); INSERT INTO t (id, u) VALUES (0, 1);
			CREATE FUNCTION picky() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				IF NEW.s = 'raise' THEN RAISE 'no'; END IF;
				IF NEW.s = 'coded' THEN RAISE 'no' USING ERRCODE = 'U0001'; END IF;
				IF NEW.s = 'skip' THEN RETURN NULL; END IF;
				RETURN NEW; END $$;
			CREATE TRIGGER picky BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION picky()`)
		e, ctx := open(t, db.URL), t.Context()
		table := describe(t, e, "t")
		long := db.Value(t, "SELECT string_agg(md5(i::text), '') FROM generate_series(1, 400) i")
		for cell, cause := range map[string]target.Cause{"p=9": target.Reference, "u=1": target.Duplicate, "s=" + long: target.BadValue,
			"s=raise": target.BadValue, "s=coded": target.BadValue, "s=skip": target.BadValue, "a=nowhere": target.BadValue,
			"b=101": target.BadValue, "short={abc}": target.BadValue} {
			column, value, _ := strings.Cut(cell, "=")
			r := rowsFor(table, "id,"+column, "1,"+value)
			must(t, e.Transact(ctx, func(tx target.Tx) error {
				wantRejection(t, tx.Try(ctx, func() error { return tx.Insert(ctx, r) }), cause)
				wantRejection(t, tx.Try(ctx, func() error { return tx.Upsert(ctx, r) }), cause)
				return nil
			}))
		}
		equal(t, "rows", db.Value(t, "SELECT count(*) FROM t"), "1")
	})
}

func TestWritesAreDurableAndLookupsUseTheIndex(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.Exec(t, "ALTER DATABASE "+db.Name+" SET synchronous_commit = off", `CREATE TABLE t (id int PRIMARY KEY, s text DEFAULT current_setting('synchronous_commit'));
			CREATE TABLE big (a varchar(9) UNIQUE, b uuid, PRIMARY KEY (b, a));
			INSERT INTO big SELECT i, md5(i::text)::uuid FROM generate_series(1, 5000) i; ANALYZE big`)
		e := open(t, db.URL)
		must(t, upsert(t, e, rowsFor(describe(t, e, "t"), "id", "1")))
		equal(t, "synchronous_commit", content(t, db, "t"), "(1,on)")
		big := describe(t, e, "big")
		keys := read(t, e, big)
		for _, by := range []row.Columns{big.Columns[:1], big.Columns} {
			plan := db.Rows(t, "EXPLAIN SELECT FROM big WHERE "+match(by, keys, []int{1, 2, 3}))
			if !strings.Contains(fmt.Sprint(plan), "Index Cond") {
				t.Errorf("lookup by %v: %v", by.Names(), plan)
			}
		}
	})
}

var oneInteger = row.Columns{{Name: "id", Type: row.Type{Kind: row.Int, Bits: 32}}}

func TestAddKeyLetsReadersGoOnAndRacesSafely(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		e, ctx := open(t, db.URL), t.Context()
		layout := layoutOf(t, e, "t", oneInteger)
		must(t, e.Create(ctx, layout))
		reader := db.Conn(t)
		reader.Exec(t, "BEGIN", "TABLE t")
		add := func() error { return e.AddKey(ctx, layout) }
		first, second := meanwhile(add), meanwhile(add)
		db.Await(t, waiters, "2")
		equal(t, "built while the table is read", db.Value(t, `SELECT count(*) FROM pg_locks waiting JOIN pg_locks built USING (pid, database, relation)
			WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND relation = 't'::regclass
				AND NOT waiting.granted AND waiting.mode = 'AccessExclusiveLock' AND built.mode = 'ShareLock'`), "1")
		reader.Exec(t, "COMMIT")
		must(t, errors.Join(first(), second()))
		reader.Exec(t, "BEGIN", "LOCK t")
		must(t, add())
		equal(t, "indexes", db.Rows(t, "SELECT indisprimary FROM pg_index WHERE indrelid = 't'::regclass"), [][]string{{"t"}})
	})
}

func TestKeysAreNamedAfterTheirTables(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.Exec(t, "CREATE TABLE prev_pkey ()")
		e, ctx, long := open(t, db.URL), t.Context(), strings.Repeat("é", 31)
		for _, name := range []string{"t", "stage", long + "a", long + "b"} {
			must(t, e.Create(ctx, layoutOf(t, e, name, oneInteger)))
			must(t, e.AddKey(ctx, layoutOf(t, e, name, oneInteger)))
		}
		rename := func(renames ...target.Rename) error {
			return e.Transact(ctx, func(tx target.Tx) error { return tx.Rename(ctx, renames) })
		}
		must(t, rename(target.Rename{From: nameOf("t"), To: nameOf("prev")}, target.Rename{From: nameOf("stage"), To: nameOf("t")}))
		equal(t, "key", describe(t, e, "t").Indexes[0].Name, "t_pkey")
		equal(t, "key whose name is taken", describe(t, e, "prev").Indexes[0].Name, "prev_pkey1")

		tooLong := long + "ab"
		_, err := e.Declare(ctx, row.Columns{{Name: tooLong}}, nil)
		for _, err := range []error{err, e.Create(ctx, layoutOf(t, e, tooLong, oneInteger)), e.Drop(ctx, nameOf(tooLong)),
			rename(target.Rename{From: nameOf("t"), To: nameOf(tooLong)})} {
			wantFault(t, err, fault.Failed, "has 64 bytes")
		}
		found, err := e.Describe(ctx, []source.Name{nameOf(tooLong)})
		must(t, err)
		equal(t, "described under a longer name", len(found), 0)
	})
}

func TestWhatARenameWouldLeaveBehind(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		other := db.Reader(t).User
		e, ctx := open(t, db.URL), t.Context()
		layout := layoutOf(t, e, "t", append(oneInteger[:1:1], row.Column{Name: "s", Type: row.Type{Kind: row.Text}, NotNull: true}))
		for statement, want := range map[string]string{
			"SELECT 1":                                                "",
			"CREATE VIEW v AS TABLE t":                                "view v",
			"CREATE TABLE user_of_type (r t[])":                       "column r of table user_of_type",
			"GRANT UPDATE ON t TO " + other:                           "grants",
			"REVOKE SELECT ON t FROM " + other:                        "grants",
			"GRANT UPDATE (s) ON t TO " + other:                       "grants of column s",
			"ALTER TABLE t OWNER TO " + other:                         "owner " + other,
			"CREATE POLICY p ON t USING (true)":                       "policy p",
			"ALTER TABLE t ENABLE ROW LEVEL SECURITY":                 "row-level security",
			"CREATE PUBLICATION p FOR TABLE t":                        "publication p",
			"ALTER TABLE t REPLICA IDENTITY FULL":                     "replica identity",
			"ALTER TABLE t SET (fillfactor = 70)":                     "storage options",
			`ALTER TABLE t ALTER s TYPE text COLLATE "C"`:             "collation of column s",
			"ALTER TABLE t ALTER id ADD GENERATED ALWAYS AS IDENTITY": "sequence t_id_seq",
			"COMMENT ON COLUMN t.s IS 'x'":                            "comments",
		} {
			must(t, errors.Join(e.Create(ctx, layout), e.AddKey(ctx, layout)))
			db.Exec(t, statement)
			found, err := e.Attachments(ctx, describe(t, e, "t"))
			must(t, err)
			if got := strings.Join(found, "; "); !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("after %s: got %q, want %q", statement, got, want)
			}
			if want == "view v" {
				wantFault(t, e.Drop(ctx, layout.Name), fault.Failed, "view v depends on table t")
			}
			db.Exec(t, "DROP TABLE t CASCADE")
		}
	})
}
