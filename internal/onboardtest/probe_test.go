package onboardtest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"etlctl/internal/clitest"
	"etlctl/internal/testdb"
	"etlctl/probe"
)

func TestTheDDLIsWhatASyncLeaves(t *testing.T) {
	everyTarget(t, func(t *testing.T, p *pair) {
		p.Source.Exec(t, `CREATE TABLE t (k text, "a, (b" numeric(9,2) NOT NULL, at timestamptz, j jsonb, u uuid, PRIMARY KEY (k, u))`)
		foreseen := plan(p)
		if foreseen.Action != probe.Create || !foreseen.Ready || len(columns(t, p.Target, "%")) > 0 {
			t.Fatalf("%+v, and the target has %v", foreseen, columns(t, p.Target, "%"))
		}
		_, shown, _ := strings.Cut(p.Run("probe").Exits(0, "Ready to sync").Stdout, "would be created\n")
		shown, _, _ = strings.Cut(shown, "\n\n")
		var made [][]string
		for _, ddl := range []string{shown, foreseen.DDL[0]} {
			p.Target.Exec(t, ddl)
			made = append(made, columns(t, p.Target, "t"))
			p.Target.Exec(t, "DROP TABLE t")
		}
		p.OK("sync")
		if got := columns(t, p.Target, "t"); !slices.Equal(got, made[0]) || !slices.Equal(got, made[1]) {
			t.Errorf("sync made %q, and the DDL %q", got, made)
		}
		if after := plan(p); after.Action != probe.Continue || !after.Ready || len(after.DDL) > 0 {
			t.Errorf("after a sync: %+v", after)
		}
	})
}

func TestProbeLeavesNoSQLiteFile(t *testing.T) {
	t.Parallel()
	p := clitest.NewPair(t, "sqlite", "sqlite")
	plain(t, p.Source, "t", 3)
	p.CLI = p.With("ETLCTL_TARGET=sqlite:copy.db")
	files := func() []string {
		found, err := filepath.Glob(p.Path("*"))
		must(t, err)
		return found
	}
	if plan(p); len(files()) > 0 {
		t.Fatalf("probe made %v", files())
	}
	p.OK("sync")
	before := files()
	content, err := os.ReadFile(p.Path("copy.db"))
	must(t, err)
	plan(p)
	if now, _ := os.ReadFile(p.Path("copy.db")); !slices.Equal(files(), before) || !slices.Equal(now, content) {
		t.Errorf("probe changed the target: %v became %v", before, files())
	}
}

func TestEachSettingLetsItsValuesThrough(t *testing.T) {
	t.Parallel()
	setups := map[testdb.Family]string{
		testdb.Postgres: `CREATE TABLE t (id int PRIMARY KEY, n numeric, f float8, d date);
			INSERT INTO t VALUES (1, 1, 1, '2020-01-01'), (2, 1e-40, 'NaN', 'infinity')`,
		testdb.MySQL: `SET sql_mode = ''; CREATE TABLE t (id int PRIMARY KEY, d date NOT NULL, s varchar(9));
			INSERT INTO t VALUES (1, '2020-01-01', 'a'), (2, '0000-00-00', CONCAT('a', CHAR(0)))`,
	}
	for route, want := range map[string]string{"pg>mysql": "n f d", "pg>mariadb": "n f d", "pg>sqlite": "f", "mariadb>pg18": "d s", "pg>pg18": ""} {
		clitest.Pairs(t, func(t *testing.T, p *pair) {
			p.Source.Exec(t, setups[p.Source.Server.Family])
			var found, keeping, altering []string
			for _, m := range plan(p).Misfits {
				if found = append(found, m.Column); m.Key != "2" || m.Rows != 1 || m.Value == "" || !m.Settings[0].Lossless {
					t.Fatalf("%+v", m)
				}
				last := m.Settings[len(m.Settings)-1]
				keeping, altering = append(keeping, "--"+m.Settings[0].Name, m.Settings[0].Value), append(altering, "--"+last.Name, last.Value)
			}
			if strings.Join(found, " ") != want {
				t.Fatalf("misfits in %v, want %s", found, want)
			}
			if want != "" {
				p.Run("sync").Exits(3)
			}
			for table, settings := range map[string][]string{"t": keeping, "altered": altering} {
				if table != "t" {
					settings = append(settings, "--target-table", table, "--state", table)
				}
				if again := plan(p, settings...); !again.Ready {
					t.Errorf("with %v: %+v", settings, again)
				}
				p.OK(append([]string{"sync"}, settings...)...)
				p.TargetHas("SELECT id FROM "+table, "1", "2")
			}
		}, route)
	}
}

