package postgres

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/target"
	"etlctl/internal/testdb"
)

func TestMalformedURLsShowNoPassword(t *testing.T) {
	for _, text := range []string{
		"postgres://u:sec@ret@h/db", "postgres://u:sec/ret@h/db", "postgres://u:12/sec?ret=x@h/db", "postgres://h?password=sec@ret",
		"postgres://u:sec%ret@h/db", "postgres://u:secret@h:port/db", "postgres://u:secret/db", "postgres://u:secret@[::1/db",
		"postgres://h/db?password=sec&ret", "postgres://u:secret@h/db?sslmode=always", "postgres://u:secret@h/db?keepalives=yes",
		"postgres:/u:secret@h/db", "password=secret",
	} {
		_, err := Open(text, source.Options{Connections: 1})
		wantFault(t, err, fault.Failed, "URL")
		if message := err.Error(); strings.Contains(message, "sec") || strings.Contains(message, "ret") || fault.RemedyOf(err) == "" {
			t.Errorf("%s: %v; %s", text, err, fault.RemedyOf(err))
		}
	}
}

func TestAddress(t *testing.T) {
	for text, want := range map[string]string{
		"postgresql://u:p%40x@h:5432/shop?sslmode=require&connect_timeout=3": "postgres://h:5432/shop",
		"postgres://h:1/?user=me@corp&dbname=d":                              "postgres://h:1/d",
		"postgres://u@[::1]:1,b:2/d":                                         "postgres://[::1]:1,b:2/d",
		"postgres:///d?host=/run/pg&port=1":                                  "postgres://%2Frun%2Fpg:1/d",
	} {
		equal(t, text, open(t, text).Address(), want)
	}
}

func TestWaysToConnect(t *testing.T) {
	db := testdb.Get(t, "pg").NewDB(t)
	s := db.Server
	connects := func(text string) {
		t.Helper()
		_, err := open(t, text).List(t.Context())
		must(t, err)
	}
	connects(db.URL + "?keepalives=1&keepalives_idle=5&gssencmode=disable&fallback_application_name=x&tcp_user_timeout=9000")
	connects(fmt.Sprintf("postgres:///%s?host=%s&port=%d&user=%s&password=%s", db.Name, s.Dir, s.Port, testdb.Admin, s.Password))
	connects(strings.Replace(db.URL, "127.0.0.1", "localhost", 1) + "?hostaddr=127.0.0.1")

	bare, passfile := strings.Replace(db.URL, ":"+s.Password, "", 1), filepath.Join(t.TempDir(), "pgpass")
	must(t, os.WriteFile(passfile, []byte("*:*:*:*:"+s.Password+"\n"), 0o600))
	connects(bare + "?passfile=" + url.PathEscape(passfile))
	t.Setenv("PGPASSWORD", s.Password)
	connects(bare)
}

// paste runs a remedy as a person would.
func paste(t *testing.T, db *testdb.DB, statements string) {
	t.Helper()
	psql := db.Client(t)
	psql.Stdin = strings.NewReader(statements)
	if out, err := psql.CombinedOutput(); err != nil || statements == "" {
		t.Fatalf("%q: %v: %s", statements, err, out)
	}
}

// mend runs the remedy of each failure until there is none, and checks how many that took.
func mend(t *testing.T, db *testdb.DB, want int, try func() error) {
	t.Helper()
	for range want {
		err := try()
		wantFault(t, err, fault.Failed, "")
		paste(t, db, fault.RemedyOf(err))
	}
	must(t, try())
}

