package e2etest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"etlctl/internal/clitest"
	"etlctl/internal/testdb"
)

func TestCursorLosesNoTieOrNull(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		stamped(t, p.Source, 0)
		p.Source.Exec(t, "INSERT INTO t VALUES (5, 'a', '2026-01-01 10:00:00.6')")
		p.OK("snapshot", "--apply").Has("mode=watermark", "inserted=1")
		p.Source.Exec(t, "INSERT INTO t VALUES (3, 'tie', '2026-01-01 10:00:00.6'), (4, 'finer', '2026-01-01 10:00:00.9'), (9, 'null', NULL)")
		p.OK(hot("--overlap", "0")...).Has("inserted=3", "updated=0", "buckets=0")
		p.Source.Exec(t, "UPDATE t SET v = 'edited' WHERE id = 9")
		p.OK(hot("--overlap", "0")...).Has("inserted=0", "updated=1")
		p.OK(hot()...).Has("inserted=0", "updated=0", "applied=0")
		p.Same(rowsOfT)
	})
}

func TestCursorPagesThroughTies(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		stamped(t, p.Source, 1)
		p.OK("sync")
		for day := range 4 {
			clitest.Fill(t, p.Source, "t", fmt.Sprintf("#, 'x', '2021-01-0%d 00:00:00'", day+1), 100*(4-day), 100*(4-day)+70)
		}
		p.OK(hot("--batch-rows", "50", "--max-rows-per-second", "280")...).Has("inserted=284")
		p.Same(rowsOfT)
	})
}

func TestFutureRowDoesNotStallTheCursor(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		stamped(t, p.Source, 1)
		p.OK("sync")
		p.Source.Exec(t, "INSERT INTO t VALUES (2, 'future', '2099-01-01 00:00:00')")
		p.OK(hot()...).Has("inserted=1")
		p.Source.Exec(t, fmt.Sprintf("INSERT INTO t VALUES (3, 'now', '%s')", time.Now().UTC().Format(time.DateTime)))
		p.OK(hot()...).Has("inserted=1")
		p.Same(rowsOfT)
	})
}

func TestEndOfSummerTime(t *testing.T) {
	t.Parallel()
	for name, zone := range map[string][]string{"declared": {"--time-zone", "America/New_York"}, "undeclared": nil} {
		t.Run(name, func(t *testing.T) {
			p := one(t, "mariadb", "sqlite")
			stamped(t, p.Source, 0)
			p.Source.Exec(t, "INSERT INTO t VALUES (1, 'summer', '2025-11-02 01:50:00')")
			p.OK(append([]string{"sync"}, zone...)...)
			p.Source.Exec(t, "INSERT INTO t VALUES (2, 'winter', '2025-11-02 01:10:00')")
			p.OK(hot()...).Has("inserted=1")
		})
	}
}

// The source's clock is that of its sessions, which init_connect sets for all accounts but the administrator's.
func TestClockSetBack(t *testing.T) {
	t.Parallel()
	p := clitest.PairOf(t, testdb.Start(t, "mariadb").NewDB(t), testdb.Get(t, "sqlite").NewDB(t))
	stamped(t, p.Source, 0)
	p.Source.Exec(t, "INSERT INTO t VALUES (1, 'before', utc_timestamp() - INTERVAL 1 SECOND)")
	p.OK("sync")
	p.Source.Exec(t, "SET GLOBAL init_connect = 'SET timestamp = unix_timestamp() - 7200'",
		"INSERT INTO t VALUES (2, 'after', utc_timestamp() - INTERVAL 7201 SECOND)")
	p.OK(hot()...).Has("inserted=1")
	p.Source.Exec(t, "INSERT INTO t VALUES (3, 'later', utc_timestamp() - INTERVAL 7200 SECOND)")
	p.OK(hot()...).Has("inserted=1")
}

