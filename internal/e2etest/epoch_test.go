package e2etest

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"etlctl/internal/clitest"
	"etlctl/internal/testdb"
)

// audit gives the target's t a trigger that logs the key of each updated row.
func audit(t *testing.T, db *testdb.DB) {
	t.Helper()
	db.Exec(t, "CREATE TABLE audit (id integer)")
	db.Exec(t, map[testdb.Family][]string{
		testdb.Postgres: {"CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES (NEW.id); RETURN NEW; END'",
			"CREATE TRIGGER noted AFTER UPDATE ON t FOR EACH ROW EXECUTE FUNCTION note()"},
		testdb.MySQL:  {"CREATE TRIGGER noted AFTER UPDATE ON t FOR EACH ROW INSERT INTO audit VALUES (NEW.id)"},
		testdb.SQLite: {"CREATE TRIGGER noted AFTER UPDATE ON t BEGIN INSERT INTO audit VALUES (NEW.id); END"},
	}[family(db)]...)
}

func TestWhatDependsOnATableSurvivesAnEpoch(t *testing.T) {
	everyTarget(t, func(t *testing.T, p *pair) {
		plain(t, p.Source, 5)
		p.OK("sync")
		audit(t, p.Target)
		p.Target.Exec(t, "CREATE VIEW seen AS SELECT id, v FROM t", "CREATE UNIQUE INDEX t_v ON t (v)",
			"CREATE TABLE child (id integer, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)", "INSERT INTO child VALUES (1), (2)")
		p.Source.Exec(t, "UPDATE t SET v = 'new' WHERE id = 2", "DELETE FROM t WHERE id = 5", "INSERT INTO t VALUES (6, 'v6')")
		p.OK("snapshot", "--apply").Has("epoch=2")
		p.TargetHas("SELECT * FROM seen", "1|v1", "2|new", "3|v3", "4|v4", "6|v6")
		p.TargetHas("SELECT id FROM audit", "2")
		p.TargetHas("SELECT id FROM child", "1", "2")
		if _, err := p.Target.SQL.Exec("INSERT INTO t VALUES (7, 'v1')"); err == nil {
			t.Fatal("the unique index is gone")
		}

		p.OK("rollback", "--table", "t")
		p.TargetHas("SELECT * FROM seen", "1|v1", "2|v2", "3|v3", "4|v4", "5|v5")
		p.Run("sync").Exits(3, "rollback", "--accept-change")
		p.OK("sync", "--accept-change").Has("updated=1", "inserted=1", "deleted=1")
		p.Same(rowsOfT)
	})
}

func TestGrantsSurviveAnEpoch(t *testing.T) {
	t.Parallel()
	clitest.Pairs(t, func(t *testing.T, p *pair) {
		plain(t, p.Source, 2)
		p.OK("sync")
		reader := p.Target.Account(t, "SELECT ON t")
		p.OK("snapshot", "--apply")
		clitest.New(t).OK("probe", "--source", reader.URL, "--table", "t").Has("rows=2")
	}, "sqlite>pg", "sqlite>mysql")
}

func TestRollbackAfterARename(t *testing.T) {
	everyTarget(t, func(t *testing.T, p *pair) {
		stamped(t, p.Source, 2)
		p.OK("sync")
		p.Run("rollback", "--table", "t").Exits(2, "no previous epoch")
		for epoch := 2; epoch <= 3; epoch++ {
			p.Source.Exec(t, fmt.Sprintf("UPDATE t SET v = 'epoch %d'", epoch))
			p.OK("snapshot", "--apply")
		}
		if got := tables(t, p.Target); len(got) != 3 {
			t.Fatalf("want the table, its previous epoch and the ledger, got %v", got)
		}
		p.Run("rollback").Exits(2, "--table")
		p.OK("snapshot")
		for range 2 {
			p.OK("rollback", "--table", "t")
			p.TargetHas(rowsOfT, "1|epoch 2", "2|epoch 2")
		}
		for _, command := range [][]string{{"sync"}, {"incr"}, hot(), warm(), {"apply"}} {
			p.Run(command...).Exits(3, "rollback")
		}
		p.OK("status").Has("status=needs-decision")
		p.OK("snapshot")
		p.OK("apply")
		p.Same(rowsOfT)
		p.OK("sync")
	})
}

