package e2etest

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"etlctl/internal/clitest"
	"etlctl/internal/engine/conformance"
	"etlctl/internal/testdb"
)

// logged makes a pair follow its source's log: by itself on MySQL, and when asked on PostgreSQL.
func logged(p *pair) *pair {
	if p.CLI = p.With("ETLCTL_SOURCE=" + p.Source.URL); family(p.Source) == testdb.Postgres {
		p.CLI = p.With("ETLCTL_MODE=cdc")
	}
	return p
}

func everyLog(t *testing.T, test func(*testing.T, *pair)) {
	t.Helper()
	t.Parallel()
	clitest.Pairs(t, func(t *testing.T, p *pair) { test(t, logged(p)) }, "pg>sqlite", "pg18>mariadb", "mysql>pg", "mariadb>sqlite")
}

// private is a pair whose source is a server of the test's own.
func private(t *testing.T, name string, settings ...string) *pair {
	t.Helper()
	t.Parallel()
	return logged(clitest.PairOf(t, testdb.Start(t, name, settings...).NewDB(t), testdb.Get(t, "sqlite").NewDB(t)))
}

const slots = "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"

func TestLogDeliversEveryChangeAtOnce(t *testing.T) {
	everyLog(t, func(t *testing.T, p *pair) {
		plain(t, p.Source, 9)
		p.OK("sync").Has("mode=cdc")
		p.Source.Exec(t, "UPDATE t SET v = 'x' WHERE id = 1", "DELETE FROM t WHERE id = 2", "UPDATE t SET id = 30 WHERE id = 3",
			"INSERT INTO t VALUES (10, 'a')", "DELETE FROM t WHERE id = 10", "INSERT INTO t VALUES (10, 'b')",
			"BEGIN", "DELETE FROM t WHERE id = 4", "ROLLBACK")
		p.OK("incr").Has("inserted=2", "updated=1", "deleted=2", "buckets=0")
		p.OK("apply")
		p.Same(rowsOfT)
		p.OK(hot()...).Has("rowsRead=0")

		// A transaction of many batches.
		clitest.Fill(t, p.Source, "t", "#, 'many'", 100, 2099)
		p.OK(hot("--batch-rows", "300")...).Has("inserted=2000", "buckets=0")
		p.Same(rowsOfT)
	})
}

func TestRevolutionAfterTheLogFindsNothing(t *testing.T) {
	t.Parallel()
	clitest.Pairs(t, func(t *testing.T, p *pair) {
		samples := conformance.Samples(p.Source.Server)
		conformance.Create(t, p.Source, "t", samples)
		logged(p).OK("sync")
		n := conformance.Fill(t, p.Source, "t", samples, 1)
		p.OK("incr").Has(fmt.Sprint("inserted=", n), "buckets=0")
		p.OK("wheel-scan", "--all").Has(fmt.Sprint("rowsRead=", n), "inserted=0", "updated=0", "deleted=0")
	}, "pg>pg", "pg18>pg18", "mysql>mysql", "mariadb>mariadb")
}

func TestSnapshotAndLogJoinWithNoGap(t *testing.T) {
	everyLog(t, func(t *testing.T, p *pair) {
		plain(t, p.Source, 40)
		write := func(table string, id int) {
			p.Source.Exec(t, fmt.Sprintf("UPDATE %s SET v = 'w%d' WHERE id IN (1, 39)", table, id), fmt.Sprintf("DELETE FROM %s WHERE id = %d", table, id))
		}
		p.With("FAILPOINTS=state-committed=kill@2").Run("sync", "--batch-rows", "10").Exits(clitest.Killed)
		write("t", 2)
		slow := p.With("FAILPOINTS=state-committed=stop").Start("snapshot", "--apply", "--batch-rows", "10").Stopped()
		write("t", 38)
		slow.Resume().Exits(0, "resumed")

		p.Source.Exec(t, "CREATE TABLE later (id integer PRIMARY KEY, v text)", "INSERT INTO later SELECT * FROM t")
		write("t", 3)
		slow = p.With("FAILPOINTS=epoch-read=stop").Start("sync", "--table", "later").Stopped()
		write("later", 4)
		slow.Resume().Exits(0)
		p.OK(hot()...)
		p.Same(rowsOfT)
		p.Same("SELECT id, v FROM later")
	})
}

