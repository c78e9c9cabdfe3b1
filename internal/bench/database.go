package main

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"etlctl/internal/testdb"
)

// A database is reached through its server's own client.
type database struct {
	lab    *lab
	server *testdb.Server
	name   string // empty for the server as a whole
}

func (db database) url() string { return db.server.URL(db.name) }

func (db database) postgres() bool { return db.server.Family == testdb.Postgres }

func (db database) sibling(name string) database { return database{db.lab, db.server, name} }

// siblings lists the server's databases.
func (db database) siblings() ([]string, error) {
	query := "SHOW DATABASES"
	if db.postgres() {
		query = "SELECT datname FROM pg_database"
	}
	names, err := db.query(query)
	return strings.Fields(names), err
}

func (db database) drop() error { return db.sibling("").exec("DROP DATABASE IF EXISTS " + db.name) }

// query runs a script and returns what it printed.
func (db database) query(script string, clientArgs ...string) (string, error) {
	cmd, err := db.server.Client(db.name, clientArgs...)
	if err != nil {
		return "", err
	}
	cmd.Stdin = strings.NewReader(script)
	return db.lab.output(cmd, nil)
}

func (db database) exec(statements ...string) error {
	_, err := db.query(strings.Join(statements, ";\n"))
	return err
}

// pipe runs `psql -c copyOut | psql -c statement...` from this database to another, the second in
// one transaction.
func (db database) pipe(copyOut string, to database, statements ...string) error {
	args := []string{"--single-transaction"}
	for _, statement := range statements {
		args = append(args, "-c", statement)
	}
	reader, readerErr := db.server.Client(db.name, "-c", copyOut)
	writer, writerErr := to.server.Client(to.name, args...)
	if err := errors.Join(readerErr, writerErr); err != nil {
		return err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	reader.Stdout, writer.Stdin = w, r
	var group errgroup.Group
	group.Go(func() error {
		defer w.Close()
		_, err := db.lab.output(reader, nil)
		return err
	})
	group.Go(func() error {
		defer r.Close()
		_, err := db.lab.output(writer, nil)
		return err
	})
	return group.Wait()
}

// checkpoint makes the server write out its dirty pages.
func (db database) checkpoint() error {
	if db.postgres() {
		return db.exec("CHECKPOINT")
	}
	if err := db.exec("SET GLOBAL innodb_io_capacity_max = 100000", "SET GLOBAL innodb_io_capacity = 50000", "SET GLOBAL innodb_max_dirty_pages_pct = 0"); err != nil {
		return err
	}
	// Some pages may stay dirty for as long as background work goes on.
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		status, err := db.query("SHOW GLOBAL STATUS LIKE 'innodb_buffer_pool_pages_dirty'")
		if err != nil {
			return err
		}
		_, pages, _ := strings.Cut(status, "\t")
		dirty, err := strconv.Atoi(pages)
		if err != nil || dirty < 1000 || time.Since(start) > 10*time.Second {
			return errors.Join(err, db.exec("SET GLOBAL innodb_max_dirty_pages_pct = DEFAULT", "SET GLOBAL innodb_io_capacity = DEFAULT"))
		}
	}
}