func TestReadersSeeOneEpochOrTheOther(t *testing.T) {
	everyTarget(t, func(t *testing.T, p *pair) {
		plain(t, p.Source, 2000)
		p.Source.Exec(t, "UPDATE t SET v = '0'")
		p.OK("sync")
		var done atomic.Bool
		seen := make(chan map[string]bool)
		go func() {
			views := map[string]bool{}
			for !done.Load() {
				var rows, values int
				err := p.Target.SQL.QueryRow("SELECT count(*), count(DISTINCT v) FROM t").Scan(&rows, &values)
				views[fmt.Sprint(rows, values, err)] = true
				time.Sleep(2 * time.Millisecond)
			}
			seen <- views
		}()
		for epoch := range 4 {
			if epoch == 2 {
				p.Target.Exec(t, "CREATE VIEW seen AS SELECT id FROM t")
			}
			p.Source.Exec(t, fmt.Sprintf("UPDATE t SET v = 'e%d'", epoch))
			p.OK("snapshot", "--apply", "--batch-rows", "500")
		}
		done.Store(true)
		if views := <-seen; len(views) != 1 || !views["2000 1 <nil>"] {
			t.Fatalf("readers saw %v", views)
		}
	})
}

func TestAdoptWritesOnlyWhatDiffers(t *testing.T) {
	t.Parallel()
	for name, commands := range map[string][][]string{"sync": {{"sync", "--adopt"}}, "stages": {{"snapshot"}, {"apply", "--adopt"}}} {
		t.Run(name, func(t *testing.T) {
			ring(t, func(t *testing.T, p *pair) {
				plain(t, p.Source, 5)
				p.Target.Exec(t, "CREATE TABLE t (ID bigint PRIMARY KEY, V varchar(99), mine varchar(9) DEFAULT 'kept')",
					"INSERT INTO t (id, v) VALUES (1, 'v1'), (2, 'stale'), (3, 'v3'), (4, 'v4'), (9, 'extra')")
				audit(t, p.Target)
				p.Run("sync").Exits(3, "did not write", "--adopt")
				if got := strings.Join(tables(t, p.Target), " "); got != "audit t" {
					t.Fatalf("a refusal left %s", got)
				}
				for _, command := range commands {
					p.OK(command...)
				}
				p.Same(rowsOfT)
				p.TargetHas("SELECT id FROM audit", "2")
				p.TargetHas("SELECT DISTINCT mine FROM t", "kept")
				p.OK("sync", "--verify-every", "0").Has("applied=0")
			})
		})
	}
}

func TestTableThatAppearsDuringTheFirstLoadIsLeftAlone(t *testing.T) {
	everyTarget(t, func(t *testing.T, p *pair) {
		plain(t, p.Source, 3)
		loading := p.With("FAILPOINTS=epoch-verified=stop").Start("sync").Stopped()
		p.Target.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, v varchar(40))", "INSERT INTO t VALUES (7, 'theirs')")
		loading.Resume().Exits(3, "--adopt")
		p.Run("sync").Exits(3, "--adopt")
		p.Run("sync", "--dry-run").Exits(3, "--adopt")
		p.Run("snapshot", "--apply").Exits(3, "--adopt")
		p.TargetHas(rowsOfT, "7|theirs")
		p.OK("sync", "--adopt")
		p.Same(rowsOfT)
	})
}

func TestTargetRowWithANullKeyStopsAdoption(t *testing.T) {
	t.Parallel()
	for name, commands := range map[string][]string{"rebuild": {"sync", "--adopt"}, "merge": {"snapshot", "--apply", "--adopt"}} {
		t.Run(name, func(t *testing.T) {
			p := one(t, "sqlite", "pg")
			plain(t, p.Source, 2)
			p.Target.Exec(t, "CREATE TABLE t (id bigint UNIQUE, v text)", "INSERT INTO t VALUES (1, 'stale'), (NULL, 'extra')")
			p.Run(commands...).Exits(3, "id is NULL in a target row")
			p.Target.Exec(t, "DELETE FROM t WHERE id IS NULL")
			p.OK("sync", "--adopt")
			p.Same(rowsOfT)
		})
	}
}

func TestKeyMovesToANewColumnUnderAView(t *testing.T) {
	p := one(t, "pg", "pg")
	plain(t, p.Source, 3)
	p.OK("sync")
	p.Target.Exec(t, "CREATE VIEW seen AS SELECT v FROM t")
	p.Source.Exec(t, "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD uid integer GENERATED ALWAYS AS IDENTITY (START 100) PRIMARY KEY")
	p.Run("sync", "--accept-change").Exits(3, "add any key column that it lacks", "make (uid) its primary key")
	index := p.Target.Value(t, "SELECT conname FROM pg_constraint WHERE conrelid = 't'::regclass AND contype = 'p'")
	p.Target.Exec(t, "ALTER TABLE t ADD uid integer", "UPDATE t SET uid = id", "ALTER TABLE t DROP CONSTRAINT "+p.Target.Quote(index)+", ADD PRIMARY KEY (uid)")
	p.OK("sync")
	p.Same("SELECT uid, id, v FROM t ORDER BY uid")
	p.TargetHas("SELECT count(*) FROM seen", "3")
}