func TestRemediesGrantWhatIsMissing(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.Exec(t, "REVOKE CONNECT ON DATABASE "+db.Name+" FROM PUBLIC", `CREATE SCHEMA "S"; CREATE TABLE "S"."order" (id int PRIMARY KEY);
			INSERT INTO "S"."order" VALUES (1); ALTER TABLE "S"."order" ENABLE ROW LEVEL SECURITY`)
		e, ctx := open(t, db.Account(t).URL), t.Context()
		mend(t, db, 1, func() error { _, err := e.List(ctx); return err })
		table := describe(t, e, "S.order")
		mend(t, db, 3, func() error { return e.Read(ctx, whole(table), discard) })
		must(t, describe(t, e, "S.order").Unreadable)
		mend(t, db, 1, func() error { return upsert(t, e, rowsFor(table, "id", "2")) })
		mend(t, db, 1, func() error { return e.Create(ctx, layoutOf(t, e, "S.copy", table.Columns)) })
		mend(t, db, 1, func() error { return e.Create(ctx, layoutOf(t, e, "fresh.copy", table.Columns)) })
		mend(t, db, 1, func() error { return e.Drop(ctx, table.Name) })
	})
}

func TestUnreadable(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.Exec(t, `CREATE SCHEMA s; CREATE TABLE s.locked (id int); CREATE TABLE part (id int, pay int); CREATE TABLE hidden (id int);
			INSERT INTO hidden VALUES (1); ALTER TABLE hidden ENABLE ROW LEVEL SECURITY`)
		e := open(t, db.Account(t, "SELECT (id) ON part", "SELECT ON hidden").URL)
		wantFault(t, e.Read(t.Context(), whole(describe(t, e, "hidden")), discard), fault.Failed, "row-level security")
		part := describe(t, e, "part")
		part.Columns = part.Columns[:1]
		must(t, e.Snapshot(t.Context(), part, func(r source.Reader) error { return r.Read(t.Context(), whole(part), discard) }))
		for _, name := range []string{"s.locked", "part", "hidden"} {
			mend(t, db, 1, func() error { return describe(t, e, name).Unreadable })
			read(t, e, describe(t, e, name))
		}
	})
}

func TestAnAbsentServerIsTransientOnceItWasThere(t *testing.T) {
	t.Parallel()
	db := testdb.Get(t, "pg").NewDB(t)
	proxy := db.Server.Proxy(t)
	e := open(t, proxy.Via(db.URL))
	list := func() error { _, err := e.List(t.Context()); return err }
	proxy.Refuse(true)
	wantFault(t, list(), fault.Failed, "connect to "+e.Address())
	proxy.Refuse(false)
	must(t, list())
	proxy.Refuse(true)
	proxy.Cut()
	wantFault(t, list(), fault.Transient, "lost the connection")
	wantFault(t, list(), fault.Transient, "connect to")
	proxy.Refuse(false)
	must(t, list())
}

const waiters = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"

// meanwhile starts work, and returns the function that waits for it.
func meanwhile(work func() error) func() error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return func() error { return <-done }
}

func TestCancellingEndsTheStatementOnTheServer(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.Exec(t, "CREATE TABLE t (id int PRIMARY KEY)")
		e := open(t, db.URL+"?lock_timeout=5min")
		table := describe(t, e, "t")
		db.Conn(t).Exec(t, "BEGIN", "LOCK t")
		for _, work := range []func(context.Context) error{
			func(ctx context.Context) error { return e.Read(ctx, whole(table), discard) },
			func(ctx context.Context) error {
				return e.Transact(ctx, func(tx target.Tx) error { return tx.Insert(ctx, rowsFor(table, "id", "1")) })
			},
		} {
			ctx, cancel := context.WithCancel(t.Context())
			wait := meanwhile(func() error { return work(ctx) })
			db.Await(t, waiters, "1")
			cancel()
			equal(t, "error", wait(), context.Canceled)
			equal(t, "waiting statements", db.Value(t, waiters), "0")
		}
		wantFault(t, open(t, db.URL+"?lock_timeout=20ms").Read(t.Context(), whole(table), discard), fault.Transient, "lock timeout")
	})
}

func TestAnAccountsLimitsDoNotEndALongRead(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.Exec(t, "CREATE VIEW slow AS SELECT 1 AS id FROM pg_sleep(0.6)")
		account := db.Reader(t)
		table := describe(t, open(t, account.URL), "slow")
		db.Exec(t, "ALTER ROLE "+account.User+" SET statement_timeout = 500")
		equal(t, "rows", read(t, open(t, account.URL), table).Len(), 1)
	})
}

