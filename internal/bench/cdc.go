package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// logBacklog is the updates that wait in the log, or a tenth of a table too small for that.
const logBacklog = 500_000

var logCases = []benchCase{
	{"cdc-pg", func(l *lab) ([]result, error) { return backlog(l, "pg", "PostgreSQL's subscription", subscription) }},
	{"cdc-mariadb", func(l *lab) ([]result, error) { return backlog(l, "mariadb", "MariaDB's replica", replica) }},
	{"cdc-idle", func(l *lab) ([]result, error) { return idleTables(l, "pg+log", "--mode", "cdc") }},
}

// A follower makes a copy of the source that follows it natively, and is stopped. catchUp starts it, and returns once
// it has everything.
type follower func(source database) (copied database, catchUp func() error, err error)

func backlog(l *lab, server, peer string, follow follower) ([]result, error) {
	source, err := l.scratch(server+"+log", "")
	if err != nil {
		return nil, err
	}
	if err := source.fillOrders(l.rows); err != nil {
		return nil, err
	}
	var jobs []job
	for _, target := range slices.Compact([]string{"pg", server}) {
		j, err := syncedInto(target, job{source: source, flags: []string{"--mode", "cdc"}}, l.rows)
		if err != nil {
			return nil, err
		}
		defer func() { _ = j.run(counts{}, "reset") }() // a slot would keep the database from being dropped
		// All followers start from the present end of the log.
		if err := j.run(counts{}, "incr", "--apply"); err != nil {
			return nil, err
		}
		jobs = append(jobs, j)
	}
	copied, catchUp, err := follow(source)
	if err != nil {
		return nil, err
	}
	changes := min(logBacklog, l.rows/10)
	var updates []string
	for part := range 100 {
		updates = append(updates, fmt.Sprintf("UPDATE orders SET amount = amount + 1 WHERE id > %d AND id <= %d AND id %% %d = 0",
			part*l.rows/100, (part+1)*l.rows/100, l.rows/changes))
	}
	if err := source.exec(updates...); err != nil {
		return nil, err
	}
	if err := copied.warm(); err != nil {
		return nil, err
	}
	native, err := l.time(peer, catchUp)
	if err != nil {
		return nil, err
	}
	if err := copied.checkCopyOf(source); err != nil {
		return nil, fmt.Errorf("%s: %w", peer, err)
	}
	var results []result
	peak := 0.0
	for _, j := range jobs {
		j.watch = func(pid int) { peak = max(peak, anonymousMB(pid)) }
		if err := j.target.warm(); err != nil {
			return nil, err
		}
		took, err := j.time(counts{RowsRead: changes, Updated: changes}, "incr", "--apply")
		if err = cmp.Or(err, j.target.checkCopyOf(source)); err != nil {
			return nil, err
		}
		results = append(results, timing(fmt.Sprintf("%s, %d updates; etlctl into %s", peer, changes, j.target.server.Name), took, native, 1, 0.5))
	}
	return append(results, result{against: "memory", unit: "MB", etlctl: peak, must: 256}), nil
}

func subscription(source database) (database, func() error, error) {
	copied, err := source.lab.copyOfOrders(source.lab.rows)
	if err == nil {
		err = source.exec("CREATE PUBLICATION native FOR TABLE orders")
	}
	if err == nil {
		err = copied.exec("CREATE SUBSCRIPTION native CONNECTION '"+source.url()+"' PUBLICATION native WITH (copy_data = false, enabled = false, binary = true)",
			"ALTER SYSTEM SET wal_retrieve_retry_interval = '10ms'", "SELECT pg_reload_conf()")
	}
	return copied, func() error {
		last := fmt.Sprint("SELECT amount FROM orders WHERE id = ", source.lab.rows)
		want, err := source.query(last)
		if err != nil {
			return err
		}
		return copied.exec("ALTER SUBSCRIPTION native ENABLE",
			"DO $$ BEGIN WHILE ("+last+") <> "+want+" LOOP PERFORM pg_sleep(0.01); COMMIT; END LOOP; END $$", "DROP SUBSCRIPTION native")
	}, err
}

func replica(source database) (database, func() error, error) {
	server, err := source.lab.server("mariadb")
	if err != nil {
		return database{}, nil, err
	}
	copied := server.sibling(source.name)
	if err := server.exec("CREATE DATABASE " + copied.name); err != nil {
		return copied, nil, err
	}
	if err := copied.fillOrders(source.lab.rows); err != nil {
		return copied, nil, err
	}
	end := func() (string, error) {
		status, err := source.query("SHOW MASTER STATUS")
		file, offset, _ := strings.Cut(strings.Join(strings.Fields(status), " "), " ")
		return "'" + file + "', " + offset, err
	}
	from, err := end()
	if err == nil {
		err = server.exec(fmt.Sprintf("CHANGE MASTER TO master_host = '127.0.0.1', master_port = %d, master_user = 'admin', master_password = '%s', master_log_file = %s",
			source.server.Port, source.server.Password, strings.Replace(from, ", ", ", master_log_pos = ", 1)))
	}
	return copied, func() error {
		to, err := end()
		if err != nil {
			return err
		}
		return server.exec("START SLAVE", "SELECT master_pos_wait("+to+", 600)", "STOP SLAVE", "RESET SLAVE ALL")
	}, err
}

const manyTables = 200

// idleTables compares a run that finds nothing in 200 tables with one that finds nothing in a single table.
func idleTables(l *lab, server string, flags ...string) ([]result, error) {
	var times []time.Duration
	for _, tables := range []int{1, manyTables} {
		source, err := l.scratch(server, "")
		if err != nil {
			return nil, err
		}
		for i := range tables {
			if err == nil {
				err = source.exec(fmt.Sprintf(`CREATE TABLE t%d (id bigint PRIMARY KEY, note text, updated_at timestamptz NOT NULL);
					CREATE INDEX ON t%[1]d (updated_at);
					INSERT INTO t%[1]d SELECT i, md5(i::text), timestamptz '2020-01-01' + i * interval '1 hour' FROM generate_series(1, 1000) i`, i))
			}
		}
		j := job{source: source, flags: flags, tables: "*"}
		if err == nil {
			j.target, err = l.scratch("pg", "")
		}
		if err == nil {
			err = j.run(counts{RowsRead: 1000 * tables}, "snapshot", "--apply")
		}
		if err != nil {
			return nil, err
		}
		took, err := j.medianIdle()
		if err = cmp.Or(err, j.run(counts{}, "reset")); err != nil {
			return nil, err
		}
		times = append(times, took)
	}
	return []result{timing(fmt.Sprintf("%d idle tables against one", manyTables), times[1], times[0], 20, 0)}, nil
}
