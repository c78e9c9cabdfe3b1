package e2etest

import (
	"fmt"
	"testing"

	"etlctl/internal/clitest"
	"etlctl/internal/testdb"
)

func TestOneConnectionIsEnough(t *testing.T) {
	t.Parallel()
	clitest.Pairs(t, func(t *testing.T, p *pair) {
		for i := range 4 {
			p.Source.Exec(t, fmt.Sprintf("CREATE TABLE other%d (id integer PRIMARY KEY)", i))
		}
		stamped(t, p.Source, 11_000)
		account := p.Source.Reader(t)
		p.Source.Exec(t, fmt.Sprintf(map[testdb.Family]string{testdb.Postgres: "ALTER ROLE %s CONNECTION LIMIT 1",
			testdb.MySQL: "ALTER USER %s WITH MAX_USER_CONNECTIONS 1"}[family(p.Source)], account.User))
		p.CLI = p.With("ETLCTL_SOURCE="+account.URL, "ETLCTL_MAX_CONNECTIONS=1", "ETLCTL_BATCH_ROWS=1000")
		p.OK("sync")
		p.Source.Exec(t, "DELETE FROM t WHERE id % 9 = 0", "UPDATE t SET v = 'x'")
		p.OK("sync", "--verify-every", "0")
		p.Same(rowsOfT)
	}, "pg>mysql", "mariadb>pg")
}

func TestThroughPgBouncer(t *testing.T) {
	p := one(t, "pg", "pg")
	stamped(t, p.Source, 11_000)
	reader := p.Source.ReaderURL(t)
	p.CLI = p.With("ETLCTL_SOURCE="+p.Source.PgBouncer(t).Via(reader), "ETLCTL_TARGET="+p.Target.PgBouncer(t).Via(p.Target.URL))
	p.OK("probe").Has("mode=watermark")
	p.OK("sync")
	p.Source.Exec(t, "UPDATE t SET v = 'x', updated_at = now() WHERE id % 3 = 0", "DELETE FROM t WHERE id % 10 = 1")
	p.OK("sync")
	p.Same(rowsOfT)
	p.OK("snapshot", "--apply")
	p.Same(rowsOfT)
}

// A standby's clock runs ahead of its data, so a mark taken from the clock would pass rows that are yet to be replayed.
func TestOnAHotStandby(t *testing.T) {
	t.Parallel()
	server := testdb.Start(t, "pg")
	p := clitest.PairOf(t, server.NewDB(t), testdb.Get(t, "sqlite").NewDB(t))
	stamped(t, p.Source, 3)
	p.Source.Exec(t, "UPDATE t SET updated_at = now() + interval '500 ms' WHERE id = 3")
	standby := server.Standby(t).DB(t, p.Source.Name)
	p.CLI = p.With("ETLCTL_SOURCE=" + standby.URL)
	p.OK("sync")
	standby.Exec(t, "SELECT pg_wal_replay_pause()")
	p.Source.Exec(t, "UPDATE t SET v = 'lagging', updated_at = (SELECT max(updated_at) FROM t) - interval '100 ms' WHERE id = 1", "SELECT pg_sleep(0.6)")
	p.OK(hot("--overlap", "0")...).Has("updated=0")
	standby.Exec(t, "SELECT pg_wal_replay_resume()")
	standby.CatchUp(t, p.Source)
	p.OK(hot("--overlap", "0")...).Has("updated=1")
}

func TestRateThatCannotKeepTheCycleIsWarnedOf(t *testing.T) {
	p := one(t, "sqlite", "sqlite")
	plain(t, p.Source, 30)
	p.OK("sync")
	p.CLI = p.With("ETLCTL_MAX_ROWS_PER_SECOND=100", "ETLCTL_CYCLE=100ms")
	p.Run("probe").Exits(0, "longer than the cycle")
	p.Run("sync").Exits(0, "longer than the cycle")
}