func TestLogNeverUndoesWhatAScanHasSent(t *testing.T) {
	everyLog(t, func(t *testing.T, p *pair) {
		plain(t, p.Source, 2)
		p.OK("sync")
		audit(t, p.Target)
		p.Source.Exec(t, "UPDATE t SET v = 'older' WHERE id = 1", "UPDATE t SET v = 'newer' WHERE id = 1")
		p.OK(warm()...).Has("updated=1")
		p.OK(hot("--batch-rows", "1")...).Has("updated=0")
		p.TargetHas("SELECT id FROM audit", "1")
	})
}

func TestTruncateAndDDLInMidStream(t *testing.T) {
	everyLog(t, func(t *testing.T, p *pair) {
		plain(t, p.Source, 5)
		p.OK("sync")
		p.Source.Exec(t, "UPDATE t SET v = 'before' WHERE id = 1", "ALTER TABLE t ADD c integer DEFAULT 3", "UPDATE t SET c = 4 WHERE id = 2")
		p.OK(hot()...).Has("epoch=1")
		p.Same("SELECT id, v, c FROM t")
		p.Source.Exec(t, "TRUNCATE t")
		p.Run(hot()...).Exits(3, "--allow-mass-delete")
		p.Source.Exec(t, "INSERT INTO t VALUES (7, 'after', 7)")
		p.OK(hot()...).Has("epoch=1")
		p.Same("SELECT id, v, c FROM t")
		p.Source.Exec(t, "DROP TABLE t", "CREATE TABLE t (id integer PRIMARY KEY, v varchar(40), c integer)", "INSERT INTO t VALUES (8, 'anew', 8)")
		p.OK(hot()...)
		p.Same("SELECT id, v, c FROM t")
	})
}

func TestEventsThatLackColumns(t *testing.T) {
	everyLog(t, func(t *testing.T, p *pair) {
		p.Source.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, n integer, v text, g integer GENERATED ALWAYS AS (n + 1) STORED)")
		session := p.Source.Conn(t)
		session.Exec(t, map[testdb.Family]string{testdb.Postgres: "ALTER TABLE t ALTER v SET STORAGE EXTERNAL",
			testdb.MySQL: "SET SESSION binlog_row_image = MINIMAL"}[family(p.Source)])
		p.OK("sync")
		session.Exec(t, "INSERT INTO t (id, n, v) VALUES (1, 0, repeat('x', 9000))", "UPDATE t SET n = 1", "UPDATE t SET id = 2")
		p.OK(hot()...).Has("buckets=0")
		session.Exec(t, "UPDATE t SET n = 5")
		p.OK(hot()...).Has("updated=1", "buckets=0")
		p.TargetHas("SELECT id, n, length(v), g FROM t", "2|5|9000|6")
	})
}

func TestCascadedDeletesThatMySQLDoesNotLog(t *testing.T) {
	everyLog(t, func(t *testing.T, p *pair) {
		plain(t, p.Source, 2)
		p.Source.Exec(t, "CREATE TABLE child (id integer PRIMARY KEY, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)", "INSERT INTO child VALUES (1), (2)")
		p.OK("sync", "--table", "child")
		p.Source.Exec(t, "DELETE FROM t WHERE id = 1")
		p.OK(hot("--table", "child")...).Has("deleted=1")
	})
}

