package main

import (
	"fmt"
	"slices"
	"time"
)

const (
	incrChanges = 100_000 // or a fifth of a table too small for that
	smallRows   = 5000
	idleRuns    = 9 // an idle run takes milliseconds, so one timing would be mostly noise
)

var incrCases = []benchCase{
	{"incr-changed", incrChanged},
	{"incr-idle", incrIdle},
	{"incr-idle-tables", func(l *lab) ([]result, error) { return idleTables(l, "pg") }},
}

func incrChanged(l *lab) ([]result, error) {
	j, err := watermarked(l, l.rows, nil)
	if err != nil {
		return nil, err
	}
	byHand, err := l.copyOfOrders(l.rows)
	if err != nil {
		return nil, err
	}
	mark, err := byHand.query("SELECT max(updated_at) FROM orders")
	if err != nil {
		return nil, err
	}
	changes, err := j.source.edit(l.rows)
	if err != nil {
		return nil, err
	}
	upsert, err := l.time("COPY and upsert", func() error {
		return j.source.pipe("COPY (SELECT * FROM orders WHERE updated_at > '"+mark+"') TO STDOUT (FORMAT binary)", byHand,
			"CREATE TEMPORARY TABLE changes (LIKE orders)",
			"COPY changes FROM STDIN (FORMAT binary)",
			`INSERT INTO orders SELECT * FROM changes ON CONFLICT (id) DO UPDATE
			SET (customer_id, status, amount, email, note, paid, created_at, updated_at) = (excluded.customer_id,
			excluded.status, excluded.amount, excluded.email, excluded.note, excluded.paid, excluded.created_at, excluded.updated_at)`)
	})
	if err != nil {
		return nil, err
	}
	if err := byHand.checkCopyOf(j.source); err != nil {
		return nil, fmt.Errorf("COPY and upsert: %w", err)
	}
	took, err := j.time(counts{RowsRead: changes, Updated: changes}, "incr", "--apply")
	if err != nil {
		return nil, err
	}
	against := fmt.Sprintf("COPY and upsert of %d rows", changes)
	return []result{timing(against, took, upsert, 2, 1.2)}, j.target.checkCopyOf(j.source)
}

func incrIdle(l *lab) ([]result, error) {
	small, err := medianIdleRun(l, smallRows)
	if err != nil {
		return nil, err
	}
	took, err := medianIdleRun(l, l.rows)
	return []result{timing(fmt.Sprintf("the same on %d rows", smallRows), took, small, 1.5, 1)}, err
}

func medianIdleRun(l *lab, rows int) (time.Duration, error) {
	j, err := watermarked(l, rows, nil)
	if err != nil {
		return 0, err
	}
	return j.medianIdle()
}

func (j job) medianIdle() (median time.Duration, err error) {
	times := make([]time.Duration, idleRuns)
	for i := range times {
		if times[i], err = j.time(counts{}, "incr", "--apply"); err != nil {
			return 0, err
		}
	}
	slices.Sort(times)
	return times[idleRuns/2], nil
}

// watermarked returns a synced job whose source has an index on updated_at and may be changed.
func watermarked(l *lab, rows int, watch func(pid int)) (job, error) {
	source, err := l.copyOfOrders(rows)
	if err != nil {
		return job{}, err
	}
	if err := source.exec("CREATE INDEX ON orders (updated_at)"); err != nil {
		return job{}, err
	}
	return synced(job{source: source, flags: []string{"--mode", "watermark", "--cursor", "updated_at"}, watch: watch}, rows)
}

// edit changes scattered rows as an application would, and returns how many.
func (db database) edit(rows int) (int, error) {
	changes := min(incrChanges, rows/5)
	return changes, db.scatter("amount = amount + 1, updated_at = clock_timestamp()", changes, rows)
}
