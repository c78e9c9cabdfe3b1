package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

var footprintCases = []benchCase{
	{"memory", memory},
	{"state-size", stateSize},
	{"scaling", scaling},
}

// memory follows each command on a table of twice the size. Anonymous memory leaves out the mapped
// state files, which the kernel can drop at will.
func memory(l *lab) ([]result, error) {
	rows := 2 * l.rows
	var results []result
	var peak float64
	note := func(command string, must float64) error {
		if peak == 0 {
			return errors.New("found no RssAnon in /proc for " + command)
		}
		results = append(results, result{against: fmt.Sprintf("%s, %d rows", command, rows), unit: "MB", etlctl: peak, must: must, aim: 128})
		peak = 0
		return nil
	}

	j, err := watermarked(l, rows, func(pid int) { peak = max(peak, anonymousMB(pid)) })
	if err != nil {
		return nil, err
	}
	if err := note("snapshot --apply", 256); err != nil {
		return nil, err
	}
	changes, err := j.source.edit(rows)
	if err != nil {
		return nil, err
	}
	stateless := job{source: j.source, target: j.target, watch: j.watch}
	for _, step := range []struct {
		job     job
		command string
		want    counts
		must    float64
	}{
		{j, "incr --apply", counts{RowsRead: changes, Updated: changes}, 256},
		{j, "wheel-scan --all", counts{RowsRead: rows}, 256},
		{stateless, "diff", counts{}, 512},
	} {
		if err := step.job.run(step.want, strings.Fields(step.command)...); err != nil {
			return nil, fmt.Errorf("%s: %w", step.command, err)
		}
		if err := note(step.command, step.must); err != nil {
			return nil, err
		}
	}
	return results, j.target.checkCopyOf(j.source)
}

// anonymousMB returns zero for a process that has ended.
func anonymousMB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, line, _ := strings.Cut(string(status), "RssAnon:")
	var kibibytes float64
	_, _ = fmt.Sscan(line, &kibibytes)
	return kibibytes * 1024 / 1e6
}

func stateSize(l *lab) ([]result, error) {
	source, err := l.orders("pg", l.rows)
	if err != nil {
		return nil, err
	}
	j, err := synced(job{source: source}, l.rows)
	if err != nil {
		return nil, err
	}
	var bytes int64
	err = filepath.WalkDir(j.stateDir(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".db" {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			bytes += info.Size()
		}
		return err
	})
	if err == nil && bytes == 0 {
		err = errors.New("found no *.db file in the state directory")
	}
	return []result{{against: "*.db files, for each row", unit: "B", etlctl: float64(bytes) / float64(l.rows), must: 32, aim: 26}}, err
}
