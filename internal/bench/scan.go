package main

import (
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

const diffChanges = 1000

var scanCases = []benchCase{
	{"wheel-idle", wheelIdle},
	{"diff-equal", func(l *lab) ([]result, error) { return diff(l, 0, 1.4) }},
	{"diff-changed", func(l *lab) ([]result, error) { return diff(l, diffChanges, 1.4) }},
}

func wheelIdle(l *lab) ([]result, error) {
	source, err := l.orders("pg", l.rows)
	if err != nil {
		return nil, err
	}
	read, err := timeRawReads(l, l.rows, source)
	if err != nil {
		return nil, err
	}
	j, err := synced(job{source: source}, l.rows)
	if err != nil {
		return nil, err
	}
	took, err := j.time(counts{RowsRead: l.rows}, "wheel-scan", "--all")
	return []result{timing("one binary COPY", took, read, 1.4, 1)}, err
}

func diff(l *lab, changes int, must float64) ([]result, error) {
	source, target, err := l.twoCopies(l.rows)
	if err != nil {
		return nil, err
	}
	if err := target.scatter("amount = amount + 1", changes, l.rows); err != nil {
		return nil, err
	}
	reads, err := timeRawReads(l, l.rows, source, target)
	if err != nil {
		return nil, err
	}
	took, err := job{source: source, target: target}.time(counts{Changed: changes}, "diff")
	return []result{timing("two binary COPYs at once", took, reads, must, 1)}, err
}

// timeRawReads times psql's binary COPY of the table to /dev/null, from all the databases at once.
func timeRawReads(l *lab, rows int, databases ...database) (time.Duration, error) {
	for _, db := range databases {
		if err := db.warm(); err != nil {
			return 0, err
		}
	}
	return l.time(fmt.Sprintf("binary COPY x%d", len(databases)), func() error {
		var group errgroup.Group
		for _, db := range databases {
			group.Go(func() error {
				got, err := db.query(`\copy orders TO '/dev/null' (FORMAT binary)`, "-v", "QUIET=off")
				if want := fmt.Sprint("COPY ", rows); err == nil && got != want {
					err = fmt.Errorf("psql printed %q, want %q", got, want)
				}
				return err
			})
		}
		return group.Wait()
	})
}