func TestHiddenValuesAreNeverShown(t *testing.T) {
	t.Parallel()
	p := clitest.NewPair(t, "pg", "mariadb")
	p.Source.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, a text, b text, c text); INSERT INTO t VALUES (1, 'masked-value', 'excluded-value', 'open-value')")
	p.Target.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, a varchar(3), b varchar(3), c varchar(3))")
	for _, format := range []string{"--json=false", "--json"} {
		r := p.Run("probe", format, "--mask", "a=hash", "--mask-key", "k", "--exclude-column", "b").Exits(0, "open-value", "varchar(64)", "c=3")
		if strings.Contains(r.Stdout, "ed-value") || strings.Count(r.Stdout, "such as")+strings.Count(r.Stdout, `"value":"\"`) != 1 {
			t.Errorf("a hidden value shows in %s", r)
		}
	}
}

func TestATableThatIsThere(t *testing.T) {
	everyTarget(t, func(t *testing.T, p *pair) {
		p.Source.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, v text, more int); INSERT INTO t VALUES (1, 'a', 1), (2, NULL, 2)")
		p.Target.Exec(t, "CREATE TABLE t (id int NOT NULL, v varchar(9) NOT NULL, own int NOT NULL)", "INSERT INTO t VALUES (7, 'old', 0)")
		f := plan(p)
		if f.Action != probe.Adopt || f.Ready || len(f.Obstacles) != 3 || !strings.Contains(f.Obstacles[0].Remedy, "--adopt --table public.t") ||
			!strings.Contains(f.Obstacles[2].Reason, "own is NOT NULL") || len(f.Misfits) != 1 || f.Misfits[0].Change == "" || len(f.DDL) != 1 {
			t.Fatalf("%+v", f)
		}
		p.Run("probe").Exits(0, "with --adopt", "no unique index on the key", "NULL in a NOT NULL column", "Not ready")
		p.Target.Exec(t, f.Obstacles[1].Remedy, "ALTER TABLE t DROP COLUMN own", "ALTER TABLE t DROP COLUMN v", "ALTER TABLE t ADD COLUMN v "+f.Misfits[0].Change,
			"DELETE FROM t", f.DDL[0])
		if f = plan(p); f.Action != probe.Fill || !f.Ready || len(f.DDL) > 0 {
			t.Fatalf("once mended: %+v", f)
		}
		p.OK("sync")
		p.Same("SELECT id, v, more FROM t")
	})
}

func TestTheGrantsAreEnough(t *testing.T) {
	t.Parallel()
	clitest.Pairs(t, func(t *testing.T, p *pair) {
		plain(t, p.Source, "t", 2)
		plain(t, p.Source, "u", 2)
		p.Target.Exec(t, "CREATE TABLE u (id int PRIMARY KEY)")
		reader, writer := p.Source.Account(t, "SELECT (id) ON t", "SELECT (id) ON u"), p.Target.Account(t, "INSERT ON u")
		p.CLI = p.With("ETLCTL_SOURCE="+reader.URL, "ETLCTL_TARGET="+writer.URL)
		for _, side := range []struct {
			db   *testdb.DB
			name string
			code int
		}{{p.Source, "source", 2}, {p.Target, "target", 0}} {
			_, block, _ := strings.Cut(p.Run("probe").Exits(side.code).Stdout, "Missing privileges in the "+side.name+"\n")
			block, _, _ = strings.Cut(block, "\n\n")
			p.Run("sync").Exits(2)
			client := side.db.Client(t)
			client.Stdin = strings.NewReader(block)
			if out, err := client.CombinedOutput(); err != nil || block == "" {
				t.Fatalf("%v: %s from %q", err, out, block)
			}
		}
		p.Run("probe").Exits(0, "Ready to sync")
		p.OK("sync")
		p.Source.Exec(t, "UPDATE u SET v = 'new' WHERE id = 1", "DELETE FROM u WHERE id = 2")
		p.OK("sync")
		p.OK("snapshot", "--apply")
		p.Same("SELECT id, v FROM u")
	}, "pg>mysql", "mariadb>pg18", "mysql>mariadb")
}

