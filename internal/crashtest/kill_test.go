package crashtest

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"etlctl/internal/clitest"
	"etlctl/internal/testdb"
)

// Every boundary is either one of these or must be reached on each target.
var (
	logBoundaries  = []string{"log-subscribed", "log-checkpointed", "log-confirmed"}
	foldBoundaries = []string{"prints-folded"}
)

func TestKilledOnEachTarget(t *testing.T) {
	t.Parallel()
	want := slices.DeleteFunc(clitest.Boundaries(t), func(name string) bool {
		return slices.Contains(logBoundaries, name) || slices.Contains(foldBoundaries, name)
	})
	clitest.Pairs(t, func(t *testing.T, p *clitest.Pair) { play(t, p, targetScenarios, want) },
		"sqlite>pg", "sqlite>mysql", "sqlite>mariadb", "mariadb>sqlite")
}

func TestKilledOnEachLog(t *testing.T) {
	t.Parallel()
	clitest.Pairs(t, func(t *testing.T, p *clitest.Pair) { play(t, p, logScenarios, logBoundaries) },
		"pg>sqlite", "pg18>sqlite", "mysql>sqlite", "mariadb>sqlite")
}

func TestKilledWhileFoldingFingerprints(t *testing.T) {
	t.Parallel()
	play(t, clitest.NewPair(t, "sqlite", "sqlite"), []scenario{folding}, foldBoundaries)
}

// play runs the scenarios on the pair's servers, and fails unless they kill at each of the wanted boundaries.
func play(t *testing.T, servers *clitest.Pair, scenarios []scenario, want []string) {
	var killed []string
	played := 0
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			p := clitest.PairOf(t, servers.Source.Server.NewDB(t), servers.Target.Server.NewDB(t))
			p.CLI = p.With(slices.Concat(unaided, s.env, []string{"ETLCTL_SOURCE=" + p.Source.URL, "ETLCTL_BATCH_ROWS=9"})...)
			killed = append(killed, s.play(&table{Pair: p})...)
			played++
		})
	}
	t.Logf("%d kills", len(killed))
	for _, name := range want {
		if played == len(scenarios) && !slices.Contains(killed, name) {
			t.Errorf("no scenario reaches the failpoint %s", name)
		}
	}
}

// play learns from one whole run which boundaries the command passes, and then kills it at the first and the second
// passing of each.
func (s scenario) play(x *table) (killed []string) {
	if s.setup != nil {
		s.setup(x)
	}
	want, hits := s.arm(x), map[string]int{}
	for line := range strings.Lines(x.With("FAILPOINTS=*=print").OK(s.args()...).Stderr) {
		if name, ok := strings.CutPrefix(strings.TrimSpace(line), "failpoint "); ok {
			hits[name]++
		}
	}
	x.TargetHas(x.query(), want...)
	for _, name := range clitest.Boundaries(x.T) {
		if hits[name] == 0 || s.only != nil && !slices.ContainsFunc(s.only, func(word string) bool { return strings.Contains(name, word) }) {
			continue
		}
		// The counts vary with the rows, but a step that repeats comes at least twice.
		for nth := 1; nth <= min(hits[name], 2); nth++ {
			s.crash(x, fmt.Sprintf("%s=kill@%d", name, nth))
			killed = append(killed, name)
		}
	}
	if s.last != nil {
		s.last(x)
	}
	return killed
}

func (s scenario) crash(x *table, failpoint string) {
	defer func() {
		if x.T.Failed() {
			x.T.Log("with", failpoint)
		}
	}()
	want := s.arm(x)
	old := x.visible()
	x.With("FAILPOINTS=" + failpoint).Run(s.args()...).Exits(clitest.Killed)
	if seen := x.visible(); !slices.Equal(seen, old) && !slices.Equal(seen, want) && (s.atomic || !between(seen, old, want)) {
		x.T.Fatalf("readers see\n%q, which is neither\n%q nor\n%q", seen, old, want)
	}
	if s.meanwhile == nil {
		x.OK(s.args()...)
		x.TargetHas(x.query(), want...)
		return
	}
	s.meanwhile(x)
	if r := x.OK(s.args()...); s.name == "incr" {
		r.Has("buckets=0", "notes=") // neither a scan nor a rebuild has helped
	}
	x.same()
	x.noStrayTables()
}

// between reports whether each key's row, or its absence, is either the old or the new one.
func between(seen, old, want []string) bool {
	byKey := func(lines []string) map[string]string {
		rows := map[string]string{}
		for _, line := range lines {
			key, _, _ := strings.Cut(line, "|")
			rows[key] = line
		}
		return rows
	}
	s, o, w := byKey(seen), byKey(old), byKey(want)
	return !slices.ContainsFunc(slices.Collect(maps.Keys(byKey(slices.Concat(seen, old, want)))), func(key string) bool {
		return s[key] != o[key] && s[key] != w[key]
	})
}

// noStrayTables fails if the target has more of etlctl's tables than the ledger and a previous epoch for each table.
func (x *table) noStrayTables() {
	x.T.Helper()
	names := clitest.Lines(x.Target.Rows(x.T, map[testdb.Family]string{
		testdb.Postgres: "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
		testdb.MySQL:    "SELECT table_name FROM information_schema.tables WHERE table_schema = database()",
		testdb.SQLite:   "SELECT name FROM sqlite_schema WHERE type = 'table'",
	}[x.Target.Server.Family]))
	for i := 1; i < len(names); i++ {
		// The names that serve one table differ only after their last underscore.
		if end := strings.LastIndex(names[i], "_"); end > len("_etlctl") && strings.HasPrefix(names[i-1], names[i][:end+1]) {
			x.T.Fatalf("the target is left with the tables %q", names)
		}
	}
}

func TestReleaseBuildHasNoFailpoints(t *testing.T) {
	t.Parallel()
	x := &table{Pair: clitest.NewPair(t, "sqlite", "sqlite")}
	fresh(x)
	build := exec.Command("go", "build", "-ldflags", "-s -w", "-o", x.Path("etlctl"), "etlctl/cmd/etlctl")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for path, armed := range map[string]bool{x.Path("etlctl"): false, clitest.Binary(): true} {
		program, err := os.ReadFile(path)
		if must(t, err); bytes.Contains(program, []byte("FAILPOINTS")) != armed {
			t.Errorf("%s: want armed = %v", path, armed)
		}
	}
	sync := exec.Command(x.Path("etlctl"), "sync")
	sync.Dir, sync.Env = x.Dir, append(x.Env, "FAILPOINTS="+strings.Join(clitest.Boundaries(t), "=kill,")+"=kill")
	if out, err := sync.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	x.same()
}
