// Package difftest tries diff and digest end to end, on real servers.
package difftest

import (
	"bytes"
	"strings"
	"testing"

	"etlctl/internal/clitest"
	"etlctl/internal/testdb"
)

func TestMain(m *testing.M) { clitest.Main(m) }

type pair = clitest.Pair

func onBoth(p *pair, statements ...string) {
	p.T.Helper()
	p.Source.Exec(p.T, statements...)
	p.Target.Exec(p.T, statements...)
}

// copied gives both sides the same table t, without etlctl's help.
func copied(p *pair, rows int) {
	p.T.Helper()
	onBoth(p, "CREATE TABLE t (id bigint PRIMARY KEY, name varchar(40), n int)")
	for _, db := range []*testdb.DB{p.Source, p.Target} {
		clitest.Fill(p.T, db, "t", "#, 'row #', #", 1, rows)
	}
}

// spoil makes rows 3 and 4 of the target's t missing, one extra, and rows 10 to 12 changed.
func spoil(p *pair) {
	p.T.Helper()
	p.Target.Exec(p.T, "DELETE FROM t WHERE id IN (3, 4)", "INSERT INTO t VALUES (-7, 'stray', 0)", "UPDATE t SET n = NULL WHERE id BETWEEN 10 AND 12")
}

var spoiled = []string{"status=different", "missing=2", "extra=1", "changed=3"}

func different(c *clitest.CLI, args ...string) *clitest.Result {
	c.T.Helper()
	return c.Run(append([]string{"diff", "--json"}, args...)...).Exits(1)
}

// listed returns the kind and key of each line of --rows.
func listed(r *clitest.Result) string {
	var lines [][]string
	for _, o := range r.Objects() {
		lines = append(lines, []string{o["kind"], o["key"]})
	}
	return strings.Join(clitest.Lines(lines), " ")
}

const spoiledRows = `changed|{"id":10} changed|{"id":11} changed|{"id":12} extra|{"id":-7} missing|{"id":3} missing|{"id":4}`

// runScript gives SQL to the target's own client.
func runScript(p *pair, sql string) {
	p.T.Helper()
	client := p.Target.Client(p.T)
	client.Stdin = bytes.NewReader([]byte(sql))
	if out, err := client.CombinedOutput(); err != nil {
		p.T.Fatalf("%v: %s\n%s", err, out, sql)
	}
}

func parallelPair(t *testing.T, source, target string) *pair {
	t.Parallel()
	return clitest.NewPair(t, source, target)
}
