package main

import (
	"fmt"
	"strings"
	"time"
)

// scaling times each command on ten times the rows.
func scaling(l *lab) ([]result, error) {
	commands := []string{"snapshot --apply", "wheel-scan --all", "diff"}
	var times [][]time.Duration
	for _, rows := range []int{l.rows / 5, 2 * l.rows} {
		source, err := l.orders("pg", rows)
		if err != nil {
			return nil, err
		}
		j := job{source: source}
		if j.target, err = l.scratch("pg", ""); err != nil {
			return nil, err
		}
		if err := source.warm(); err != nil {
			return nil, err
		}
		took := make([]time.Duration, len(commands))
		for i, command := range commands {
			want := counts{RowsRead: rows}
			if command == "diff" {
				want = counts{}
			}
			if took[i], err = j.time(want, strings.Fields(command)...); err != nil {
				return nil, err
			}
		}
		times = append(times, took)
	}
	var results []result
	for i, command := range commands {
		results = append(results, timing(fmt.Sprintf("%s, %d rows against %d", command, 2*l.rows, l.rows/5), times[1][i], times[0][i], 0, 12))
	}
	return results, nil
}
