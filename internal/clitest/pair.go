package clitest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"etlctl/internal/testdb"
)

// Pair is a CLI whose variables name two fresh databases. The source's account may only SELECT, so it follows no log.
type Pair struct {
	*CLI
	Source, Target *testdb.DB
}

// NewPair makes a database on each of two shared servers, given by name.
func NewPair(t *testing.T, source, target string) *Pair {
	t.Helper()
	return PairOf(t, testdb.Get(t, source).NewDB(t), testdb.Get(t, target).NewDB(t))
}

// PairOf is NewPair for databases that the test has made.
func PairOf(t *testing.T, source, target *testdb.DB) *Pair {
	t.Helper()
	return &Pair{New(t).With("ETLCTL_SOURCE="+source.ReaderURL(t), "ETLCTL_TARGET="+target.URL), source, target}
}

// Ring runs a test, in parallel, on pairs in which each engine family is the source once and the target once.
func Ring(t *testing.T, test func(t *testing.T, p *Pair)) {
	t.Helper()
	Pairs(t, test, "pg>mariadb", "mysql>sqlite", "sqlite>pg18")
}

// Pairs runs a test, in parallel, on pairs of servers written as source>target.
func Pairs(t *testing.T, test func(t *testing.T, p *Pair), pairs ...string) {
	t.Helper()
	for _, pair := range pairs {
		source, target, _ := strings.Cut(pair, ">")
		t.Run(source+"-"+target, func(t *testing.T) {
			t.Parallel()
			test(t, NewPair(t, source, target))
		})
	}
}

// Same fails the test unless a query gives the same rows, in any order, on both sides, as their own drivers read them.
// It returns how many there are.
func (p *Pair) Same(query string) int {
	p.T.Helper()
	want := Lines(p.Source.Rows(p.T, query))
	p.TargetHas(query, want...)
	return len(want)
}

// TargetHas fails the test unless a query gives these rows in the target, in any order, each its cells joined by |.
func (p *Pair) TargetHas(query string, want ...string) {
	p.T.Helper()
	got, want := Lines(p.Target.Rows(p.T, query)), slices.Sorted(slices.Values(want))
	for i := 0; i < max(len(got), len(want)); i++ {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			p.T.Fatalf("%s: the target has %d rows, want %d; from the first difference on:\n got %q\nwant %q",
				query, len(got), len(want), got[i:min(i+5, len(got))], want[i:min(i+5, len(want))])
		}
	}
}

// Lines joins each row's cells by |, and sorts the rows.
func Lines(rows [][]string) []string {
	lines := make([]string, len(rows))
	for i, cells := range rows {
		lines[i] = strings.Join(cells, "|")
	}
	slices.Sort(lines)
	return lines
}

// Fill inserts the rows from to through, whose VALUES are pattern with each # replaced by the row's number.
func Fill(t *testing.T, db *testdb.DB, table, pattern string, from, through int) {
	t.Helper()
	for ; from <= through; from += 5000 {
		var values []string
		for i := from; i <= min(through, from+4999); i++ {
			values = append(values, "("+strings.ReplaceAll(pattern, "#", fmt.Sprint(i))+")")
		}
		db.Exec(t, "INSERT INTO "+table+" VALUES "+strings.Join(values, ","))
	}
}
