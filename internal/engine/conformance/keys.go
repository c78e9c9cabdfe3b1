package conformance

import (
	"fmt"
	"strings"
	"testing"

	"etlctl/internal/testdb"
)

// Key is a primary key with awkward values, all of which every engine can hold.
type Key struct {
	// Types has the type of each column.
	Types []string
	// Rows has the SQL of each key's values, separated by commas.
	Rows []string
	// Only names the one server that has it, or is "".
	Only string
}

func key(types string, rows ...string) Key { return Key{Types: strings.Split(types, "; "), Rows: rows} }

func (k Key) only(server string) Key {
	k.Only = server
	return k
}

var (
	// distinctWords differ in every collation, and sort differently in most.
	distinctWords = []string{"'a-c'", "'ab'", "'B'", "''", "'it''s'", "'é'", "'10'", "'9'"}
	// closeWords are one word in some collations.
	closeWords = []string{"'a'", "'A'", "'a '", "'á'", "'🙂'", "'🙃'"}
	uuids      = []string{"'" + uuid + "'", "'00000000-0000-0000-0000-000000000000'", "'ffffffff-0000-1000-8000-000000000001'", "'00000001-ffff-1000-8000-000000000001'"}
	binaries   = []string{"x''", "x'00'", "x'0000'", "x'00ff'", "x'27'", "x'5c'", "x'ff'"}
	pairs      = []string{"1, 'b'", "1, 'C'", "2, 'a'", "2, ''", "-1, 'z'", "1, 'a'"}
)

var keys = map[testdb.Family][]Key{
	testdb.Postgres: {
		key("bigint", leastInt, "-1", "0", "9007199254740993", "9007199254740992", mostInt),
		key("uuid", uuids...),
		key("text", distinctWords...),
		key("text", closeWords...),
		key(`varchar(9) COLLATE "C"`, closeWords...),
		key("text COLLATE nocase", distinctWords...),
		key("char(4)", distinctWords...),
		key("bytea", `'\x'`, `'\x00'`, `'\x0000'`, `'\x00ff'`, `'\x27'`, `'\xff'`),
		key("date", "'0007-03-02'", "'1999-12-31'", "'2000-01-01'"),
		key("timestamptz", "'2026-01-01 00:00:00.000001+00'", "'2026-01-01 00:00+00'", "'2026-01-01 00:00+05'"),
		key("numeric(6,2)", "-10", "-9.5", "0", "1.5", "10"),
		key("numeric", "1.500", "0.00", "-2", "100"),
		key("real", "0.1", "-1", "16777215"),
		key("mood", "'a'", "'m'", "'z'"),
		key("bit(3)", "'101'", "'000'", "'011'"),
		key("inet", "'10.0.0.1'", "'9.0.0.1'", "'::1'"),
		key("int; text", pairs...),
		key("boolean; time; smallint", "true, '24:00', 1", "true, '24:00', 0", "false, '24:00', 2", "true, '00:00:00.5', 3"),
	},
	testdb.MySQL: {
		key("bigint", leastInt, "-1", "0", "9007199254740993", "9007199254740992", mostInt),
		key("bigint unsigned", "0", "9", "10", mostInt, "18446744073709551614", mostUint),
		key("uuid", uuids...).only("mariadb"),
		key("varchar(9)", distinctWords...),
		key("char(4) CHARSET latin1", distinctWords...),
		key("varchar(9) COLLATE utf8mb4_bin", distinctWords...),
		key("varchar(9) COLLATE utf8mb4_0900_bin", closeWords...).only("mysql"),
		key("varchar(9) COLLATE utf8mb4_nopad_bin", closeWords...).only("mariadb"),
		key("varbinary(9)", binaries...),
		key("binary(3)", "x'AB0000'", "x'AB0001'", "x''"),
		key("date", "'0007-03-02'", "'1999-12-31'", "'2000-01-01'"),
		key("timestamp(6)", "'2026-01-01 00:00:00.000001'", "'2026-01-01 00:00:00'", "'1999-01-01 00:00:00'"),
		key("time(1)", "'-00:00:00.1'", "'100:00:00'", "'24:00:00'", "'-10:00:00'"),
		key("decimal(30,2)", "-10", "-9.5", "0", "1.5", "1000000000000000000000.01", "1000000000000000000000.02"),
		key("float", "0.1", "-1", "16777215"),
		key("enum('z','2','1','a')", "'a'", "'1'", "'2'", "'z'"),
		key("set('z','a')", "''", "'a'", "'z'", "'z,a'"),
		key("bit(9)", "0", "49", "1", "511"),
		key("int; varchar(9)", pairs...),
		key("enum('z','a'); bit(1); year", "'a', 1, 2000", "'a', 0, 2001", "'z', 1, 1999", "'a', 1, 0"),
	},
	testdb.SQLite: {
		key("INTEGER", leastInt, "-1", "0", "9007199254740993", "9007199254740992", mostInt),
		key("INT", "9", "10", "'word'", "1.5"),
		key("UUID", uuids...),
		key("TEXT", closeWords...),
		key("TEXT COLLATE NOCASE", distinctWords...),
		key("BLOB", binaries...),
		key("DATE", "'0007-03-02'", "'1999-12-31'", "'2000-01-01'"),
		key("DATETIME", "'2026-01-01 10:00:00'", "'2026-01-01T10:00:00'", "'2026-01-01 09:00:00Z'", "'2026-01-01'", "1700000000"),
		key("NUMERIC(6,2)", "-10", "-9.5", "0", "1.5", "10"),
		key("REAL", "0.1 + 0.2", "0.3", "-1", "1e300"),
		key("", "9", "10", "'a'", "'007'", "0.5"),
		key("INT; TEXT", pairs...),
	},
}

// Keys returns the kinds of key that a server has.
func Keys(s *testdb.Server) []Key {
	var all []Key
	for _, k := range keys[s.Family] {
		if k.Only == "" || k.Only == s.Name {
			all = append(all, k)
		}
	}
	return all
}

func (k Key) String() string { return strings.Join(k.Types, ", ") }

// Columns returns the names of the key's columns.
func (k Key) Columns() []string {
	names := make([]string, len(k.Types))
	for i := range names {
		names[i] = fmt.Sprint("k", i)
	}
	return names
}

// Create makes a table of the key's columns and then n, which numbers its rows from 0.
func (k Key) Create(t testing.TB, db *testdb.DB, table string) {
	t.Helper()
	var columns, rows []string
	for i, name := range k.Columns() {
		columns = append(columns, name+" "+k.Types[i]+" NOT NULL")
	}
	for n, values := range k.Rows {
		rows = append(rows, fmt.Sprintf("(%s, %d)", values, n))
	}
	run(t, db, fmt.Sprintf("CREATE TABLE %s (%s, n int, PRIMARY KEY (%s))", table, strings.Join(columns, ", "), strings.Join(k.Columns(), ", ")),
		"INSERT INTO "+table+" VALUES "+strings.Join(rows, ", "))
}
