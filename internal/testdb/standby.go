package testdb

import (
	"slices"
	"testing"
)

// Standby starts a hot standby that streams from a private PostgreSQL server, with the primary's
// settings and then these. Open its copy of a database with DB.
func (s *Server) Standby(t testing.TB, settings ...string) *Server {
	t.Helper()
	s.private(t)
	options := Options{Settings: slices.Concat(s.options.Settings, settings)}
	standby, err := launch(s.Name, options, s.Password, func(standby *Server) error {
		return standby.run("pg_basebackup", "--dbname", s.URL("postgres"), "--pgdata", standby.path("data"),
			"--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	})
	check(t, err)
	standby.closeWith(t)
	return standby
}

// CatchUp waits until a standby's database shows all that the primary's has committed.
func (db *DB) CatchUp(t testing.TB, primary *DB) {
	t.Helper()
	position := primary.Value(t, "SELECT pg_current_wal_flush_lsn()")
	db.Await(t, "SELECT pg_last_wal_replay_lsn() >= '"+position+"'", "t")
}
