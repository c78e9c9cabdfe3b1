package postgres

import (
	"strings"
	"testing"

	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/testdb"
)

// subjectOf takes a key of integers.
func subjectOf(t *testing.T, e *Engine, name, updateTime string, key ...string) source.Subject {
	t.Helper()
	table := describe(t, e, name)
	s := source.Subject{Table: table, Key: key, UpdateTime: updateTime}
	if key != nil {
		s.Page = &source.Query{Table: table, Columns: table.Columns, By: table.Columns.Pick(table.Columns.Indexes(key)), Order: source.Ascending, Limit: 1000}
		for range key {
			s.Page.After = append(s.Page.After, row.IntValue(1))
		}
	}
	return s
}

func inspect(t *testing.T, e *Engine, name, updateTime string, key ...string) source.Facts {
	t.Helper()
	facts, err := e.Inspect(t.Context(), []source.Subject{subjectOf(t, e, name, updateTime, key...)})
	must(t, err)
	return facts[0]
}

func wantFinding(t *testing.T, f source.Finding, verdict source.Verdict, words string) source.Finding {
	t.Helper()
	if f.Verdict != verdict || !strings.Contains(f.Detail, words) {
		t.Fatalf("got %+v, want %s with %q", f, verdict, words)
	}
	return f
}

func TestRemediesLiftEachFallback(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.Exec(t, `CREATE TABLE "Order" (a int NOT NULL, "user" int NOT NULL, "Seen at" timestamp DEFAULT now(), other timestamp);
			INSERT INTO "Order" SELECT i, i FROM generate_series(1, 2000) i;
			CREATE TABLE parted (a int NOT NULL, "user" int NOT NULL, "Seen at" timestamp DEFAULT now(), other timestamp) PARTITION BY HASH (a);
			CREATE TABLE p0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
			CREATE TABLE p1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1); INSERT INTO parted TABLE "Order"`)
		e := open(t, db.ReaderURL(t))
		for _, name := range []string{"Order", "parted"} {
			facts := inspect(t, e, name, "Seen at", "a", "user")
			wantFinding(t, facts.Snapshot, source.Yes, "repeatable read")
			wantFinding(t, facts.LateCommits, source.Yes, "pg_locks")
			wantFinding(t, facts.Alter, source.No, "the owner is "+testdb.Admin)
			wantFinding(t, inspect(t, e, name, "other").Upkeep, source.No, "application")
			paste(t, db, wantFinding(t, facts.Paging, source.No, "each page").Remedy)
			paste(t, db, wantFinding(t, facts.Upkeep, source.Partly, "default").Remedy)
			paste(t, db, facts.DDL.IndexUpdateTime+";"+facts.DDL.AddUpdateTime+";"+facts.DDL.AddBucket+";"+facts.DDL.AddKey)

			facts, table := inspect(t, e, name, "Seen at", "a", "user"), describe(t, e, name)
			wantFinding(t, facts.Paging, source.Yes, "seeks in")
			wantFinding(t, facts.Upkeep, source.Yes, "trigger")
			equal(t, "kept up", table.AutoUpdated, []string{"Seen at", "updated_at"})
			for _, column := range []string{"Seen at", "updated_at", "etl_bucket"} {
				equal(t, column+" is indexed", table.Indexed([]string{column}), true)
			}
			equal(t, "has a new key", table.Indexed([]string{"etl_id"}), !table.Partitioned)
			equal(t, "buckets", db.Rows(t, "SELECT min(etl_bucket), max(etl_bucket) FROM "+quote(name)), [][]string{{"0", "127"}})
			equal(t, "an update is stamped", db.Value(t, "UPDATE "+quote(name)+" SET other = NULL WHERE a = 1 RETURNING updated_at = now()"), "t")
		}
	})
}

func TestOneBrokenSubjectLeavesTheOthersInspected(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.Exec(t, "CREATE TABLE gone (id int); CREATE UNLOGGED TABLE t (id int PRIMARY KEY); CREATE VIEW v AS TABLE t")
		account := db.Reader(t)
		db.Exec(t, "ALTER TABLE t OWNER TO "+account.User)
		e := open(t, account.URL)
		subjects := []source.Subject{subjectOf(t, e, "t", "", "id"), subjectOf(t, e, "gone", "", "id"), subjectOf(t, e, "v", "", "id")}
		db.Exec(t, "DROP TABLE gone")
		facts, err := e.Inspect(t.Context(), subjects)
		must(t, err)
		wantFinding(t, facts[0].Paging, source.Yes, "t_pkey")
		wantFinding(t, facts[1].Snapshot, source.Unknown, "no such table")
		wantFinding(t, facts[2].Paging, source.Yes, "t_pkey")
		wantFinding(t, facts[2].Log, source.No, "only tables")
		equal(t, "warnings", len(facts[0].Warnings), 1)
		paste(t, db, wantFinding(t, facts[0].Alter, source.Partly, "no index").Remedy)
		wantFinding(t, inspect(t, e, "t", "").Alter, source.Yes, "")
	})
}

func TestRemediesPrepareAServerForTheLog(t *testing.T) {
	t.Parallel()
	s := testdb.Start(t, "pg", "wal_level=replica")
	db := s.NewDB(t)
	db.Exec(t, "CREATE TABLE t (id int PRIMARY KEY)")
	log := func() source.Finding { return inspect(t, open(t, db.URL), "t", "", "id").Log }
	paste(t, db, wantFinding(t, log(), source.No, "wal_level is replica").Remedy)
	// The server's command line wins over ALTER SYSTEM.
	s.Restart(t, "wal_level="+db.Value(t, "SELECT setting FROM pg_file_settings WHERE name = 'wal_level'"), "max_replication_slots=1")
	db = s.DB(t, db.Name)
	paste(t, db, wantFinding(t, log(), source.Yes, "without limit").Remedy)
	db.Await(t, "SHOW max_slot_wal_keep_size", "10GB")
	wantFinding(t, log(), source.Yes, "up to 10GB")

	p := tapInto(t, db, "t")
	paste(t, db, wantFinding(t, log(), source.No, "no replication slot is free").Remedy)

	db.Exec(t, "ALTER SYSTEM SET max_slot_wal_keep_size = 0", "SELECT pg_reload_conf()", "INSERT INTO t VALUES (1)")
	for db.Value(t, "SELECT wal_status FROM pg_replication_slots") != "lost" {
		db.Exec(t, "SELECT pg_switch_wal()", "CHECKPOINT")
	}
	db.Exec(t, "ALTER SYSTEM RESET max_slot_wal_keep_size", "SELECT pg_reload_conf()")
	p.recovers("lost its WAL")
}
