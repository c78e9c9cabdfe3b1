package e2etest

import (
	"syscall"
	"testing"

	"etlctl/internal/clitest"
)

func TestSlowWheelDelaysNobodyAndPutsNoOldValueBack(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		stamped(t, p.Source, 3)
		p.OK("sync")
		p.Source.Exec(t, "UPDATE t SET v = 'older' WHERE id = 1", "DELETE FROM t WHERE id = 2")
		slow := p.With("FAILPOINTS=bucket-scanned=stop").Start(warm()...).Stopped()

		edit(t, p, "1", "newer")
		p.Source.Exec(t, "INSERT INTO t VALUES (2, 'back', '2021-01-01 00:00:00'), (4, 'unseen', '2021-01-01 00:00:00')")
		impatient := p.With("ETLCTL_LOCK_TIMEOUT=1s")
		impatient.OK("incr", "--cycle", "1ms").Has("updated=2", "inserted=1", "buckets=0")
		impatient.OK("apply").Has("applied=3")
		impatient.OK("status")
		impatient.Run("wheel-scan").Exits(4, "already running")

		slow.Resume().Exits(0)
		p.TargetHas(rowsOfT, "1|newer", "2|back", "3|v3", "4|unseen")
	})
}

func TestOverlappingRunsExitBusyAndNobodyWaitsForEver(t *testing.T) {
	p := one(t, "pg", "pg")
	stamped(t, p.Source, 3)
	first := p.With("FAILPOINTS=epoch-begun=stop").Start("sync").Stopped()
	for _, command := range []string{"sync", "snapshot", "incr", "wheel-scan"} {
		p.Run(command).Exits(4)
	}
	first.Resume().Exits(0)

	edit(t, p, "1", "x")
	holder := p.With("FAILPOINTS=reread=stop").Start(hot()...).Stopped()
	p.Run("incr").Exits(4, "another incr")
	p.Run("wheel-scan", "--lock-timeout", "100ms").Exits(4, "held the queue lease")
	holder.Resume().Exits(0)
	p.Same(rowsOfT)
}

func TestOneTablesTroubleDoesNotStopTheOthers(t *testing.T) {
	p := one(t, "pg", "mysql")
	plain(t, p.Source, 3)
	plain(t, p.Target, 1)
	p.Source.Exec(t, "CREATE TABLE fine (id integer PRIMARY KEY)", "INSERT INTO fine VALUES (1)")
	p.Run("sync").Exits(3)
	p.Same("SELECT id FROM fine")
	p.Run("sync", "--table", "*", "--table", "absent").Exits(2, "absent: the source has no such table", "--adopt")
}

func TestInterruptAndTimeoutKeepTheProgress(t *testing.T) {
	p := one(t, "mariadb", "pg")
	plain(t, p.Source, 3000)
	p.CLI = p.With("ETLCTL_BATCH_ROWS=100")
	slow := p.With("FAILPOINTS=acknowledged=stop@3").Start("sync", "--max-rows-per-second", "500").Stopped()
	if err := slow.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	slow.Resume().Exits(2, "interrupted")
	p.Run("sync", "--max-rows-per-second", "100", "--timeout", "1s").Exits(2, "--timeout")
	p.Run("sync").Exits(0, "resumed epoch 1")
	p.Same(rowsOfT)
}

func TestCutConnectionIsNotTheEndOfTheData(t *testing.T) {
	t.Parallel()
	clitest.Pairs(t, func(t *testing.T, p *pair) {
		plain(t, p.Source, 9000)
		link := p.Source.Server.Proxy(t)
		p.CLI = p.With("ETLCTL_SOURCE=" + link.Via(p.Source.ReaderURL(t)))
		link.CutAfter(80_000)
		p.OK("sync", "--batch-rows", "1000").Exits(0, "trying again")
		link.CutAfter(80_000)
		p.Run(warm("--retries", "0", "--json")...).Exits(2).Has("deleted=0")
		p.Same(rowsOfT)
	}, "pg>sqlite", "mysql>sqlite")
}

// One batch waits for the application, that for the next batch, and the next for the first: the server sees no cycle.
func TestTwoBatchesInFlightDoNotDeadlockWithAnApplication(t *testing.T) {
	p := one(t, "sqlite", "pg")
	stamped(t, p.Source, 50)
	p.OK("sync")
	p.Source.Exec(t, "UPDATE t SET v = 'new', updated_at = '2021-01-01 00:00:00'")
	app := p.Target.Conn(t)
	app.Exec(t, "BEGIN", "SET LOCAL lock_timeout = '30s'", "SELECT FROM t WHERE id = 21 FOR UPDATE")
	run := p.With("ETLCTL_TARGET=" + p.Target.URL + "?lock_timeout=10min").Start(hot("--batch-rows", "10")...)
	p.Target.Await(t, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'", "1")
	app.Exec(t, "SELECT pg_sleep(0.3)", "SELECT FROM t WHERE id = 31 FOR UPDATE", "COMMIT")
	run.Wait().Exits(0)
	p.Same(rowsOfT)
}
