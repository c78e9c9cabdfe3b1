package crashtest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"etlctl/internal/clitest"
)

type damage struct {
	name string
	// do returns nil for a file that is to be removed.
	do func(content []byte) []byte
}

// damages are a file's loss, cuts of it, and flipped bits where it has content.
func damages(random *rand.Rand, flips int) []damage {
	all := []damage{
		{"removed", func([]byte) []byte { return nil }},
		{"emptied", func(b []byte) []byte { return b[:0] }},
		{"halved", func(b []byte) []byte { return b[:len(strings.TrimRight(string(b), "\x00"))/2] }},
		{"cut short", func(b []byte) []byte { return b[:len(b)-2] }},
	}
	for i := range flips {
		all = append(all, damage{fmt.Sprint("flip ", i), func(b []byte) []byte {
			at := random.IntN(len(b))
			for b[at] == 0 {
				at = random.IntN(len(b))
			}
			b[at] ^= 1 << random.IntN(8)
			return b
		}})
	}
	return all
}

// inflict damages the last of the state's files that match.
func (d damage) inflict(x *table, pattern string) {
	files, err := filepath.Glob(x.Path(".etlctl", pattern))
	if must(x.T, err); len(files) == 0 {
		x.T.Fatalf("the state has no %s", pattern)
	}
	path := files[len(files)-1]
	content, err := os.ReadFile(path)
	must(x.T, err)
	if content = d.do(content); content == nil {
		must(x.T, os.Remove(path))
	} else {
		must(x.T, os.WriteFile(path, content, 0o600))
	}
}

func damageable(t *testing.T, source string, mode []string) *table {
	t.Parallel()
	p := clitest.NewPair(t, source, "sqlite")
	p.CLI = p.With(slices.Concat(unaided, mode, []string{"ETLCTL_SOURCE=" + p.Source.URL, "ETLCTL_BATCH_ROWS=9", "ETLCTL_KEEP_BATCHES=0s"})...)
	return &table{Pair: p}
}

func TestDamagedBatchIsNeverAppliedAndIsMadeUpFor(t *testing.T) {
	for kind, pattern := range map[string]string{"data": "tables/*/batches/*.parquet", "manifest": "tables/*/batches/*.json"} {
		t.Run(kind, func(t *testing.T) {
			x := damageable(t, "sqlite", byWheel)
			synced(keyed)(x)
			for i, d := range damages(rand.New(rand.NewPCG(1, 0)), 6) {
				x.churn()
				x.OK([][]string{{"wheel-scan", "--all"}, {"snapshot"}}[i%2]...)
				d.inflict(x, pattern)
				x.OK("sync").Exits(0, "recovering", "damaged")
				x.same()
			}
		})
	}
}

var refusal = regexp.MustCompile(`(?s)(is damaged|cannot be read).*restore it|owned by another state.*--adopt|has format \d.*upgrade`)

func TestDamagedStateIsRefusedOrStillRight(t *testing.T) {
	for _, c := range []struct {
		name, pattern, source string
		mode                  []string
		flips                 int
	}{
		{"state", "tables/*/state.db", "sqlite", byCursor, 24},
		{"label", "tables/*/table.json", "sqlite", byCursor, 4},
		{"outcome", "tables/*/last-sync.json", "sqlite", byCursor, 1},
		{"pg-log", "log.json", "pg", byLog, 3},
		{"mariadb-log", "log.json", "mariadb", byLog, 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			x := damageable(t, c.source, c.mode)
			synced(keyed)(x)
			for _, d := range damages(rand.New(rand.NewPCG(1, 0)), c.flips) {
				x.write()
				x.OK("incr")
				x.write()
				replace(t, x.Path("backup"), x.Path(".etlctl"))
				d.inflict(x, c.pattern)
				status, r := x.Run("status"), x.Run("sync", "--json")
				if strings.Contains(status.Stderr+r.Stderr, "goroutine ") || status.Code == clitest.Killed || r.Code == clitest.Killed {
					t.Fatalf("%s: %s\n%s", d.name, status, r)
				}
				if r.Code != 0 {
					if !refusal.MatchString(r.Stdout + r.Stderr) {
						t.Fatalf("%s: no cause and remedy from %s", d.name, r)
					}
					replace(t, x.Path(".etlctl"), x.Path("backup"))
					x.OK("sync")
				}
				x.same()
			}
		})
	}
}