func TestLogObeysTheShapingRules(t *testing.T) {
	everyLog(t, func(t *testing.T, p *pair) {
		p.Source.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, v text, pin text)", "CREATE TABLE part (id integer PRIMARY KEY, v text)",
			"INSERT INTO part VALUES (1, 'in'), (2, 'in')")
		p.Write("etlctl.yaml", "tables:\n  t: {mask: {v: 'constant:x'}, exclude-column: pin}\n  part: {where: v = 'in'}\n")
		p.OK("sync")
		p.Source.Exec(t, "INSERT INTO t VALUES (1, 'hidden-v', 'hidden-pin')", "UPDATE part SET v = 'out' WHERE id = 1", "INSERT INTO part VALUES (3, 'out')")
		p.OK(hot()...)
		p.TargetHas("SELECT * FROM t", "1|x")
		p.TargetHas("SELECT id FROM part", "2")
		if strings.Contains(allState(t, p), "hidden-") {
			t.Error("a hidden value is in the state")
		}
	})
}

func TestPartitionsOnPostgreSQL(t *testing.T) {
	p := logged(one(t, "pg", "sqlite"))
	p.Source.Exec(t, `CREATE TABLE t (id integer PRIMARY KEY, v text) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20);
		INSERT INTO t VALUES (1, 'a'), (2, 'b'), (11, 'c')`)
	p.CLI = p.With("ETLCTL_TABLE=t")
	p.OK("sync")
	p.Source.Exec(t, "UPDATE t SET id = 12 WHERE id = 2")
	p.OK(hot()...).Has("inserted=1", "deleted=1", "buckets=0")
	p.Source.Exec(t, "ALTER TABLE t DETACH PARTITION low")
	p.OK(hot()...).Has("deleted=1", "epoch=1")
	p.Same(rowsOfT)
}

func TestSlotIsConfirmedOnlyAsFarAsEveryTableHasCome(t *testing.T) {
	p := private(t, "pg")
	plain(t, p.Source, 2)
	p.Source.Exec(t, "CREATE TABLE other (id integer PRIMARY KEY, v text)", "CREATE TABLE unsynced (v text)")
	p.CLI = p.With("ETLCTL_EXCLUDE_TABLE=unsynced")
	p.OK("sync")
	noise := func() string {
		p.Source.Exec(t, "INSERT INTO unsynced SELECT 'x' FROM generate_series(1, 2000)", "UPDATE unsynced SET v = 'y' WHERE false")
		return "SELECT confirmed_flush_lsn >= '" + p.Source.Value(t, "SELECT pg_current_wal_flush_lsn()") + "' FROM pg_replication_slots"
	}
	moved := noise()
	p.OK(hot()...)
	p.Source.Await(t, moved, "t")

	p.Source.Exec(t, "INSERT INTO other VALUES (1, 'waits')")
	moved = noise()
	p.OK(hot("--table", "t")...)
	if p.Source.Value(t, moved) != "f" {
		t.Fatal("the slot passed a change that no run has sealed")
	}
	p.Run("status").Exits(0, "of log for the slot")
	p.OK(hot("--table", "t", "--max-log-bytes", "1kB")...)
	p.Source.Await(t, moved, "t")
	p.Run(hot()...).Exits(0, "recovering")
	p.Same("SELECT id, v FROM other")

	p.OK("reset", "--table", "t")
	if p.Source.Value(t, slots) != "1" || p.Source.Value(t, "SELECT string_agg(tablename, ',') FROM pg_publication_tables") != "other" {
		t.Fatal("the first reset did not leave just the other table")
	}
	p.With("ETLCTL_SOURCE=").Run("reset", "--table", "other").Exits(2, "--source")
	p.OK("reset", "--table", "other")
	if p.Source.Value(t, slots) != "0" || p.Source.Value(t, "SELECT count(*) FROM pg_publication") != "0" {
		t.Fatal("the last reset left the slot or the publication")
	}
	p.Same(rowsOfT)
}

