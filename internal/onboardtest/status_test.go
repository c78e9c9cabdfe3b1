package onboardtest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"etlctl/internal/clitest"
)

func TestStatusTellsOfRunsThatCouldNotStart(t *testing.T) {
	t.Parallel()
	p := clitest.NewPair(t, "pg", "mariadb")
	plain(t, p.Source, "t", 2)
	plain(t, p.Source, "u", 2)
	reader := p.Source.Account(t, "SELECT ON t, u")
	c := p.With("ETLCTL_SOURCE=" + reader.URL)
	c.OK("sync")

	// Neither a run without a source nor one for other databases is a failure of these tables.
	c.With("ETLCTL_SOURCE=").Run("sync").Exits(2)
	c.Run("sync", "--source", "sqlite:absent.db").Exits(2)
	c.OK("status", "--table", "t").Has("status=ok")

	for _, wrong := range []string{
		"ETLCTL_SOURCE=" + strings.Replace(reader.URL, reader.Password, "wrong", 1),
		"ETLCTL_TARGET=" + strings.Replace(p.Target.URL, password(t, p.Target.URL), "wrong", 1),
	} {
		c.With(wrong).Run("sync", "--metrics-file", "etlctl.prom").Exits(2)
		c.Run("status").Exits(0, "public.t, public.u: ", "password")
		if text := read(t, c.Path("etlctl.prom")); !strings.Contains(text, `etlctl_status{table="public.u",status="failed"} 1`) {
			t.Errorf("metrics:\n%s", text)
		}
		if info, err := os.Stat(c.Path("etlctl.prom")); err != nil || info.Mode().Perm() != 0o644 {
			t.Errorf("the collector cannot read the metrics: %v, %v", info, err)
		}
		c.OK("sync")
		c.Run("status", "--max-lag", "1h").Exits(0, "Errors that are over")
	}

	p.Source.Exec(t, "ALTER TABLE t RENAME TO gone")
	c.Run("sync", "--table", "t", "--table", "u").Exits(2)
	c.OK("status", "--table", "t").Has("status=failed")
	c.Run("sync", "--exclude-table", "gone").Exits(3)
	c.Run("status", "--max-lag", "1h").Exits(3, "no longer shows", "reset --table public.t")
	c.OK("status", "--table", "u").Has("status=ok")

	p.Source.Exec(t, "DROP TABLE u")
	plain(t, p.Source, "u", 2)
	c.Run("sync", "--table", "u").Exits(2)
	c.Run("status", "--table", "u").Exits(0, "GRANT SELECT ON public.u")
}

func TestStatusGoesByTheCycleThatSyncKeeps(t *testing.T) {
	t.Parallel()
	p := clitest.NewPair(t, "sqlite", "sqlite")
	plain(t, p.Source, "t", 2)
	p.OK("sync", "--cycle", "24h")
	p.OK("apply")
	p.OK("status").Has("cycleSeconds=86400")
	p.OK("status", "--cycle", "1m").Has("cycleSeconds=60")
}

func TestAShardAnswersOnlyForItsShareOfTheFile(t *testing.T) {
	t.Parallel()
	p := clitest.NewPair(t, "pg", "sqlite")
	const tables = 6
	file := "tables:\n"
	for i := range tables {
		plain(t, p.Source, fmt.Sprint("t", i), 1)
		file += fmt.Sprintf("  t%d:\n", i)
	}
	p.Write("etlctl.yaml", file)
	seen := 0
	for i := range 2 {
		shard := p.With(fmt.Sprintf("ETLCTL_SHARD=%d/2", i), fmt.Sprint("ETLCTL_STATE=volume", i))
		shard.OK("sync")
		shard.OK("apply")
		shard.OK("batch", "verify")
		seen += len(shard.OK("status", "--max-lag", "1h").Objects())
	}
	if seen != tables {
		t.Errorf("the shards report %d tables, want %d", seen, tables)
	}
	p.Run("status", "--state", "volume0", "--max-lag", "1h").Exits(3, "no run has begun it")
	p.Run("reset", "--state", "volume0", "--table", "*", "--shard", "1/2").Exits(2, "--shard 0/1")
	p.Run("status", "--state", "volume0", "--table", "typo").Exits(2, "check the name and --state")
}

func TestWrongArgumentsGetARemedy(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	c.Run("syn", "--table", "t").Exits(2, `unknown command "syn"; did you mean sync?`)
	c.Run("batch", "lst").Exits(2, "did you mean list?")
	c.Run("trace").Exits(2, "for example: etlctl trace --table orders 42")
	c.Run("batch", "show").Exits(2, "takes one batch ID")
}
