package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

var fileCases = []benchCase{
	{"csv", func(l *lab) ([]result, error) { return csvDrops(l, "id") }},
	{"csv-unordered", func(l *lab) ([]result, error) { return csvDrops(l, "md5(id::text)") }},
}

// csvDrops loads a CSV file whose rows are in some order, and then the next drop, in which one row in 1,000 differs.
func csvDrops(l *lab, order string) ([]result, error) {
	source, err := l.copyOfOrders(l.rows)
	if err != nil {
		return nil, err
	}
	if err := source.dropCSV(order); err != nil {
		return nil, err
	}
	reload, err := timeCopy(`psql \copy`, source, "pg", func(target database) error {
		return target.exec("BEGIN", createPostgres, `\copy orders FROM `+csvName+" (FORMAT csv, HEADER)\n"+addKey, "COMMIT")
	})
	if err != nil {
		return nil, err
	}
	var peak float64
	j := job{flags: []string{"--source", "file:" + csvName, "--key", "id"}, watch: func(pid int) { peak = max(peak, anonymousMB(pid)) }}
	if j.target, err = l.scratch("pg", ""); err != nil {
		return nil, err
	}
	load, err := j.time(counts{RowsRead: l.rows, Inserted: l.rows}, "sync")
	if err != nil {
		return nil, err
	}
	changes := l.rows / 1000
	for _, step := range []func() error{
		func() error { return j.target.exec("VACUUM (FREEZE, ANALYZE)") },
		func() error { return source.scatter("amount = amount + 1", changes, l.rows) },
		func() error { return source.dropCSV(order) },
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	next, err := j.time(counts{RowsRead: l.rows, Updated: changes}, "sync")
	if err != nil {
		return nil, err
	}
	return []result{timing(`psql \copy and key: first load`, load, reload, 1.6, 0), timing(`psql \copy and key: next drop`, next, reload, 0.5, 0),
		{against: "memory, both runs", unit: "MB", etlctl: peak, must: 256}}, j.target.checkCopyOf(source)
}

const csvName = "orders.csv"

// dropCSV writes the table to csvName, as a file that was finished a while ago.
func (db database) dropCSV(order string) error {
	if err := db.exec(fmt.Sprintf(`\copy (SELECT * FROM orders ORDER BY %s) TO %s (FORMAT csv, HEADER)`, order, csvName)); err != nil {
		return err
	}
	return os.Chtimes(filepath.Join(db.lab.dir, csvName), time.Time{}, time.Now().Add(-time.Minute))
}
