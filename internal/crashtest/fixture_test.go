package crashtest

import (
	"archive/zip"
	"bytes"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"etlctl/internal/clitest"
	"etlctl/internal/state"
	"etlctl/internal/testdb"
)

// After raising state.FormatVersion: go test ./internal/crashtest -run Fixture -write-fixture
var writeFixture = flag.Bool("write-fixture", false, "write the fixture of the current state format")

func fixturePath(format int) string { return fmt.Sprintf("testdata/state-format-%d.zip", format) }

// fixtureTables are the tables of a fixture, each with its settings.
const fixtureTables = `source: sqlite:source.db
target: sqlite:target.db
defaults: {batch-rows: 9}
tables:
  followed: {mode: version, cursor: n}
  scanned: {mode: wheel}
  loading: {mode: wheel}
  keyless: {}
`

func fixturePair(t *testing.T, c *clitest.CLI) *clitest.Pair {
	server := testdb.Get(t, "sqlite")
	return &clitest.Pair{CLI: c.With(unaided...), Source: server.DB(t, c.Path("source.db")), Target: server.DB(t, c.Path("target.db"))}
}

// bind ties the state to the databases beside it, since it knows them by their paths.
func bind(c *clitest.CLI) {
	dir := state.Dir{Path: c.Path(".etlctl"), Patience: time.Minute}
	names, err := dir.Names()
	must(c.T, err)
	for _, name := range names {
		must(c.T, dir.Store(name).Change(c.T.Context(), func(t *state.Table) {
			t.Source, t.Target = "sqlite:"+c.Path("source.db"), "sqlite:"+c.Path("target.db")
		}))
	}
}

// makeFixture leaves changes queued for two live tables and an epoch for a third. The fourth has no key.
func makeFixture(t *testing.T) {
	p := fixturePair(t, clitest.New(t))
	p.Write("etlctl.yaml", fixtureTables)
	ids := map[string]string{"followed": keyed, "scanned": "text PRIMARY KEY", "loading": keyed, "keyless": "integer"}
	for name, id := range ids {
		p.Source.Exec(t, fmt.Sprintf("CREATE TABLE %s (id %s NOT NULL, v varchar(40), n integer NOT NULL, f real, b blob)", name, id))
		clitest.Fill(t, p.Source, name, "#, 'é#', 0 - #, #.5, x'00ff'", 1, firstRows)
	}
	p.OK("sync")
	for _, name := range []string{"followed", "scanned", "loading"} {
		p.Source.Exec(t, "UPDATE "+name+" SET v = NULL, n = 1 WHERE id % 2 = 0", "INSERT INTO "+name+" (id, n) VALUES (25, 1)")
	}
	p.Source.Exec(t, "DELETE FROM scanned WHERE id = '3'")
	p.OK("incr", "--table", "followed")
	p.OK("wheel-scan", "--all", "--table", "scanned")
	p.OK("snapshot", "--table", "loading")

	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	must(t, w.AddFS(os.DirFS(p.Dir)))
	must(t, w.Close())
	must(t, os.WriteFile(fixturePath(state.FormatVersion), packed.Bytes(), 0o644))
}

func TestFixtureOfEachFormatCarriesOn(t *testing.T) {
	if *writeFixture {
		makeFixture(t)
	}
	t.Parallel()
	for format := 1; format <= state.FormatVersion; format++ {
		packed, err := zip.OpenReader(fixturePath(format))
		must(t, err)
		c := clitest.New(t)
		must(t, os.CopyFS(c.Dir, packed))
		must(t, packed.Close())
		bind(c)
		p := fixturePair(t, c)
		// No step may get by with a rebuild or a new task version, which would say so in its notes.
		step := func(count string, want []string, args ...string) {
			t.Helper()
			r := p.OK(args...)
			var got []string
			for _, o := range r.Objects() {
				if got = append(got, o[count]); o["notes"] != "" && o["notes"] != `["epoch 2 is live"]` {
					t.Fatalf("format %d: %s", format, r)
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("format %d: want %s to be %v from %s", format, count, want, r)
			}
			for _, name := range []string{"followed", "keyless", "loading", "scanned"} {
				p.Same("SELECT * FROM " + name)
			}
		}
		step("applied", []string{"13", "0", "25", "14"}, "apply")
		// The stored fingerprints are still those that the rows have.
		step("applied", []string{"0", "0", "0", "0"}, "wheel-scan", "--all", "--apply")
		p.Source.Exec(t, "UPDATE followed SET v = 'later', n = 2 WHERE id = 1")
		step("updated", []string{"1", "0", "0", "0"}, "sync", "--verify-every", "0")
	}
}
