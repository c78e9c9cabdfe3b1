package testdb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const host = "127.0.0.1"

// Admin is the account that may do anything, on every server.
const Admin = "admin"

// A Server is a running database server, or SQLite.
type Server struct {
	Name     string
	Family   Family
	Port     int    // on 127.0.0.1; zero for SQLite
	Password string // Admin's
	Dir      string // holds data/, the log and the Unix socket

	program string // empty for a server that another process runs
	options Options
	process *process
	dies    bool // with the test that started it
}

// Options are for Launch. The zero value gives a small, fast server that a power cut would ruin.
type Options struct {
	// Durable gives ordinary production settings instead: synced commits, 1 GB of buffers, no
	// binlog or logical WAL.
	Durable bool
	// Settings are "name=value", and win over the others.
	Settings []string
	// Dir keeps the data after Close, for a later Launch to use again. Empty means a temporary one.
	Dir string
}

// A dialect is what differs between PostgreSQL and MySQL servers.
type dialect interface {
	initialize(s *Server) error
	serve(s *Server) *exec.Cmd
	// signals returns the signal for a clean shutdown and that for a crash.
	signals() (stop, kill syscall.Signal)
	// open connects to the server's maintenance database if database is empty.
	open(s *Server, database string) (*sql.DB, error)
	client(s *Server, database string) (*exec.Cmd, error)
	dropDatabase(admin *sql.DB, name string) error
}

func (s *Server) dialect() dialect {
	if s.Family == Postgres {
		return postgres{}
	}
	return mysqlDialect{}
}

// Launch starts a server, for programs; tests use Get or Start. The caller must Close it.
func Launch(name string, options Options) (*Server, error) {
	return launch(name, options, rand.Text(), func(s *Server) error { return s.dialect().initialize(s) })
}

func launch(name string, options Options, password string, initialize func(*Server) error) (*Server, error) {
	p, err := productNamed(name)
	if err != nil {
		return nil, err
	}
	s := &Server{Name: name, Family: p.family, Password: password, options: options}
	if s.Family == SQLite {
		return s, nil
	}
	if s.program, err = p.locate(); err != nil {
		return nil, err
	}
	if s.Dir, err = serverDir(options.Dir, name); err != nil {
		return nil, err
	}
	if err = s.prepare(initialize); err == nil {
		if s.Port, err = freePort(); err == nil {
			err = s.start()
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", name, err), s.Close())
	}
	return s, nil
}

// prepare makes the data directory, or takes the password of the one that is there.
func (s *Server) prepare(initialize func(*Server) error) error {
	if kept, err := os.ReadFile(s.path("password")); err == nil {
		s.Password = string(kept)
		return nil
	}
	if err := writeFile(s.path("password"), s.Password); err != nil {
		return err
	}
	return initialize(s)
}

func (s *Server) start() error {
	admin, err := s.Open("")
	if err != nil {
		return err
	}
	defer admin.Close()
	_, kill := s.dialect().signals()
	s.process, err = spawn(s.dialect().serve(s), s.Dir, kill, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		return admin.PingContext(ctx)
	})
	return err
}

// Close ends a server that this process started, and removes its data unless Options.Dir keeps it.
func (s *Server) Close() error {
	if s.program == "" {
		return nil
	}
	stop, kill := s.dialect().signals()
	if s.options.Dir != "" {
		s.process.stop(stop)
		return nil
	}
	s.process.stop(kill)
	return os.RemoveAll(s.Dir)
}

// Stop shuts down a private server cleanly, ending its sessions.
func (s *Server) Stop(t testing.TB) {
	t.Helper()
	stop, _ := s.dialect().signals()
	s.private(t).stop(stop)
}

// Kill crashes a private server, so that it must recover when it starts again. It loses no commit.
func (s *Server) Kill(t testing.TB) {
	t.Helper()
	_, kill := s.dialect().signals()
	s.private(t).stop(kill)
}

// Restart stops a private server if it is running, and starts it on the same port and data with
// these settings added.
func (s *Server) Restart(t testing.TB, settings ...string) {
	t.Helper()
	s.Stop(t)
	s.options.Settings = append(s.options.Settings, settings...)
	check(t, s.start())
}

func (s *Server) private(t testing.TB) *process {
	t.Helper()
	if !s.dies || s.Family == SQLite {
		t.Fatalf("%s is not a private server; get one from testdb.Start", s.Name)
	}
	return s.process
}

// Addr is the server's host and port.
func (s *Server) Addr() string { return net.JoinHostPort(host, strconv.Itoa(s.Port)) }

// URL is Admin's URL for a database. For SQLite a database is a file's path.
func (s *Server) URL(database string) string { return s.urlAs(Admin, s.Password, database) }

func (s *Server) urlAs(user, password, database string) string {
	if s.Family == SQLite {
		return "sqlite:" + database
	}
	u := url.URL{Scheme: string(s.Family), User: url.UserPassword(user, password), Host: s.Addr(), Path: "/" + database}
	return u.String()
}

// Open connects as Admin, in UTC, to a database or, given "", to none in particular.
func (s *Server) Open(database string) (*sql.DB, error) {
	if s.Family == SQLite {
		return openSQLite(database)
	}
	return s.dialect().open(s, database)
}

// Client returns the server's own client (psql, mariadb, mysql or sqlite3), logged in to a database
// and with args added. It reads SQL from its input, stops at an error, and prints rows without a
// header, with tabs between the cells and NULL as "NULL".
func (s *Server) Client(database string, args ...string) (*exec.Cmd, error) {
	client := sqliteClient
	if s.Family != SQLite {
		client = s.dialect().client
	}
	cmd, err := client(s, database)
	if err != nil {
		return nil, err
	}
	cmd.Args = append(cmd.Args, args...)
	return cmd, nil
}

// Quote makes name an identifier in the server's dialect.
func (s *Server) Quote(name string) string {
	mark := `"`
	if s.Family == MySQL {
		mark = "`"
	}
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

func (s *Server) path(name string) string { return filepath.Join(s.Dir, name) }

// tool returns a program from the same installation as the server.
func (s *Server) tool(program string, args ...string) (*exec.Cmd, error) {
	p, err := productNamed(s.Name)
	if err != nil {
		return nil, err
	}
	p.program = program
	path, err := p.locate()
	if err != nil {
		return nil, err
	}
	return command(path, args...), nil
}

// run runs a tool to its end, as the account that runs the server.
func (s *Server) run(program string, args ...string) error {
	cmd, err := s.tool(program, args...)
	if err != nil {
		return err
	}
	return runIn(s.Dir, cmd)
}