func TestSlotIsLetGoWhenNoTableCanFollow(t *testing.T) {
	t.Parallel()
	for name, stalled := range map[string]func(p *pair){
		"paused": func(p *pair) {
			p.Run("sync", "--key", "v").Exits(3, "paused")
			if p.Source.Value(p.T, slots) != "1" {
				p.T.Fatal("the slot went before the limit")
			}
			p.Run("sync", "--key", "v", "--max-log-bytes", "1kB").Exits(3, "paused")
		},
		"target down": func(p *pair) {
			p.Run("sync", "--target", "postgres://nobody@127.0.0.1:1/down", "--retries", "0", "--max-log-bytes", "1kB").Exits(2)
		},
		"other shard": func(p *pair) {
			for shard := 0; p.Source.Value(p.T, slots) == "1" && shard < 2; shard++ {
				p.Run("incr", "--shard", fmt.Sprint(shard, "/2"), "--cycle", "1000h").Exits(0)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := logged(clitest.NewPair(t, "pg", "sqlite"))
			plain(t, p.Source, 2)
			p.Source.Exec(t, "ALTER TABLE t REPLICA IDENTITY FULL")
			p.OK("sync")
			clitest.Fill(t, p.Source, "t", "#, 'v#'", 3, 500)
			if stalled(p); p.Source.Value(t, slots) != "0" {
				t.Fatal("the slot is still there")
			}
			p.Source.Exec(t, "DELETE FROM t WHERE id = 1")
			p.Run(hot()...).Exits(0, "recovering")
			p.Same(rowsOfT)
		})
	}
}

func TestSlotAndPublicationOfADBA(t *testing.T) {
	p := logged(one(t, "pg18", "sqlite"))
	plain(t, p.Source, 2)
	account := p.Source.Reader(t)
	p.CLI = p.With("ETLCTL_SOURCE="+account.URL, "ETLCTL_PUBLICATION=theirs", "ETLCTL_SLOT="+p.Source.Name)
	p.Run("sync").Exits(2, "REPLICATION")
	p.Source.Exec(t, "ALTER ROLE "+account.User+" REPLICATION", "CREATE PUBLICATION theirs FOR TABLE t",
		"SELECT pg_create_logical_replication_slot('"+p.Source.Name+"', 'pgoutput')")
	p.OK("sync")
	p.Source.Exec(t, "DELETE FROM t WHERE id = 1")
	p.OK(hot()...).Has("deleted=1", "buckets=0")
	p.OK("reset", "--table", "t")
	if p.Source.Value(t, slots) != "1" {
		t.Fatal("reset dropped the DBA's slot")
	}
}

func TestGapInTheLogIsMendedByARebuild(t *testing.T) {
	t.Parallel()
	for server, breaks := range map[string][]string{
		"pg": {"SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots",
			"DO $$ BEGIN EXECUTE 'DROP PUBLICATION ' || (SELECT pubname FROM pg_publication); END $$"},
		"mysql":   {"RESET BINARY LOGS AND GTIDS"},
		"mariadb": {"RESET MASTER", "FLUSH BINARY LOGS; SELECT sleep(1.1); PURGE BINARY LOGS BEFORE now() + INTERVAL 1 DAY"},
	} {
		t.Run(server, func(t *testing.T) {
			p := private(t, server)
			plain(t, p.Source, 9)
			p.OK("sync")
			for i, sql := range breaks {
				p.Source.Exec(t, fmt.Sprint("DELETE FROM t WHERE id = ", i+1), sql, fmt.Sprintf("UPDATE t SET v = 'after %d' WHERE id = 9", i))
				p.Run("incr").Exits(3, "rebuilt")
				p.OK("apply").Has("deleted=1", "updated=1", "inserted=0", "epoch=1")
				p.Source.Exec(t, fmt.Sprintf("UPDATE t SET v = 'next %d' WHERE id = 8", i))
				p.OK(hot()...).Has("updated=1", "buckets=0")
				p.Same(rowsOfT)
			}
		})
	}
}

