package testdb

import (
	"cmp"
	"database/sql"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

type postgres struct{}

var (
	// synchronous_commit stays on: off, it would lose commits in Kill and delay logical decoding.
	postgresFast = []string{
		"fsync=off", "full_page_writes=off", "shared_buffers=64MB", "max_connections=300", "jit=off",
		"wal_level=logical", "max_replication_slots=100", "max_wal_senders=50", "max_prepared_transactions=50",
		"wal_init_zero=off", "timezone=Asia/Kathmandu",
	}
	postgresDurable = []string{"shared_buffers=1GB", "max_wal_size=8GB", "maintenance_work_mem=256MB", "timezone=UTC"}
)

func (postgres) initialize(s *Server) error {
	return s.run("initdb", "--pgdata", s.path("data"), "--username", Admin, "--pwfile", s.path("password"),
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en-US",
		"--no-sync")
}

func (postgres) serve(s *Server) *exec.Cmd {
	settings := postgresFast
	if s.options.Durable {
		settings = postgresDurable
	}
	args := []string{"-D", s.path("data"), "-h", host, "-p", strconv.Itoa(s.Port), "-k", s.Dir}
	for _, setting := range slices.Concat(settings, s.options.Settings) {
		args = append(args, "-c", setting)
	}
	return command(s.program, args...)
}

func (postgres) signals() (stop, kill syscall.Signal) { return syscall.SIGINT, syscall.SIGQUIT }

func (postgres) open(s *Server, database string) (*sql.DB, error) {
	config, err := pgx.ParseConfig(s.URL(cmp.Or(database, "postgres")) + "?sslmode=disable&timezone=UTC")
	if err != nil {
		return nil, err
	}
	// No statement cache, which a test's DDL would make stale.
	config.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec
	return stdlib.OpenDB(*config), nil
}

func (postgres) client(s *Server, database string) (*exec.Cmd, error) {
	cmd, err := s.tool("psql", "-X", "-qAt", "-F", "\t", "-P", "null=NULL", "-v", "ON_ERROR_STOP=1",
		"-d", s.URL(cmp.Or(database, "postgres")))
	if err == nil {
		cmd.Env = append(cmd.Env, "PGTZ=UTC", "PGCLIENTENCODING=UTF8")
	}
	return cmd, err
}

func (postgres) dropDatabase(admin *sql.DB, name string) error {
	// FORCE alone refuses while a replication slot is in use.
	_, err := admin.Exec(`SELECT pg_terminate_backend(active_pid, 5000) FROM pg_replication_slots
		WHERE database = $1 AND active`, name)
	if err == nil {
		_, err = admin.Exec("DROP DATABASE IF EXISTS " + name + " WITH (FORCE)")
	}
	return err
}

// postgresRows returns the server's own text for each cell, which database/sql would parse and
// print anew.
func postgresRows(c *Conn, query string) (rows [][]string, err error) {
	err = c.SQL.Raw(func(driverConn any) error {
		results, err := driverConn.(*stdlib.Conn).Conn().PgConn().Exec(background, query).ReadAll()
		for _, result := range results {
			for _, cells := range result.Rows {
				row := make([]string, len(cells))
				for i, cell := range cells {
					if row[i] = string(cell); cell == nil {
						row[i] = Null
					}
				}
				rows = append(rows, row)
			}
		}
		return err
	})
	return rows, err
}
