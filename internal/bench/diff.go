package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var diffCases = []benchCase{
	{"diff-many", func(l *lab) ([]result, error) { return diff(l, l.rows/5, 2) }},
	{"diff-percona", diffPercona},
	{"diff-wire", diffWire},
	{"digest", digestFile},
	{"diff-long-keys", diffLongKeys},
}

// twoCopies returns the shared table on PostgreSQL, and a copy that this case may change.
func (l *lab) twoCopies(rows int) (source, target database, err error) {
	if source, err = l.orders("pg", rows); err == nil {
		target, err = l.copyOfOrders(rows)
	}
	return source, target, err
}

// exitsWith makes an error of every outcome of a command but this exit code.
func exitsWith(code int, err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == code {
		return nil
	} else if err == nil {
		return fmt.Errorf("exit code 0, want %d", code)
	}
	return err
}

func diffPercona(l *lab) ([]result, error) {
	source, err := l.orders("mariadb", l.rows)
	if err != nil {
		return nil, err
	}
	target, err := l.scratch("mariadb", "")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(target.exec(createMySQL, "INSERT INTO orders SELECT * FROM "+source.name+".orders",
		fmt.Sprintf("UPDATE orders SET amount = amount + 1 WHERE id IN (SELECT seq * %d DIV %d FROM seq_1_to_%[2]d)", l.rows, diffChanges),
		"ANALYZE TABLE orders"), source.warm(), target.warm()); err != nil {
		return nil, err
	}
	theirs, err := l.time("pt-table-sync --print", func() error {
		dsn := fmt.Sprintf("h=127.0.0.1,P=%d,u=admin,p=%s,t=orders,D=", source.server.Port, source.server.Password)
		out, err := l.output(exec.Command("pt-table-sync", "--no-version-check", "--print", dsn+source.name, dsn+target.name), nil)
		if n := strings.Count(out, "UPDATE "); n != diffChanges {
			return errors.Join(fmt.Errorf("it printed %d updates, want %d", n, diffChanges), err)
		}
		return exitsWith(2, err)
	})
	if err != nil {
		return nil, err
	}
	took, err := job{source: source, target: target}.time(counts{Changed: diffChanges}, "diff")
	return []result{timing("pt-table-sync --print", took, theirs, 1.0/3, 0)}, err
}

// diffWire has tee copy what passes each way, on a table of twice the size.
func diffWire(l *lab) (results []result, err error) {
	rows := 2 * l.rows
	source, target, err := l.twoCopies(rows)
	if err != nil {
		return nil, err
	}
	command := fmt.Sprintf("tee up | '%s' digest --serve --source '%s' | tee down", l.binary, source.url())
	for _, changes := range []int{0, 1, 10, 1000, max(10_000, rows/100)} {
		// The rows of each round are among those of the next.
		if err := target.scatter("amount = amount + 1", changes, rows); err != nil {
			return nil, err
		}
		if err := (job{target: target}).run(counts{Changed: changes}, "diff", "--source-command", command); err != nil {
			return nil, err
		}
		bytes, err := l.size("up", "down")
		if err != nil {
			return nil, err
		}
		results = append(results, result{against: fmt.Sprintf("on the wire, %d of %d rows changed", changes, rows), unit: "B",
			etlctl: bytes, must: float64(2000 + 128*changes), aim: float64(2000 + 64*changes)})
	}
	return results, nil
}

// size is the bytes of some files of the lab's directory.
func (l *lab) size(files ...string) (bytes float64, err error) {
	for _, name := range files {
		info, err := os.Stat(filepath.Join(l.dir, name))
		if err != nil {
			return 0, err
		}
		bytes += float64(info.Size())
	}
	return bytes, nil
}

func digestFile(l *lab) ([]result, error) {
	const capacity = 10_000
	rows := 2 * l.rows
	source, target, err := l.twoCopies(rows)
	if err != nil {
		return nil, err
	}
	if err := target.scatter("amount = amount + 1", capacity, rows); err != nil {
		return nil, err
	}
	read, err := timeRawReads(l, rows, source)
	if err != nil {
		return nil, err
	}
	took, err := job{source: source, target: target}.time(counts{}, "digest", "--output", "orders.digest")
	if err != nil {
		return nil, err
	}
	bytes, err := l.size("orders.digest")
	return []result{timing("one binary COPY", took, read, 1.6, 0), {against: "the file, for 10,000 differences", unit: "KB", etlctl: bytes / 1e3, must: 2000}},
		errors.Join(err, job{target: target}.run(counts{Changed: capacity}, "diff", "--digest", "orders.digest"))
}

// diffLongKeys has no index, so that every key is sorted, and every tenth row changed.
func diffLongKeys(l *lab) ([]result, error) {
	var sides [2]database
	for i := range sides {
		var err error
		if sides[i], err = l.scratch("pg", ""); err != nil {
			return nil, err
		}
		if err := sides[i].exec(fmt.Sprintf(`CREATE VIEW orders AS SELECT repeat(md5(i::text), 8) AS id, %d * (i %% 10 = 0)::int AS n
			FROM generate_series(1, %d) i`, i, l.rows)); err != nil {
			return nil, err
		}
	}
	var peak float64
	j := job{source: sides[0], target: sides[1], watch: func(pid int) { peak = max(peak, anonymousMB(pid)) }}
	err := j.run(counts{Changed: l.rows / 10}, "diff", "--key", "id")
	return []result{{against: "memory, with keys of 256 bytes", unit: "MB", etlctl: peak, must: 512}}, err
}
