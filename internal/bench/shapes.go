package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"etlctl/internal/testdb"
)

// A shape is a kind of database, other than one large table with an integer key. It is built on PostgreSQL, from which
// etlctl copies it to the engine that is measured.
type shape struct {
	name   string
	tables int
	// share is the run's rows over this shape's, and 0 means 1,000 rows.
	share int
	// columns are selected for each i, and key names some of them.
	columns, key string
	// delay is added to each round trip, to the source and to the target.
	delay time.Duration
}

const plainColumns = "(i * 48271 % 500000)::int AS n, md5(i::text) || md5((-i)::text) AS note, timestamp '2020-01-01' + i * interval '3 seconds' AS at"

var shapes = []shape{
	{name: "1,000 rows", columns: "i AS id, " + plainColumns, key: "id"},
	{name: "200 tables", tables: manyTables, columns: "i AS id, " + plainColumns, key: "id"},
	{name: "integer key", share: 5, columns: "i AS id, " + plainColumns, key: "id"},
	{name: "UUID key", share: 5, columns: "md5(i::text)::uuid AS id, " + plainColumns, key: "id"},
	{name: "collated text key", share: 5, columns: "translate(md5(i::text), 'bdf135', 'BDFgHi')::varchar(40) AS id, " + plainColumns, key: "id"},
	{name: "composite key", share: 5, columns: "(i / 7)::int AS a, (i % 7)::int AS b, " + plainColumns, key: "a, b"},
	{name: "200 columns", share: 100, columns: "i AS id, " + wideColumns(), key: "id"},
	{name: "1 MB values", share: 25_000, columns: "i AS id, (SELECT string_agg(md5((i + j)::text), '') FROM generate_series(1, 32768) j) AS note", key: "id"},
	{name: "20 ms link", share: 5, columns: "i AS id, " + plainColumns, key: "id", delay: 20 * time.Millisecond},
}

func wideColumns() string {
	var all []string
	for c := range 199 {
		all = append(all, fmt.Sprintf([]string{"(i * %d)::bigint AS c%[1]d", "'v' || i * %d AS c%[1]d"}[c%2], c))
	}
	return strings.Join(all, ", ")
}

var shapeCases = func() (all []benchCase) {
	for _, engine := range []string{"pg", "mariadb", "mysql", "sqlite"} {
		all = append(all, benchCase{"shapes-" + engine, func(l *lab) (results []result, err error) {
			for _, s := range shapes {
				if s.delay > 0 && engine == "sqlite" {
					continue
				}
				some, err := s.measure(l, engine)
				if err = cmp.Or(err, l.tidy()); err != nil {
					return nil, fmt.Errorf("%s: %w", s.name, err)
				}
				results = append(results, some...)
			}
			return results, nil
		}})
	}
	return all
}()

func (s shape) rows(l *lab) int {
	if s.share == 0 {
		return 1000
	}
	return max(10, l.rows/s.share)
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

// dump is the engine's raw read of every table, into the files named by pattern.
func (s shape) dump(db database, pattern string) error {
	switch db.server.Family {
	case testdb.Postgres:
		_, err := db.query(s.script(`\copy @ TO '` + pattern + `' (FORMAT binary)`))
		return err
	case testdb.SQLite:
		_, err := db.query(".mode csv\n" + s.script(".once '"+pattern+"'\nSELECT * FROM @;"))
		return err
	}
	// MySQL's client cannot change its output file, but tables of one shape have the same rows.
	if pattern != os.DevNull {
		return db.into(strings.ReplaceAll(pattern, "@", "t0"), "SELECT * FROM t0;")
	}
	return db.into(pattern, s.script("SELECT * FROM @;"))
}

// load is the engine's bulk load of the dumped tables, with their keys.
func (s shape) load(from, to database) (func() error, error) {
	var create, script string
	var err error
	switch to.server.Family {
	case testdb.Postgres:
		create, err = from.query("SELECT 'CREATE TABLE t0 (' || string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum) || ')' FROM pg_attribute WHERE attrelid = 't0'::regclass AND attnum > 0")
		script = `\copy @ FROM '@.dump' (FORMAT binary)` + "\nALTER TABLE @ ADD PRIMARY KEY (" + s.key + ");"
	case testdb.SQLite:
		create, err = from.query("SELECT sql FROM sqlite_schema WHERE name = 't0'")
		script = ".import --csv @.dump @"
	default:
		create, script = "CREATE TABLE t0 LIKE "+from.name+".`t0`", "LOAD DATA LOCAL INFILE 't0.dump' INTO TABLE @;"
	}
	script = s.script(strings.Replace(create, "t0", "@", 1) + ";\n" + script)
	return func() error {
		_, err := to.query(script, to.loadOptions()...)
		return err
	}, cmp.Or(err, s.dump(from, "@.dump"))
}

func (s shape) measure(l *lab, engine string) ([]result, error) {
	source, err := s.build(l, engine)
	if err != nil {
		return nil, err
	}
	byHand, handErr := l.scratch(engine, "")
	target, targetErr := l.scratch(engine, "")
	if err := cmp.Or(handErr, targetErr); err != nil {
		return nil, err
	}
	if s.delay > 0 {
		far, closeLink, err := source.server.Distant(s.delay / 2)
		if err != nil {
			return nil, err
		}
		defer closeLink()
		source.server, byHand.server, target.server = far, far, far
	}
	load, err := s.load(source, byHand)
	if err != nil {
		return nil, err
	}
	j, rows := job{source: source, target: target, tables: "*"}, s.rows(l)*max(1, s.tables)
	var results []result
	for _, step := range []struct {
		command, baseline string
		want              counts
		run               func() error
	}{
		{"snapshot --apply", "bulk load", counts{RowsRead: rows}, load},
		{"wheel-scan --all", "raw read", counts{RowsRead: rows}, func() error { return s.dump(source, os.DevNull) }},
		{"diff", "two raw reads", counts{}, func() error {
			var both errgroup.Group
			both.Go(func() error { return s.dump(source, os.DevNull) })
			both.Go(func() error { return s.dump(byHand, os.DevNull) })
			return both.Wait()
		}},
	} {
		baseline, err := l.time(s.name+": "+step.baseline, step.run)
		if err != nil {
			return nil, err
		}
		took, err := j.time(step.want, strings.Fields(step.command)...)
		if err != nil {
			return nil, err
		}
		results = append(results, timing(s.name+": "+strings.Fields(step.command)[0]+" / "+step.baseline, took, baseline, 0, 2))
	}
	for _, db := range []database{byHand, target} {
		if got, err := db.query("SELECT count(*) FROM t0"); err != nil || got != fmt.Sprint(s.rows(l)) {
			return nil, fmt.Errorf("a copy has %q rows: %w", got, err)
		}
	}
	return results, nil
}

// into runs a query with the MySQL client, which writes its rows to a file as they come.
func (db database) into(path, query string) error {
	if !filepath.IsAbs(path) {
		path = filepath.Join(db.lab.dir, path)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	cmd, err := db.server.Client(db.name, "--quick")
	if err != nil {
		return err
	}
	cmd.Stdin, cmd.Stdout = strings.NewReader(query), file
	_, err = db.lab.output(cmd, nil)
	return err
}

func (db database) loadOptions() []string {
	if db.server.Family == testdb.MySQL {
		return []string{"--local-infile"}
	}
	return nil
}
