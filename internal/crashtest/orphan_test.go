package crashtest

import (
	"testing"
	"time"

	"etlctl/internal/clitest"
)

// MySQL goes on with the RENAME of a process that was killed, until it notices that the client is gone.
func TestRenameThatOutlivesItsProcessIsNotOverlooked(t *testing.T) {
	t.Parallel()
	clitest.Pairs(t, func(t *testing.T, p *clitest.Pair) {
		p.CLI = p.With(unaided...)
		// RENAME locks tables in the order of their names, so it waits for this one before it has locked any of ours.
		x := &table{Pair: p, prefix: "T"}
		synced(keyed)(x)
		newEpoch(x)
		reader := x.Target.Conn(t)
		reader.Exec(t, "BEGIN", x.query())
		rollback := x.Start("rollback")
		x.Target.Await(t, "SELECT count(*) FROM information_schema.processlist WHERE db = database() AND state LIKE '%metadata lock'", "1")
		must(t, rollback.Kill())
		next := x.Start("apply")
		time.Sleep(400 * time.Millisecond)
		reader.Exec(t, "COMMIT")
		next.Wait()
		// Either the rollback has happened and the table is paused, or it has not.
		if r := x.Run("sync"); r.Code != 0 {
			r.Exits(3, "rollback")
			x.OK("sync", "--accept-change")
		}
		x.same()
	}, "sqlite>mysql", "sqlite>mariadb")
}
