package testdb

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// PgBouncer starts PgBouncer in transaction mode in front of a PostgreSQL database, for all of its
// accounts. It hands out server connections in turn, so that a client which counts on its session
// fails soon. Settings are "name=value", and win over the defaults.
func (db *DB) PgBouncer(t testing.TB, settings ...string) Route {
	t.Helper()
	program, err := findProgram("pgbouncer")
	check(t, err)
	dir, err := serverDir("", "pgbouncer")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	port, err := freePort()
	check(t, err)

	s := db.Server
	check(t, writeFile(filepath.Join(dir, "users"), fmt.Sprintf("%q %q\n", Admin, s.Password)))
	check(t, writeFile(filepath.Join(dir, "pgbouncer.ini"), fmt.Sprintf(`[databases]
%[1]s = host=%[2]s port=%[3]d auth_user=%[4]s
[pgbouncer]
listen_addr = %[2]s
listen_port = %[5]d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
server_round_robin = 1
min_pool_size = 3
%[6]s
`, db.Name, host, s.Port, Admin, port, strings.Join(settings, "\n"))))

	front := &Server{Family: Postgres, Port: port, Password: s.Password}
	pool, err := front.Open(db.Name)
	check(t, err)
	defer pool.Close()
	bouncer, err := spawn(command(program, "pgbouncer.ini"), dir, syscall.SIGKILL, pool.Ping)
	check(t, err)
	t.Cleanup(func() { bouncer.stop(syscall.SIGKILL) })
	return Route{server: s.Addr(), front: front.Addr()}
}

// A Route is another way to a server.
type Route struct{ server, front string }

// Via turns a URL of the server, for any account, into one that takes this route.
func (r Route) Via(url string) string {
	return strings.Replace(url, "@"+r.server+"/", "@"+r.front+"/", 1)
}
