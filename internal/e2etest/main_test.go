// Package e2etest tries the commands as users do: the real binary, on real servers, judged by the databases' own drivers.
package e2etest

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"etlctl/internal/clitest"
	"etlctl/internal/testdb"
)

func TestMain(m *testing.M) { clitest.Main(m) }

type pair = clitest.Pair

// hot is incr with the wheel off, so that no scan can hide what the cursor or the log misses.
func hot(more ...string) []string {
	return slices.Concat([]string{"incr", "--apply", "--cycle", "1000h"}, more)
}

// warm is a whole revolution, with no cursor before it and no check of the target after.
func warm(more ...string) []string {
	return slices.Concat([]string{"wheel-scan", "--all", "--apply"}, more)
}

func family(db *testdb.DB) testdb.Family { return db.Server.Family }

// timeType is a zoneless time with microseconds.
func timeType(db *testdb.DB) string {
	if family(db) == testdb.Postgres {
		return "timestamp(6)"
	}
	return "datetime(6)"
}

const rowsOfT = "SELECT id, v FROM t"

// plain makes a table that only the wheel can follow, with the rows 1 to n.
func plain(t *testing.T, db *testdb.DB, n int) {
	t.Helper()
	db.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, v varchar(40))")
	clitest.Fill(t, db, "t", "#, 'v#'", 1, n)
}

// stamped makes a table with an indexed update time, with the rows 1 to n all stamped long ago.
func stamped(t *testing.T, db *testdb.DB, n int) {
	t.Helper()
	db.Exec(t, fmt.Sprintf("CREATE TABLE t (id integer PRIMARY KEY, v varchar(40), updated_at %s NULL)", timeType(db)),
		"CREATE INDEX t_updated ON t (updated_at)")
	clitest.Fill(t, db, "t", "#, 'v#', '2020-01-01 00:00:00'", 1, n)
}

// tables lists a database's tables, etlctl's own among them.
func tables(t *testing.T, db *testdb.DB) []string {
	t.Helper()
	return clitest.Lines(db.Rows(t, map[testdb.Family]string{
		testdb.Postgres: "SELECT tablename FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema')",
		testdb.MySQL:    "SELECT table_name FROM information_schema.tables WHERE table_schema = database() AND table_type = 'BASE TABLE'",
		testdb.SQLite:   "SELECT name FROM sqlite_schema WHERE type = 'table'",
	}[family(db)]))
}

// stateFiles lists the files of the one table's state that match a pattern.
func stateFiles(t *testing.T, p *pair, pattern string) []string {
	t.Helper()
	files, err := filepath.Glob(p.Path(".etlctl", "tables", "*", pattern))
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// everyTarget runs a test with each engine as the target.
func everyTarget(t *testing.T, test func(*testing.T, *pair)) {
	t.Helper()
	t.Parallel()
	clitest.Pairs(t, test, "pg>pg18", "pg>mysql", "pg>mariadb", "pg>sqlite")
}

func ring(t *testing.T, test func(*testing.T, *pair)) {
	t.Helper()
	t.Parallel()
	clitest.Ring(t, test)
}

func one(t *testing.T, source, target string) *pair {
	t.Helper()
	t.Parallel()
	return clitest.NewPair(t, source, target)
}
