// Package testdb gives tests real database servers on loopback, and a way to fill and read them
// that owes nothing to etlctl's own engines.
//
// The servers are pg (the system's PostgreSQL), pg18, mariadb, mysql (8.4) and sqlite (a file).
// Under `go run ./internal/testdb/servers -- go test ./...` all packages share one set. Otherwise a
// package starts those that it asks for, and its TestMain must call Main to stop them.
//
// The servers are awkward on purpose: their time zone is +05:45, PostgreSQL's default collation is
// ICU en-US, MariaDB allows LOAD DATA LOCAL and MySQL does not.
package testdb

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
)

// EnvVar names the variable that lists running servers, as a JSON array of Server.
const EnvVar = "TESTDB_SERVERS"

// Family is a group of servers that speak one dialect.
type Family string

// The families, named as their URL schemes.
const (
	Postgres Family = "postgres"
	MySQL    Family = "mysql"
	SQLite   Family = "sqlite"
)

var shared struct {
	sync.Mutex
	inMain  bool
	servers map[string]*Server
}

// Main runs a package's tests, then stops the servers that they started. It is all that TestMain
// needs to call.
func Main(m interface{ Run() int }) {
	shared.inMain = true
	code := m.Run()
	for _, s := range shared.servers {
		if err := s.Close(); err != nil {
			fmt.Fprintln(os.Stderr, "testdb:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// Each runs fn as a subtest, named after the server, on each server of the given families, or of
// all families when none is given.
func Each(t *testing.T, fn func(t *testing.T, s *Server), families ...Family) {
	t.Helper()
	for _, name := range Names(families...) {
		t.Run(name, func(t *testing.T) { fn(t, Get(t, name)) })
	}
}

// Names lists the servers of the given families, or all, whether or not they are installed.
func Names(families ...Family) []string {
	var names []string
	for _, p := range products {
		if len(families) == 0 || slices.Contains(families, p.family) {
			names = append(names, p.name)
		}
	}
	return names
}

// Get returns the shared server of that name. Other tests use it at the same time: change nothing
// global on it, and use Start for that. When the server is not installed the test fails, or is
// skipped with a notice if the server is Optional.
func Get(t testing.TB, name string) *Server {
	t.Helper()
	s, err := sharedServer(name)
	require(t, name, err)
	return s
}

// Start gives the test a server of its own, for Stop, Kill and Restart or for global changes.
// Settings are "name=value", and win over the defaults.
func Start(t testing.TB, name string, settings ...string) *Server {
	t.Helper()
	s, err := Launch(name, Options{Settings: settings})
	require(t, name, err)
	s.closeWith(t)
	return s
}

func sharedServer(name string) (*Server, error) {
	shared.Lock()
	defer shared.Unlock()
	if shared.servers == nil {
		var running []*Server
		if list := os.Getenv(EnvVar); list != "" {
			if err := json.Unmarshal([]byte(list), &running); err != nil {
				return nil, fmt.Errorf("read %s: %w", EnvVar, err)
			}
		}
		shared.servers = map[string]*Server{}
		for _, s := range running {
			shared.servers[s.Name] = s
		}
	}
	if s := shared.servers[name]; s != nil {
		return s, nil
	}
	if !shared.inMain {
		return nil, fmt.Errorf("nothing would stop %s: add `func TestMain(m *testing.M) { testdb.Main(m) }`", name)
	}
	s, err := Launch(name, Options{})
	if err == nil {
		shared.servers[name] = s
	}
	return s, err
}

func require(t testing.TB, name string, err error) {
	t.Helper()
	if Optional(name, err) {
		t.Skip(err)
	}
	check(t, err)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *Server) closeWith(t testing.TB) {
	s.dies = true
	t.Cleanup(func() { check(t, s.Close()) })
}
