package testdb

import (
	"database/sql"
	"net/url"
	"os/exec"

	_ "modernc.org/sqlite" // the database/sql driver
)

func openSQLite(path string) (*sql.DB, error) {
	u := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(30000)&_pragma=synchronous(off)"}
	return sql.Open("sqlite", u.String())
}

func sqliteClient(_ *Server, path string) (*exec.Cmd, error) {
	program, err := findProgram("sqlite3")
	if err != nil {
		return nil, err
	}
	return command(program, "-batch", "-bail", "-init", "/dev/null", "-tabs", "-nullvalue", "NULL", path), nil
}
