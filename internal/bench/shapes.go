package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"etlctl/internal/testdb"
)

// A shape is a kind of database, other than one large table with an integer key. It is built on PostgreSQL, from which
// etlctl copies it to the engine that is measured.
type shape struct {
	name   string
	tables int
	// share is the run's rows over this shape's, and 0 means 1,000 rows.
	share float64
	// columns are selected for each i, and key names some of them.
	columns, key string
	// delay is added to each round trip, to the source and to the target.
	delay time.Duration
	// everyCommand adds those that do not read or write the whole table, or do only one of the two.
	everyCommand bool
}

const plainColumns = "(i * 48271 % 500000)::int AS n, md5(i::text) || md5((-i)::text) AS note, timestamp '2020-01-01' + i * interval '3 seconds' AS at"

var shapes = []shape{
	{name: "200-tables", tables: manyTables, columns: "i AS id, " + plainColumns, key: "id"},
	{name: "integer-key", share: 5, columns: "i AS id, " + plainColumns, key: "id"},
	{name: "uuid-key", share: 5, columns: "md5(i::text)::uuid AS id, " + plainColumns, key: "id"},
	{name: "collated-key", share: 5, columns: "translate(md5(i::text), 'bdf135', 'BDFgHi')::varchar(40) AS id, " + plainColumns, key: "id"},
	{name: "composite-key", share: 5, columns: "(i / 7)::int AS a, (i % 7)::int AS b, " + plainColumns, key: "a, b"},
	{name: "200-columns", share: 100, columns: "i AS id, " + wideColumns(), key: "id"},
	{name: "1mb-values", share: 25_000, columns: "i AS id, (SELECT string_agg(md5((i + j)::text), '') FROM generate_series(1, 32768) j) AS note", key: "id"},
	{name: "20ms-link", share: 5, columns: "i AS id, " + plainColumns, key: "id", delay: 20 * time.Millisecond},
}

func wideColumns() string {
	var all []string
	for c := range 199 {
		all = append(all, fmt.Sprintf([]string{"(i * %d)::bigint AS c%[1]d", "'v' || i * %d AS c%[1]d"}[c%2], c))
	}
	return strings.Join(all, ", ")
}

// sizes are the shapes on which every command is timed.
var sizes = []shape{
	{name: "small", columns: "i AS id, " + plainColumns, key: "id", everyCommand: true},
	{name: "large", share: 0.5, columns: "i AS id, " + plainColumns, key: "id", everyCommand: true},
}

var shapeCases = slices.Concat(onEachEngine("shapes", shapes), onEachEngine("commands", sizes))

func onEachEngine(name string, shapes []shape) (all []benchCase) {
	for _, engine := range []string{"pg", "mariadb", "mysql", "sqlite"} {
		for _, s := range shapes {
			if s.delay == 0 || engine != "sqlite" {
				all = append(all, benchCase{name + "-" + engine + "/" + s.name, func(l *lab) ([]result, error) { return s.measure(l, engine) }})
			}
		}
	}
	return all
}

func (s shape) rows(l *lab) int {
	if s.share == 0 {
		return 1000
	}
	return max(10, int(float64(l.rows)/s.share))
}

// script returns a statement for each table, with the table's name in place of each @.
func (s shape) script(statement string) string {
	var all strings.Builder
	for i := range max(1, s.tables) {
		all.WriteString(strings.ReplaceAll(statement, "@", fmt.Sprint("t", i)) + "\n")
	}
	return all.String()
}

func (s shape) build(l *lab, engine string) (database, error) {
	seed, err := l.scratch("pg", "")
	if err == nil {
		_, err = seed.query(s.script(fmt.Sprintf("CREATE TABLE @ AS SELECT %s FROM generate_series(1, %d::bigint) i; ALTER TABLE @ ADD PRIMARY KEY (%s); VACUUM (FREEZE, ANALYZE) @;",
			s.columns, s.rows(l), s.key)))
	}
	if err != nil || engine == "pg" {
		return seed, err
	}
	built, err := l.scratch(engine, "")
	if err == nil {
		err = job{source: seed, target: built, tables: "*"}.run(counts{}, "snapshot", "--apply")
	}
	if err == nil && built.server.Family == testdb.MySQL && strings.Contains(s.name, "collated") {
		err = built.exec("ALTER TABLE t0 MODIFY id varchar(40) COLLATE utf8mb4_unicode_ci NOT NULL")
	}
	return built, err
}