func TestServerWhoseFilesWerePutBack(t *testing.T) {
	p := private(t, "pg")
	server := p.Source.Server
	plain(t, p.Source, 9)
	p.OK("sync")
	inFolder := func(script string) {
		server.Stop(t)
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = server.Dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", script, err, out)
		}
		server.Restart(t)
		p.Source = server.DB(t, p.Source.Name)
	}
	const fill = "SELECT pg_logical_emit_message(true, 'fill', repeat('x', %d))"
	inFolder("cp -Rp data saved")
	p.Source.Exec(t, "UPDATE t SET v = 'undone' WHERE id = 1", fmt.Sprintf(fill, 100_000))
	p.OK(hot()...).Has("updated=1")
	inFolder("rm -r data; mv saved data")
	p.Source.Exec(t, "UPDATE t SET v = 'behind the checkpoint' WHERE id = 2", fmt.Sprintf(fill, 1_000_000))
	p.OK(hot()...).Has("updated=2")
	p.Same(rowsOfT)
	p.OK(hot()...).Has("buckets=0")
}

func TestAutoTableStepsWithThePrivilege(t *testing.T) {
	t.Parallel()
	clitest.Pairs(t, func(t *testing.T, p *pair) {
		stamped(t, p.Source, 9)
		account := p.Source.Reader(t)
		p.CLI = p.With("ETLCTL_SOURCE=" + account.URL)
		p.OK("sync").Has("mode=watermark")
		p.Run("probe").Exits(0, "GRANT REPLICATION")
		p.Source.Exec(t, "DELETE FROM t WHERE id = 1", "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO "+account.User)
		p.OK(hot()...).Has("mode=cdc", "deleted=1", "inserted=0", "epoch=1")
		p.Source.Exec(t, "DELETE FROM t WHERE id = 2")
		p.OK(hot()...).Has("deleted=1", "buckets=0")
		p.Source.Exec(t, "DELETE FROM t WHERE id = 3", "REVOKE REPLICATION SLAVE ON *.* FROM "+account.User)
		p.OK(hot()...).Has("mode=watermark", "deleted=1", "inserted=0", "epoch=1")
		p.Run("status").Exits(0, "REPLICATION SLAVE")
		p.Same(rowsOfT)
	}, "mysql>sqlite", "mariadb>sqlite")
}

func TestTableThatLosesItsKeyIsUnpublished(t *testing.T) {
	p := logged(one(t, "pg", "sqlite"))
	plain(t, p.Source, 2)
	p.OK("sync")
	p.Source.Exec(t, "ALTER TABLE t DROP CONSTRAINT t_pkey")
	p.Run("sync").Exits(2, "needs a key")
	p.Source.Exec(t, "UPDATE t SET v = 'allowed'", "ALTER TABLE t ADD PRIMARY KEY (id)")
	p.OK(hot()...).Has("updated=2")
}

func TestSnapshotBegunElsewhereIsNotTakenForAGap(t *testing.T) {
	t.Parallel()
	p := logged(clitest.NewPair(t, "pg", "sqlite"))
	plain(t, p.Source, 9)
	p.OK("sync")
	// The log's lease stops incr after it has looked at the table, which a snapshot then restarts.
	lease, turnstile := flock.New(p.Path(".etlctl", "log.lock")), flock.New(p.Path(".etlctl", "log-turnstile.lock"))
	if err := lease.Lock(); err != nil {
		t.Fatal(err)
	}
	waiting := p.Start("incr", "--apply", "--json")
	for free := true; free; time.Sleep(5 * time.Millisecond) {
		free, _ = turnstile.TryLock()
		_ = turnstile.Unlock()
	}
	p.With("FAILPOINTS=epoch-begun=kill").Run("snapshot").Exits(clitest.Killed)
	_ = lease.Unlock()
	if result := waiting.Wait().Exits(3, "snapshot is unfinished"); strings.Contains(result.Stdout, "gap") {
		t.Fatal(result)
	}
	p.OK("sync")
	p.Same(rowsOfT)
}
