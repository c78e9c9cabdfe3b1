package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// measure builds the shape and times the commands on it: once if it is large, and otherwise three times for the median.
func (s shape) measure(l *lab, engine string) ([]result, error) {
	source, err := s.build(l, engine)
	if err != nil {
		return nil, err
	}
	if s.delay > 0 {
		far, closeLink, err := source.server.Distant(s.delay / 2)
		if err != nil {
			return nil, err
		}
		defer closeLink()
		source.server = far
	}
	rounds := make([][]result, 3)
	if s.rows(l) > 2_000_000 {
		rounds = rounds[:1]
	}
	for i := range rounds {
		if rounds[i], err = s.round(source, engine); err != nil {
			return nil, err
		}
	}
	results := slices.Clone(rounds[0])
	for line := range results {
		var ours, theirs []float64
		for _, round := range rounds {
			ours, theirs = append(ours, round[line].etlctl), append(theirs, round[line].baseline)
		}
		slices.Sort(ours)
		slices.Sort(theirs)
		results[line].etlctl, results[line].baseline = ours[len(ours)/2], theirs[len(theirs)/2]
	}
	return results, nil
}

// round times each command once, into new databases, and checks that they have the rows.
func (s shape) round(source database, engine string) ([]result, error) {
	copies := make([]database, 3)
	for i := range copies {
		var err error
		if copies[i], err = source.lab.scratch(engine, ""); err != nil {
			return nil, err
		}
		copies[i].server = source.server
	}
	results, err := s.timeCommands(source, copies[0], copies[1], copies[2])
	if !s.everyCommand {
		copies = copies[:2]
	}
	for i := 0; i < len(copies) && err == nil; i++ {
		var got string
		if got, err = copies[i].query("SELECT count(*) FROM t0"); got != fmt.Sprint(s.rows(source.lab)) {
			err = cmp.Or(err, fmt.Errorf("a copy has %q rows", got))
		}
	}
	return results, err
}

// A yardstick is work done by the engine's own client, which is timed once.
type yardstick struct {
	name string
	run  func() error
	took time.Duration
}

func (s shape) timeCommands(source, byHand, target, staged database) (results []result, err error) {
	load, err := s.load(source, byHand)
	if err != nil {
		return nil, err
	}
	bulk := &yardstick{name: "bulk load", run: load}
	read := &yardstick{name: "raw read", run: func() error { return s.dump(source, os.DevNull) }}
	reads := &yardstick{name: "two raw reads", run: func() error {
		var both errgroup.Group
		both.Go(read.run)
		both.Go(func() error { return s.dump(byHand, os.DevNull) })
		return both.Wait()
	}}
	type step struct {
		command string
		into    database
		against *yardstick
		want    counts
	}
	l := source.lab
	all := counts{RowsRead: s.rows(l) * max(1, s.tables)}
	steps := []step{{"snapshot --apply", target, bulk, all}, {"wheel-scan --all", target, read, all}, {"diff", target, reads, counts{}}}
	if s.everyCommand {
		for _, command := range []string{"probe", "sync", "incr --apply", "status", "digest --output t0.digest"} {
			steps = append(steps, step{command, target, read, counts{}})
		}
		steps = append(steps, step{"snapshot --max-queue-bytes 100GB", staged, read, all}, step{"apply", staged, bulk, counts{}})
	}
	for _, step := range steps {
		if y := step.against; y.took == 0 {
			if y.took, err = l.time(y.name, y.run); err != nil {
				return nil, err
			}
		}
		words := strings.Fields(step.command)
		took, err := job{source: source, target: step.into, tables: "*"}.time(step.want, words...)
		if err != nil {
			return nil, err
		}
		results = append(results, timing(words[0]+" / "+step.against.name, took, step.against.took, 0, 2))
	}
	return results, nil
}
