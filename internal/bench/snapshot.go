package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"time"
)

var snapshotCases = []benchCase{
	{"snapshot-pg-pg", snapshotPostgres},
	{"snapshot-mariadb-pg", snapshotFromMariaDB},
	{"snapshot-pg-mariadb", snapshotToMariaDB},
}

func snapshotPostgres(l *lab) ([]result, error) {
	source, err := l.orders("pg", l.rows)
	if err != nil {
		return nil, err
	}
	pipe, err := timeCopy("psql COPY pipe", source, "pg", func(target database) error {
		return source.pipe("COPY orders TO STDOUT (FORMAT binary)", target,
			createPostgres, "COPY orders FROM STDIN (FORMAT binary)", addKey)
	})
	if err != nil {
		return nil, err
	}
	peer, err := timeCopy("pgcopydb", source, "pg", func(target database) error {
		_, err := l.output(exec.Command("pgcopydb", "clone", "--dir", filepath.Join(l.dir, "pgcopydb"),
			"--source", source.url(), "--target", target.url()), nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	took, err := timeSnapshot(source, "pg")
	return []result{timing("pgcopydb", took, peer, 1, 0), timing("psql COPY pipe and key", took, pipe, 0, 1.25)}, err
}

func snapshotFromMariaDB(l *lab) ([]result, error) {
	source, err := l.orders("mariadb", l.rows)
	if err != nil {
		return nil, err
	}
	peer, err := timeCopy("pgloader", source, "pg", func(target database) error {
		// With its default prefetch pgloader runs out of heap on millions of rows.
		_, err := l.output(exec.Command("pgloader", "--root-dir", filepath.Join(l.dir, "pgloader"),
			"--with", "prefetch rows = 10000", source.url(), target.url()), nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	took, err := timeSnapshot(source, "pg")
	return []result{timing("pgloader", took, peer, 1.0/3, 1.0/5)}, err
}

func snapshotToMariaDB(l *lab) ([]result, error) {
	source, err := l.orders("pg", l.rows)
	if err != nil {
		return nil, err
	}
	file, err := source.dump()
	if err != nil {
		return nil, err
	}
	load, err := timeCopy("LOAD DATA", source, "mariadb", func(target database) error { return target.loadData(file) })
	if err != nil {
		return nil, err
	}
	took, err := timeSnapshot(source, "mariadb")
	return []result{timing("LOAD DATA from a file", took, load, 1.3, 1)}, err
}

func timeSnapshot(source database, server string) (time.Duration, error) {
	return timeCopy("etlctl snapshot --apply", source, server, func(target database) error {
		return job{source: source, target: target}.run(counts{RowsRead: source.lab.rows}, "snapshot", "--apply")
	})
}

// timeCopy times a copy of the table into a new database on a server, and checks the copy. It then
// drops it, so that its vacuuming falls into no other timing.
func timeCopy(label string, source database, server string, copyTo func(target database) error) (time.Duration, error) {
	target, err := source.lab.scratch(server, "")
	if err != nil {
		return 0, err
	}
	if err := source.warm(); err != nil {
		return 0, err
	}
	took, err := source.lab.time(label, func() error { return copyTo(target) })
	if err != nil {
		return 0, err
	}
	if err := target.checkCopyOf(source); err != nil {
		return 0, fmt.Errorf("%s: %w", label, err)
	}
	return took, target.drop()
}