func TestEmptyTableKeepsItsOwnTypes(t *testing.T) {
	p := one(t, "mysql", "pg")
	p.Source.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, v decimal(8,3), twice integer)", "INSERT INTO t VALUES (1, 1.5, 2), (2, 2.125, 4)")
	p.Target.Exec(t, `CREATE TABLE t (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v numeric(8,2), twice integer GENERATED ALWAYS AS (id * 2) STORED)`)
	p.Run("sync").Exits(3, "key 2, column v", "would round")
	p.TargetHas(rowsOfT)
	p.Source.Exec(t, "UPDATE t SET v = 2.12 WHERE id = 2")
	p.OK("sync")
	p.Source.Exec(t, "INSERT INTO t VALUES (7, 7, 14)", "UPDATE t SET v = 0 WHERE id = 1")
	p.OK("sync")
	p.TargetHas("TABLE t", "1|0.00|2", "2|2.12|4", "7|7.00|14")
}

func TestEpochThatDoesNotReadBackNeverGoesLive(t *testing.T) {
	p := one(t, "sqlite", "pg")
	plain(t, p.Source, 3)
	p.OK("sync")
	p.Source.Exec(t, "UPDATE t SET v = 'new'")
	p.OK("snapshot")
	p.With("FAILPOINTS=key-built=kill").Run("apply").Exits(clitest.Killed)
	stage := p.Target.Value(t, "SELECT detail::json->>'stage' FROM _etlctl_ledger")
	p.Target.Exec(t, "UPDATE "+stage+" SET v = 'tampered' WHERE id = 1")
	p.Run("apply").Exits(2, "does not read back")
	p.TargetHas(rowsOfT, "1|v1", "2|v2", "3|v3")
	p.OK("sync")
	p.Same(rowsOfT)
}

func TestOldTransactionIsRenewedAndTheEpochCatchesUp(t *testing.T) {
	p := one(t, "pg", "pg")
	plain(t, p.Source, 300)
	slow := p.With("FAILPOINTS=state-committed=stop").Start("snapshot", "--apply", "--json", "--max-transaction-age", "1ms",
		"--max-rows-per-second", "250", "--batch-rows", "10").Stopped()
	p.Source.Exec(t, "UPDATE t SET id = -1 WHERE id = 290", "UPDATE t SET v = 'x' WHERE id = 1", "DELETE FROM t WHERE id = 2")
	slow.Resume().Exits(0).Has("updated=1", "deleted=1")
	p.Same(rowsOfT)
}

func TestRelatedTablesConverge(t *testing.T) {
	t.Parallel()
	for _, action := range []string{"", "ON DELETE CASCADE"} {
		t.Run(action, func(t *testing.T) {
			t.Parallel()
			clitest.Pairs(t, func(t *testing.T, p *pair) {
				for _, db := range []*testdb.DB{p.Source, p.Target} {
					db.Exec(t, "CREATE TABLE z_top (id integer PRIMARY KEY, up integer, FOREIGN KEY (up) REFERENCES z_top (id) "+action+")",
						"CREATE TABLE m_mid (id integer PRIMARY KEY, up integer, FOREIGN KEY (up) REFERENCES z_top (id) "+action+")",
						"CREATE TABLE a_low (id integer PRIMARY KEY, up integer, FOREIGN KEY (up) REFERENCES m_mid (id) "+action+")")
				}
				p.Source.Exec(t, "INSERT INTO z_top VALUES (9, NULL), (1, 9)", "INSERT INTO m_mid VALUES (1, 1), (2, 9)", "INSERT INTO a_low VALUES (1, 1), (2, 2)")
				for round, command := range [][]string{{"sync"}, {"sync"}, {"snapshot", "--apply"}} {
					if round > 0 {
						// A parent is replaced: its children move to the new one, and keep their own children.
						p.Source.Exec(t, fmt.Sprintf("INSERT INTO z_top VALUES (%d, 9)", round+1), fmt.Sprintf("UPDATE m_mid SET up = %d WHERE id = 1", round+1),
							fmt.Sprintf("DELETE FROM z_top WHERE id = %d", round))
					}
					p.OK(command...)
					for _, table := range []string{"z_top", "m_mid", "a_low"} {
						p.Same("SELECT id, up FROM " + table)
					}
				}
			}, "pg>pg18", "pg>mariadb")
		})
	}
}
