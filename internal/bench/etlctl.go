package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A job is etlctl set to sync the table from one database to another.
type job struct {
	source, target database
	flags          []string
	tables         string        // "" for orders
	watch          func(pid int) // see lab.output
}

// counts are the figures in etlctl's JSON output.
type counts struct {
	RowsRead                   int
	Inserted, Updated, Deleted int
	Missing, Extra, Changed    int
}

func (j job) stateDir() string {
	return filepath.Join(j.target.lab.dir, "state-"+filepath.Base(j.target.name))
}

// run runs a command, and returns an error unless it reports what is wanted. A wanted RowsRead is a
// minimum, since etlctl may read rows twice.
func (j job) run(want counts, command ...string) error {
	l := j.target.lab
	cmd := exec.Command(l.binary, slices.Concat(command, j.flags, []string{"--json", "--table", cmp.Or(j.tables, "orders"),
		"--target", j.target.url(), "--state", j.stateDir()})...)
	if j.source.server != nil {
		cmd.Args = append(cmd.Args, "--source", j.source.url())
	}
	out, err := l.output(cmd, j.watch)
	if want.Missing+want.Extra+want.Changed > 0 {
		err = exitsWith(1, err)
	}
	if err != nil {
		return err
	}
	var got counts
	for line := range strings.Lines(out) {
		var c counts
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			return fmt.Errorf("read %q: %w", line, err)
		}
		got = counts{got.RowsRead + c.RowsRead, got.Inserted + c.Inserted, got.Updated + c.Updated, got.Deleted + c.Deleted,
			got.Missing + c.Missing, got.Extra + c.Extra, got.Changed + c.Changed}
	}
	if got.RowsRead >= want.RowsRead {
		want.RowsRead = got.RowsRead
	}
	if command[0] == "snapshot" {
		// Whether a baseline's rows count as inserted is beside the point: the copy itself is checked.
		want.Inserted = got.Inserted
	}
	if got != want {
		return fmt.Errorf("reported %+v, want %+v", got, want)
	}
	return nil
}

func (j job) time(want counts, command ...string) (time.Duration, error) {
	return j.target.lab.time("etlctl "+strings.Join(command, " "), func() error { return j.run(want, command...) })
}

// synced returns a job that has just taken its first snapshot, of that many rows, into PostgreSQL.
func synced(j job, rows int) (job, error) { return syncedInto("pg", j, rows) }

func syncedInto(server string, j job, rows int) (job, error) {
	var err error
	if j.target, err = j.source.lab.scratch(server, ""); err != nil {
		return j, err
	}
	if err := j.run(counts{RowsRead: rows}, "snapshot", "--apply"); err != nil {
		return j, err
	}
	// Otherwise autovacuum would do this in the middle of a timing.
	if j.target.postgres() {
		err = j.target.exec("VACUUM (FREEZE, ANALYZE)")
	}
	return j, cmp.Or(err, j.target.checkCopyOf(j.source))
}
