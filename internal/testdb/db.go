package testdb

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// A DB is one test's database.
type DB struct {
	Server *Server
	Name   string  // for SQLite, the file's path
	URL    string  // Admin's, as etlctl takes it
	SQL    *sql.DB // Admin's, in UTC; for statements with arguments, or that should fail

	accounts []string
}

// NewDB creates an empty database, which is dropped when the test ends.
func (s *Server) NewDB(t testing.TB) *DB {
	t.Helper()
	if s.Family == SQLite {
		db := s.DB(t, filepath.Join(t.TempDir(), "test.sqlite"))
		check(t, db.SQL.Ping())
		return db
	}
	name := uniqueName("db")
	check(t, s.asAdmin(func(admin *sql.DB) error {
		_, err := admin.Exec("CREATE DATABASE " + name)
		return err
	}))
	db := s.DB(t, name)
	// A temporary server of the test's own may be down by now, and takes its databases with it.
	if !s.dies {
		t.Cleanup(func() { check(t, s.asAdmin(db.drop)) })
	}
	return db
}

// DB opens a database that exists already, such as a standby's copy.
func (s *Server) DB(t testing.TB, name string) *DB {
	t.Helper()
	pool, err := s.Open(name)
	check(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	return &DB{Server: s, Name: name, URL: s.URL(name), SQL: pool}
}

func (s *Server) asAdmin(fn func(admin *sql.DB) error) error {
	admin, err := s.Open("")
	if err != nil {
		return err
	}
	defer admin.Close()
	return fn(admin)
}

func (db *DB) drop(admin *sql.DB) error {
	err := errors.Join(db.SQL.Close(), db.Server.dialect().dropDatabase(admin, db.Name))
	for _, user := range db.accounts {
		_, dropErr := admin.Exec("DROP USER IF EXISTS " + user)
		err = errors.Join(err, dropErr)
	}
	return err
}

// Exec runs statements in order on one connection, and fails the test at an error. A string may
// hold several statements. The connection goes back to the pool with whatever they SET: use Conn
// for a session that should stay apart.
func (db *DB) Exec(t testing.TB, statements ...string) {
	t.Helper()
	c := db.conn(t)
	defer c.SQL.Close()
	c.Exec(t, statements...)
}

// Rows is Conn.Rows on any connection.
func (db *DB) Rows(t testing.TB, query string) [][]string {
	t.Helper()
	c := db.conn(t)
	defer c.SQL.Close()
	return c.Rows(t, query)
}

// Value is Conn.Value on any connection.
func (db *DB) Value(t testing.TB, query string) string {
	t.Helper()
	return onlyCell(t, query, db.Rows(t, query))
}

// Await repeats a query of one cell until it gives want, and fails the test after a minute.
func (db *DB) Await(t testing.TB, query, want string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		got := db.Value(t, query)
		if got == want {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still %q, want %q\nin: %s", got, want, query)
		}
	}
}

// Quote makes name an identifier in the server's dialect.
func (db *DB) Quote(name string) string { return db.Server.Quote(name) }

// Client is Server.Client for this database.
func (db *DB) Client(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd, err := db.Server.Client(db.Name, args...)
	check(t, err)
	return cmd
}

func uniqueName(prefix string) string { return prefix + strings.ToLower(rand.Text()[:12]) }
