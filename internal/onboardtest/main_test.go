// Package onboardtest tries what comes before a first sync: probe, init, ways to connect, and the shipped scripts.
package onboardtest

import (
	"encoding/json"
	"strings"
	"testing"

	"etlctl/internal/clitest"
	"etlctl/internal/testdb"
	"etlctl/probe"
)

func TestMain(m *testing.M) { clitest.Main(m) }

type pair = clitest.Pair

// probed is a line of probe --json.
type probed struct {
	probe.Report
	Table, Status string
	Target        probe.Plan
	SourceGrants  []string
}

func decode(t *testing.T, r *clitest.Result) (all []probed) {
	t.Helper()
	for line := range strings.Lines(r.Stdout) {
		var p probed
		must(t, json.Unmarshal([]byte(line), &p))
		all = append(all, p)
	}
	return all
}

// plan is what probe foresees for the one table.
func plan(p *pair, args ...string) probe.Plan {
	p.T.Helper()
	return decode(p.T, p.OK(append([]string{"probe"}, args...)...))[0].Target
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// columns lists every column of a database with its table, type and NOT NULL, as the server's catalog has them.
func columns(t *testing.T, db *testdb.DB, tables string) []string {
	t.Helper()
	return clitest.Lines(db.Rows(t, map[testdb.Family]string{
		testdb.Postgres: `SELECT relname, attname, format_type(atttypid, atttypmod), attnotnull FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
			WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND attnum > 0 AND relname LIKE `,
		testdb.MySQL: `SELECT table_name, column_name, column_type, is_nullable, collation_name, column_key FROM information_schema.columns
			WHERE table_schema = database() AND table_name LIKE `,
		testdb.SQLite: `SELECT s.name, c.name, c.type, c."notnull", c.pk FROM sqlite_schema s, pragma_table_info(s.name) c WHERE s.name LIKE `,
	}[db.Server.Family]+"'"+tables+"'"))
}

func plain(t *testing.T, db *testdb.DB, table string, rows int) {
	t.Helper()
	db.Exec(t, "CREATE TABLE "+table+" (id integer PRIMARY KEY, v varchar(40))")
	clitest.Fill(t, db, table, "#, 'v#'", 1, rows)
}

const rowsOfT = "SELECT id, v FROM t"

func everyTarget(t *testing.T, test func(*testing.T, *pair)) {
	t.Helper()
	t.Parallel()
	clitest.Pairs(t, test, "pg>pg18", "pg>mysql", "pg>mariadb", "pg>sqlite")
}