func TestThroughPgBouncer(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, r tstzrange); INSERT INTO t VALUES (1, '[2026-01-01 00:00Z,)')")
		e, ctx := open(t, db.PgBouncer(t).Via(db.URL)), t.Context()
		from := describe(t, e, "t")
		layout := layoutOf(t, e, "copy", from.Columns)
		must(t, e.Create(ctx, layout))
		must(t, e.AddKey(ctx, layout))
		must(t, e.PrepareLedger(ctx, "public"))
		to := describe(t, e, "copy")
		for range 5 {
			var rows *row.Chunk
			must(t, e.Snapshot(ctx, from, func(r source.Reader) error { rows = read(t, r, from); return nil }))
			equal(t, "value", read(t, e, from).At(0, 1).String(), `["2026-01-01 00:00:00+00",)`)
			r := target.Rows{Table: to, Columns: to.Columns, Key: []int{0}, Chunk: rows}
			must(t, e.Transact(ctx, func(tx target.Tx) error {
				err := tx.Upsert(ctx, r)
				wantRejection(t, tx.Try(ctx, func() error { return tx.Insert(ctx, r) }), target.Duplicate)
				return errors.Join(err, tx.Delete(ctx, rowsFor(to, "id", "1")), tx.Insert(ctx, r))
			}))
		}
		equal(t, "rows", content(t, db, "copy"), content(t, db, "t"))
		equal(t, "sessions left changed", db.Value(t, `SELECT count(*) FROM pg_stat_activity
			WHERE datname = current_database() AND (application_name = `+text(readerName)+` OR state ~ '^idle in')`), "0")
		facts, err := e.Inspect(ctx, []source.Subject{{Table: from, Key: []string{"id"}}})
		must(t, err)
		if log := facts[0].Log; log.Verdict != source.Yes && !strings.Contains(log.Detail, "server's own URL") {
			t.Errorf("log: %+v", log)
		}
	})
}

func TestOnAStandby(t *testing.T) {
	t.Parallel()
	primary := testdb.Start(t, "pg", "max_standby_streaming_delay=0")
	db := primary.NewDB(t)
	db.Exec(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
	account := db.Reader(t)
	standby := primary.Standby(t).DB(t, db.Name)
	standby.CatchUp(t, db)
	e, ctx := open(t, strings.Replace(account.URL, primary.Addr(), standby.Server.Addr(), 1)), t.Context()
	table := describe(t, e, "t")
	_, err := e.Now(ctx)
	must(t, err)

	err = e.Snapshot(ctx, table, func(r source.Reader) error {
		equal(t, "rows", read(t, r, table).Len(), 2)
		db.Exec(t, "DELETE FROM t WHERE id = 1", "VACUUM t", "INSERT INTO t VALUES (3)")
		standby.CatchUp(t, db)
		return r.Read(ctx, whole(table), discard)
	})
	wantFault(t, err, fault.Transient, "")
	equal(t, "rows", read(t, e, table).Len(), 2)

	standby.Conn(t).Exec(t, "BEGIN", "SELECT 1")
	now, err := e.Now(ctx)
	must(t, err)
	equal(t, "open", now.Open, nil)
	equal(t, "time", fmt.Sprint(now.Time.UnixMicro()), standby.Value(t, "SELECT (1e6 * extract(epoch FROM pg_last_xact_replay_timestamp()))::bigint"))

	facts := inspect(t, e, "t", "", "id")
	equal(t, "verdicts", []source.Verdict{facts.Log.Verdict, facts.Snapshot.Verdict, facts.Paging.Verdict, facts.LateCommits.Verdict, facts.Alter.Verdict},
		[]source.Verdict{source.No, source.Partly, source.Yes, source.No, source.No})
	paste(t, standby, facts.Snapshot.Remedy)
	standby.Await(t, "SHOW hot_standby_feedback", "on")
	equal(t, "snapshot", inspect(t, e, "t", "", "id").Snapshot.Verdict, source.Yes)
	equal(t, "remedy for writing", fault.RemedyOf(upsert(t, e, rowsFor(table, "id", "9"))), "give the URL of the primary")
}
