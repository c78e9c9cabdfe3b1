package testdb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"testing"
)

// Null stands for NULL in the results of Rows and Value.
const Null = "<NULL>"

// background is used in place of t.Context, which is already cancelled during a test's cleanups.
var background = context.Background()

// A Conn is one session, for open transactions and session settings.
type Conn struct {
	SQL    *sql.Conn
	family Family
}

// Conn opens a session of Admin's that lasts until Close or the end of the test. Open a transaction
// with Exec(t, "BEGIN").
func (db *DB) Conn(t testing.TB) *Conn {
	t.Helper()
	c := db.conn(t)
	t.Cleanup(c.Close)
	return c
}

func (db *DB) conn(t testing.TB) *Conn {
	t.Helper()
	conn, err := db.SQL.Conn(background)
	check(t, err)
	return &Conn{SQL: conn, family: db.Server.Family}
}

// Close ends the session, which rolls back its open transaction.
func (c *Conn) Close() {
	// ErrBadConn makes the pool close the connection rather than keep it.
	_ = c.SQL.Raw(func(any) error { return driver.ErrBadConn })
}

// Exec runs statements in order, and fails the test at an error.
func (c *Conn) Exec(t testing.TB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if _, err := c.SQL.ExecContext(background, statement); err != nil {
			t.Fatalf("%v\nin: %.2000s", err, statement)
		}
	}
}

// Rows returns a query's cells as text, with Null for NULL; nil means no rows. PostgreSQL's cells
// are as psql prints them. The other drivers print floats as Go does, and SQLite's turns columns
// declared DATE, DATETIME or TIMESTAMP into RFC 3339: CAST those to text to see what is stored.
func (c *Conn) Rows(t testing.TB, query string) [][]string {
	t.Helper()
	rows, err := c.query(query)
	if err != nil {
		t.Fatalf("%v\nin: %.2000s", err, query)
	}
	return rows
}

// Value returns the result of a query that must give one row of one cell.
func (c *Conn) Value(t testing.TB, query string) string {
	t.Helper()
	return onlyCell(t, query, c.Rows(t, query))
}

func onlyCell(t testing.TB, query string, rows [][]string) string {
	t.Helper()
	if len(rows) != 1 || len(rows[0]) != 1 {
		t.Fatalf("want one cell, got %q\nin: %.2000s", rows, query)
	}
	return rows[0][0]
}

func (c *Conn) query(query string) ([][]string, error) {
	if c.family == Postgres {
		return postgresRows(c, query)
	}
	rows, err := c.SQL.QueryContext(background, query)
	if err != nil {
		return nil, err
	}
	return scanRows(rows)
}

func scanRows(rows *sql.Rows) ([][]string, error) {
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells := make([]sql.NullString, len(columns))
	targets := make([]any, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	var result [][]string
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			if row[i] = cell.String; !cell.Valid {
				row[i] = Null
			}
		}
		result = append(result, row)
	}
	return result, rows.Err()
}
