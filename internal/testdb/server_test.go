package testdb

import (
	"database/sql"
	"errors"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
)

// try runs a statement on a new connection to a URL.
func try(t *testing.T, address, statement string) error {
	t.Helper()
	u, err := url.Parse(address)
	check(t, err)
	if u.Scheme == string(Postgres) {
		conn, err := pgx.Connect(t.Context(), address)
		if err != nil {
			return err
		}
		defer conn.Close(t.Context())
		_, err = conn.Exec(t.Context(), statement)
		return err
	}
	config := mysql.NewConfig()
	config.User, config.Addr, config.DBName = u.User.Username(), u.Host, u.Path[1:]
	config.Passwd, _ = u.User.Password()
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	check(t, err)
	pool := sql.OpenDB(connector)
	defer pool.Close()
	_, err = pool.Exec(statement)
	return err
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestAccountsHaveOnlyTheirGrants(t *testing.T) {
	Each(t, func(t *testing.T, s *Server) {
		db := s.NewDB(t)
		db.Exec(t, "CREATE TABLE early (a int, b int)")
		reader, narrow := db.Reader(t), db.Account(t, "SELECT (a) ON early")
		db.Exec(t, "CREATE TABLE late (a int)")

		check(t, try(t, reader.URL, "SELECT * FROM early, late"))
		wantError(t, try(t, reader.URL, "INSERT INTO late VALUES (1)"), "denied")
		check(t, try(t, narrow.URL, "SELECT a FROM early"))
		wantError(t, try(t, narrow.URL, "SELECT b FROM early"), "denied")
		wantError(t, try(t, strings.Replace(reader.URL, reader.Password, "wrong", 1), "SELECT 1"), "password")
	}, Postgres, MySQL)
}

func TestDatabaseIsDroppedDespiteAnOpenTransaction(t *testing.T) {
	Each(t, func(t *testing.T, s *Server) {
		var name string
		outer := t
		t.Run("owner", func(t *testing.T) {
			name = s.NewDB(t).Name
			s.DB(outer, name).Conn(outer).Exec(t, "CREATE TABLE t (a int)", "BEGIN", "INSERT INTO t VALUES (1)")
		})
		wantError(t, try(t, s.URL(name), "SELECT 1"), name)
	}, Postgres, MySQL)
}

func TestServersHaveWhatTestsCountOn(t *testing.T) {
	const pg = `SELECT concat_ws(' ', current_setting('wal_level'), 'a' < 'B', (SELECT setting FROM pg_settings WHERE name = 'max_prepared_transactions'))`
	const my = `SELECT concat_ws(' ', @@log_bin + 0, @@binlog_format, @@global.time_zone, @@local_infile + 0, @@character_set_database)`
	want := map[string]string{
		"pg": "logical t 50", "pg18": "logical t 50",
		"mariadb": "1 ROW +05:45 1 utf8mb4", "mysql": "1 ROW +05:45 0 utf8mb4",
	}
	Each(t, func(t *testing.T, s *Server) {
		query := map[Family]string{Postgres: pg, MySQL: my}[s.Family]
		if got := s.NewDB(t).Value(t, query); got != want[s.Name] {
			t.Errorf("got %q, want %q", got, want[s.Name])
		}
	}, Postgres, MySQL)
}

func TestPrivateServerKeepsCommitsThroughACrash(t *testing.T) {
	for _, name := range Names(Postgres, MySQL) {
		var dir string
		t.Run(name, func(t *testing.T) {
			s := Start(t, name, "max_connections=41")
			dir = s.Dir
			db := s.NewDB(t)
			db.Exec(t, "CREATE TABLE t (a int)", "INSERT INTO t VALUES (7)")
			s.Kill(t)
			wantError(t, try(t, db.URL, "SELECT 1"), "refused")
			s.Restart(t)
			query := map[Family]string{Postgres: "current_setting('max_connections')", MySQL: "@@max_connections"}[s.Family]
			if got := db.Value(t, "SELECT concat(a, ' ', "+query+") FROM t"); got != "7 41" {
				t.Errorf("got %q, want the row and the setting, 7 41", got)
			}
		})
		if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("%s is left behind: %v", dir, err)
		}
	}
}

func TestStandbyFollowsItsPrimary(t *testing.T) {
	s := Start(t, "pg")
	primary := s.NewDB(t)
	standby := s.Standby(t).DB(t, primary.Name)
	primary.Exec(t, "CREATE TABLE t AS SELECT 7 AS a")
	standby.CatchUp(t, primary)
	if got := standby.Value(t, "SELECT a FROM t WHERE pg_is_in_recovery()"); got != "7" {
		t.Errorf("got %q, want 7", got)
	}
}

func TestPgBouncerMovesAClientBetweenSessions(t *testing.T) {
	db := Get(t, "pg").NewDB(t)
	address := db.PgBouncer(t).Via(db.ReaderURL(t)) + "?default_query_exec_mode=exec"
	conn, err := pgx.Connect(t.Context(), address)
	check(t, err)
	defer conn.Close(t.Context())
	sessions := map[int]bool{}
	for deadline := time.Now().Add(time.Minute); len(sessions) < 2; {
		if time.Now().After(deadline) {
			t.Fatal("the client always had the same session")
		}
		var pid int
		check(t, conn.QueryRow(t.Context(), "SELECT pg_backend_pid()").Scan(&pid))
		sessions[pid] = true
	}
}

func TestProxyBreaksAndDelays(t *testing.T) {
	s := Get(t, "pg")
	proxy := s.Proxy(t)
	address := proxy.Via(s.NewDB(t).URL)
	big := "SELECT repeat('x', 200000)"

	conn, err := pgx.Connect(t.Context(), address)
	check(t, err)
	defer conn.Close(t.Context())
	const delay = 20 * time.Millisecond
	proxy.Delay(delay)
	start := time.Now()
	check(t, conn.Ping(t.Context()))
	if took := time.Since(start); took < 2*delay {
		t.Errorf("a round trip took only %v", took)
	}
	proxy.Delay(0)
	proxy.Cut()
	if conn.Ping(t.Context()) == nil {
		t.Error("the connection outlived Cut")
	}

	proxy.CutAfter(100000)
	check(t, try(t, address, "SELECT 1"))
	wantError(t, try(t, address, big), "EOF")
	check(t, try(t, address, big))

	proxy.Refuse(true)
	wantError(t, try(t, address, "SELECT 1"), "failed to connect")
}