func TestTheRateIsJudgedForAllTablesTogether(t *testing.T) {
	t.Parallel()
	p := clitest.NewPair(t, "sqlite", "sqlite")
	for _, table := range []string{"a", "b"} {
		// Never analysed, and larger than what probe counts at first.
		p.Source.Exec(t, "CREATE TABLE "+table+" (id integer PRIMARY KEY, v text)", "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 120000) "+
			"INSERT INTO "+table+" SELECT i, hex(randomblob(20)) FROM n")
	}
	p.Run("probe", "--max-rows-per-second", "100000", "--cycle", "2s").Exits(0, "use --cycle 3s or --max-rows-per-second 120000")
	first := decode(t, p.OK("probe", "--max-rows-per-second", "100000", "--cycle", "3s"))[0]
	total := first.Target.Total
	if len(first.Warnings) > 0 || total.Rows != 240000 || total.ShortestCycleSeconds != 3 || total.LoadSeconds < 2.4 || first.Target.SampledAll {
		t.Fatalf("%+v", first)
	}
	p.OK("snapshot")
	for pattern, estimate := range map[string]int64{"state.db": total.StateBytes, "batches/*.parquet": total.QueueBytes} {
		files, err := filepath.Glob(p.Path(".etlctl/tables/*", pattern))
		must(t, err)
		var size int64
		for _, file := range files {
			info, err := os.Stat(file)
			must(t, err)
			size += info.Size()
		}
		if 3*size < 2*estimate || 2*size > 3*estimate {
			t.Errorf("%s takes %d bytes, and the estimate was %d", pattern, size, estimate)
		}
	}
}

func TestTheSampleHasTheNewestRows(t *testing.T) {
	t.Parallel()
	p := clitest.NewPair(t, "pg", "sqlite")
	p.Source.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, f float8); INSERT INTO t SELECT generate_series(1, 7000), 1; INSERT INTO t VALUES (4000000, 'NaN')")
	if f := plan(p); !f.SampledAll || f.SampledRows != 7001 || len(f.Misfits) != 1 || f.Misfits[0].Rows != 1 {
		t.Errorf("a table that the halves cover: %+v", f)
	}
	p.Source.Exec(t, "INSERT INTO t SELECT generate_series(7001, 20000), 1")
	if f := plan(p); f.SampledAll || f.SampledRows != probe.SampleRows || len(f.Misfits) != 1 {
		t.Errorf("a larger one: %+v", f)
	}
}

func TestPastedRemediesLiftTheMode(t *testing.T) {
	t.Parallel()
	clitest.Pairs(t, func(t *testing.T, p *pair) {
		odd := p.Source.Quote("a; CREATE b")
		plain(t, p.Source, odd, 2)
		p.Source.Exec(t, "CREATE TABLE unindexed (id integer PRIMARY KEY, modified_at timestamp NULL)")
		for _, table := range decode(t, p.OK("probe")) {
			remedy := table.Fallbacks[2].Remedy
			steps := slices.DeleteFunc(probe.Steps(remedy), func(step string) bool { return strings.HasPrefix(step, "--") })
			if table.Mode != "wheel" || !strings.HasSuffix(remedy, ";") {
				t.Fatalf("%+v", table)
			}
			p.Source.Exec(t, steps...)
		}
		for _, table := range decode(t, p.OK("probe")) {
			if table.Mode != "watermark" {
				t.Errorf("%+v", table)
			}
		}
		if nulls := p.Source.Value(t, "SELECT count(*) FROM "+odd+" WHERE updated_at IS NULL"); nulls != "0" {
			t.Errorf("%s rows have no update time", nulls)
		}
	}, "pg>sqlite", "mysql>sqlite", "mariadb>sqlite", "sqlite>sqlite")
}