func TestLateCommitOnPostgreSQL(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, during, end []string }{
		"written before the runs":   {before: []string{"BEGIN", "UPDATE t SET v = 'late', updated_at = now() WHERE id = 1"}, end: []string{"COMMIT"}},
		"written after the runs":    {before: []string{"BEGIN", "SELECT 1"}, end: []string{"UPDATE t SET v = 'late', updated_at = now() WHERE id = 1", "COMMIT"}},
		"prepared between two runs": {before: []string{"BEGIN", "SELECT 1"}, during: []string{"UPDATE t SET v = 'late', updated_at = now() WHERE id = 1", "PREPARE TRANSACTION 'late%s'"}, end: []string{"COMMIT PREPARED 'late%s'"}},
	} {
		for _, openAtSnapshot := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", openAtSnapshot), func(t *testing.T) {
				p := one(t, "pg", "sqlite")
				stamped(t, p.Source, 3)
				slow := p.Source.Conn(t)
				run := func(statements []string) {
					for _, sql := range statements {
						slow.Exec(t, strings.ReplaceAll(sql, "%s", p.Source.Name))
					}
				}
				if !openAtSnapshot {
					p.OK("sync")
				}
				run(c.before)
				p.OK("sync", "--min-check-rows", "0")
				for i := range 4 {
					p.Source.Exec(t, fmt.Sprintf("UPDATE t SET v = 'prompt %d', updated_at = now() WHERE id = 2", i))
					p.OK(hot("--overlap", "0")...).Has("updated=1")
					if i == 1 {
						run(c.during)
					}
				}
				run(c.end)
				p.OK(hot("--overlap", "0")...).Has("updated=1", "buckets=0")
				p.Same(rowsOfT)
			})
		}
	}
}

func TestLateCommitElsewhereTakesTheOverlapAndThenTheWheel(t *testing.T) {
	p := one(t, "mysql", "pg")
	stamped(t, p.Source, 0)
	p.Source.Exec(t, "INSERT INTO t VALUES (1, 'mark', '2026-01-01 10:00:00')")
	p.OK("sync")
	p.Source.Exec(t, "INSERT INTO t VALUES (2, 'within', '2026-01-01 09:56:00'), (3, 'beyond', '2026-01-01 09:00:00')")
	p.OK(hot()...).Has("inserted=1")
	p.TargetHas(rowsOfT, "1|mark", "2|within")
	p.OK("incr", "--apply", "--cycle", "1ms").Has("inserted=1", "buckets=1")
	p.Same(rowsOfT)
}

func TestIDsThatCommitOutOfOrder(t *testing.T) {
	t.Parallel()
	clitest.Pairs(t, func(t *testing.T, p *pair) {
		// PostgreSQL shows the open transaction, so it needs no overlap.
		overlap := map[testdb.Family]string{testdb.Postgres: "0", testdb.MySQL: "5m"}[family(p.Source)]
		p.Source.Exec(t, "CREATE TABLE t (id serial PRIMARY KEY, v text)", "INSERT INTO t (v) VALUES ('first')")
		p.OK("sync", "--mode", "append").Has("mode=append")
		slow := p.Source.Conn(t)
		slow.Exec(t, "BEGIN", "INSERT INTO t (v) VALUES ('slow')")
		for range 2 {
			clitest.Fill(t, p.Source, "t (v)", "'quick'", 1, 1500)
			p.OK(hot("--overlap", overlap)...).Has("inserted=1500", "mode=append")
		}
		slow.Exec(t, "COMMIT")
		p.OK(hot("--overlap", overlap)...).Has("inserted=1")
		p.Same(rowsOfT)
	}, "pg18>sqlite", "mariadb>sqlite")
}

func TestVersionMode(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		p.Source.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, v text, version bigint NOT NULL)", "CREATE INDEX t_version ON t (version)")
		clitest.Fill(t, p.Source, "t", "#, 'v', #", 1, 3000)
		p.OK("probe").Has("mode=wheel")
		p.OK("sync", "--mode", "version", "--cursor", "version")
		p.Source.Exec(t, "UPDATE t SET v = 'new', version = 3001 WHERE id = 1")
		p.OK(hot("--overlap", "0")...).Has("mode=version", "updated=1", "rowsRead=2")
		p.Same(rowsOfT)
	})
}

func TestSoftDelete(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		stamped(t, p.Source, 4)
		p.Source.Exec(t, "ALTER TABLE t ADD gone boolean", "UPDATE t SET gone = (id = 4) WHERE id > 2")
		p.CLI = p.With("ETLCTL_SOFT_DELETE=gone")
		p.OK("sync").Has("inserted=3")
		p.Source.Exec(t, "UPDATE t SET gone = (id = 1), updated_at = '2021-01-01 00:00:00' WHERE id IN (1, 4)")
		p.OK(hot()...).Has("deleted=1", "inserted=1")
		p.TargetHas("SELECT id FROM t", "2", "3", "4")
		p.OK(warm()...).Has("deleted=0", "inserted=0")
	})
}

func TestIncrNeedsABaseline(t *testing.T) {
	p := one(t, "sqlite", "pg")
	stamped(t, p.Source, 1)
	p.Run("incr", "--apply").Exits(3, "no baseline", "etlctl snapshot --apply --table t")
	if got := tables(t, p.Target); len(got) > 0 {
		t.Fatalf("the target has %v", got)
	}
}
