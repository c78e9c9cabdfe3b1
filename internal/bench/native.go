package main

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"etlctl/internal/testdb"
)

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
