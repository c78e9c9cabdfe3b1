package main

import (
	"errors"
	"fmt"
	"log"
	"slices"
)

// The table is the same on every server: an integer key and about 170 bytes a row.
const (
	columns = `id bigint NOT NULL, customer_id integer NOT NULL, status varchar(16) NOT NULL,
		amount numeric(12,2) NOT NULL, email varchar(80), note text, paid boolean NOT NULL,
		created_at %[1]s NOT NULL, updated_at %[1]s NOT NULL`
	addKey = "ALTER TABLE orders ADD PRIMARY KEY (id)"

	fill = `INSERT INTO orders
		SELECT id, id * 48271 %% 500000, split_part('new paid shipped returned', ' ', (id %% 4)::int + 1),
			id * 16807 %% 10000000 * 0.01,
			CASE WHEN id %% 11 > 0 THEN format('user%%s@example.com', id * 37 %% 900000) END,
			concat_ws(' ', md5('a' || id), md5('b' || id), substr(md5('c' || id), 1, (id %% 32)::int)),
			id %% 3 = 0, created, created + id %% 1000 * interval '1 millisecond'
		FROM generate_series(1, %d::bigint) id, LATERAL (SELECT timestamp '2020-01-01' + id * interval '3 seconds') t(created)`

	// summary involves every column, and prints alike on every server.
	summary = `SELECT count(*), sum(id), sum(customer_id), sum(length(status)), sum(amount * (id % 97)), sum(length(email)),
		sum(length(note) * ascii(note)), sum(cast(paid AS integer)), sum(extract(minute FROM updated_at)),
		count(CASE WHEN updated_at > created_at THEN 1 END) FROM orders`
)

var (
	createPostgres = "CREATE TABLE orders (" + fmt.Sprintf(columns, "timestamp(3)") + ")"
	createMySQL    = "CREATE TABLE orders (" + fmt.Sprintf(columns, "datetime(3)") + ", PRIMARY KEY (id))"
)

// orders returns a database that holds the table at that size. Cases share it and must not change it.
func (l *lab) orders(server string, rows int) (database, error) {
	admin, err := l.server(server)
	if err != nil {
		return database{}, err
	}
	db := admin.sibling(fmt.Sprintf("orders_%d", rows))
	// This empty database is made last, so that an interrupted build is not taken for a whole one.
	marker := db.name + "_built"
	if names, err := admin.siblings(); err != nil || slices.Contains(names, marker) {
		return db, err
	}
	log.Printf("building %d rows on %s", rows, server)
	if err := admin.exec("DROP DATABASE IF EXISTS "+db.name, "CREATE DATABASE "+db.name); err != nil {
		return db, err
	}
	if err := db.fillOrders(rows); err != nil {
		return db, err
	}
	return db, admin.exec("CREATE DATABASE " + marker)
}

func (db database) fillOrders(rows int) error {
	if db.postgres() {
		return db.exec(createPostgres, fmt.Sprintf(fill, rows), addKey, "VACUUM (FREEZE, ANALYZE) orders")
	}
	source, err := db.lab.orders("pg", rows)
	if err != nil {
		return err
	}
	file, err := source.dump()
	if err != nil {
		return err
	}
	if err := db.loadData(file); err != nil {
		return err
	}
	return db.exec("ANALYZE TABLE orders")
}

// dump writes the table to a file that LOAD DATA reads, and returns its name in the lab's directory.
func (db database) dump() (string, error) {
	const file = "orders.tsv"
	return file, db.exec(`\copy (SELECT id, customer_id, status, amount, email, note, paid::int, created_at, updated_at FROM orders ORDER BY id) TO ` + file)
}

func (db database) loadData(file string) error {
	_, err := db.query(createMySQL+"; LOAD DATA LOCAL INFILE '"+file+"' INTO TABLE orders", "--local-infile")
	return err
}

// copyOfOrders returns a PostgreSQL database with the table, that this case may change.
func (l *lab) copyOfOrders(rows int) (database, error) {
	original, err := l.orders("pg", rows)
	if err != nil {
		return database{}, err
	}
	return l.scratch("pg", "TEMPLATE "+original.name+" STRATEGY FILE_COPY")
}

// scatter makes an assignment to n rows spread evenly over a table of that many rows.
func (db database) scatter(assignment string, n, rows int) error {
	return db.exec(fmt.Sprintf("UPDATE orders SET %s WHERE id IN (SELECT i * %d / %d FROM generate_series(1, %[3]d::bigint) i)",
		assignment, rows, n), "VACUUM ANALYZE orders")
}

// checkCopyOf returns an error unless the table has the source's rows, and a primary key.
func (db database) checkCopyOf(source database) error {
	here := "table_schema = database()"
	if db.postgres() {
		here = "table_schema = ANY (current_schemas(false))"
	}
	want, sourceErr := source.query(summary)
	got, targetErr := db.query(summary)
	keys, keyErr := db.query(`SELECT count(*) FROM information_schema.table_constraints
		WHERE table_name = 'orders' AND constraint_type = 'PRIMARY KEY' AND ` + here)
	switch err := errors.Join(sourceErr, targetErr, keyErr); {
	case err != nil:
		return err
	case got != want:
		return fmt.Errorf("the copy differs from its source:\n got %s\nwant %s", got, want)
	case keys != "1":
		return errors.New("the copy has no primary key")
	}
	return nil
}

// warm reads the table, so that the first of two timings does not pay for the disk alone.
func (db database) warm() error { return db.exec("SELECT count(note) FROM orders") }
