package testdb

import (
	"crypto/rand"
	"testing"
)

// An Account is a login that is dropped with its database.
type Account struct {
	User     string // needs no quoting
	Password string
	URL      string
}

// Account creates a login with only the given grants, each the words between GRANT and TO:
// "SELECT (id) ON orders", "REPLICATION CLIENT ON *.*". On MySQL, "SELECT ON *" is this database.
// SQLite has no accounts, and fails the test.
func (db *DB) Account(t testing.TB, grants ...string) Account {
	t.Helper()
	a := Account{User: uniqueName("user"), Password: rand.Text()}
	a.URL = db.Server.urlAs(a.User, a.Password, db.Name)
	switch db.Server.Family {
	case Postgres:
		db.Exec(t, "CREATE USER "+a.User+" PASSWORD '"+a.Password+"'")
	case MySQL:
		db.Exec(t, "CREATE USER "+a.User+" IDENTIFIED BY '"+a.Password+"'")
	default:
		t.Fatal("SQLite has no accounts")
	}
	db.accounts = append(db.accounts, a.User)
	for _, grant := range grants {
		db.Exec(t, "GRANT "+grant+" TO "+a.User)
	}
	return a
}

// Reader creates a login that can SELECT from every table of the database, present or future, and
// write to none.
func (db *DB) Reader(t testing.TB) Account {
	t.Helper()
	if db.Server.Family != Postgres {
		return db.Account(t, "SELECT ON "+db.Name+".*")
	}
	var grants []string
	for _, schema := range db.Rows(t, `SELECT quote_ident(nspname) FROM pg_namespace
		WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'`) {
		grants = append(grants, "USAGE ON SCHEMA "+schema[0], "SELECT ON ALL TABLES IN SCHEMA "+schema[0])
	}
	a := db.Account(t, grants...)
	db.Exec(t, "ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO "+a.User,
		"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO "+a.User)
	return a
}

// ReaderURL is the URL of a new Reader or, for SQLite, the database's ordinary URL.
func (db *DB) ReaderURL(t testing.TB) string {
	t.Helper()
	if db.Server.Family == SQLite {
		return db.URL
	}
	return db.Reader(t).URL
}
