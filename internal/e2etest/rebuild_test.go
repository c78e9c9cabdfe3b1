package e2etest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func copyDir(t *testing.T, from, to string) {
	t.Helper()
	if err := os.RemoveAll(to); err != nil {
		t.Fatal(err)
	}
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		t.Fatal(err)
	}
}

// edit changes one row so that the cursor shows it.
func edit(t *testing.T, p *pair, id, v string) {
	t.Helper()
	p.Source.Exec(t, "UPDATE t SET v = '"+v+"', updated_at = '2021-01-01 00:00:00' WHERE id = "+id)
}

func TestRestoredTargetIsRebuilt(t *testing.T) {
	everyTarget(t, func(t *testing.T, p *pair) {
		stamped(t, p.Source, 50)
		p.OK("sync")
		p.Target.Exec(t, "CREATE TABLE t_backup AS SELECT * FROM t", "CREATE TABLE ledger_backup AS SELECT * FROM _etlctl_ledger")
		p.Source.Exec(t, "DELETE FROM t WHERE id = 50", "UPDATE t SET v = 'new' WHERE id = 1")
		p.OK(warm()...)
		p.Target.Exec(t, "DELETE FROM t", "INSERT INTO t SELECT * FROM t_backup", "DELETE FROM _etlctl_ledger", "INSERT INTO _etlctl_ledger SELECT * FROM ledger_backup")
		p.OK(hot()...).Has("updated=1", "deleted=1", "inserted=0", "epoch=1")
		p.Same(rowsOfT)
		p.TargetHas("SELECT fence FROM _etlctl_ledger", "2")
	})
}

// The restored state seals a batch of its own, so that its sequence is the target's, and only the batch ids differ.
func TestRestoredStateIsRebuilt(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		stamped(t, p.Source, 50)
		p.OK("sync")
		copyDir(t, p.Path(".etlctl"), p.Path("backup"))
		edit(t, p, "1", "passing")
		p.OK(hot()...)
		copyDir(t, p.Path("backup"), p.Path(".etlctl"))
		p.Source.Exec(t, "UPDATE t SET v = 'v1', updated_at = '2020-01-01 00:00:00' WHERE id = 1")
		edit(t, p, "2", "other")
		p.OK("incr").Has("backlog=1")
		p.With("ETLCTL_SOURCE=").Run("apply").Exits(3, "etlctl sync")
		p.OK("apply").Has("updated=2")
		p.Same(rowsOfT)
	})
}

func TestLostStateTakesAdoptAndTheOldOwnerIsFenced(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		stamped(t, p.Source, 50)
		p.OK("sync")
		edit(t, p, "1", "old")
		p.OK("incr")
		// The old owner has read the ledger, and is about to write.
		old := p.With("FAILPOINTS=ledger-read=stop@2").Start("apply").Stopped()
		edit(t, p, "1", "new")
		heir := p.With("ETLCTL_STATE=elsewhere")
		heir.Run("sync").Exits(3, "owned by another state", "--adopt")
		heir.OK("sync", "--adopt").Has("updated=1", "inserted=0")
		old.Resume().Exits(3, "owned by another state")
		p.Same(rowsOfT)
	})
}

func TestDroppedTargetTableIsLoadedAgain(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		stamped(t, p.Source, 5)
		p.OK("sync")
		p.Target.Exec(t, "DROP TABLE t")
		p.OK(hot()...).Has("epoch=2")
		p.Target.Exec(t, "DROP TABLE t", "DROP TABLE _etlctl_ledger")
		p.OK("sync").Has("epoch=3")
		p.Same(rowsOfT)
	})
}

func TestEditsAtTheTargetAreRepairedByThePeriodicCheck(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		plain(t, p.Source, 50)
		p.OK("sync")
		p.Target.Exec(t, "UPDATE t SET v = 'tampered' WHERE id = 1", "DELETE FROM t WHERE id = 2", "INSERT INTO t VALUES (99, 'extra')")
		p.OK("sync").Has("applied=0")
		p.OK("sync", "--verify-every", "1ms").Has("applied=3")
		p.Same(rowsOfT)
	})
}

func TestTriggerThatRewritesRowsNeedsAPerson(t *testing.T) {
	p := one(t, "sqlite", "pg")
	plain(t, p.Source, 3)
	p.OK("sync")
	p.Target.Exec(t, "CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.v := upper(NEW.v); RETURN NEW; END'",
		"CREATE TRIGGER shout BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION shout()")
	p.Source.Exec(t, "UPDATE t SET v = 'x' WHERE id = 1")
	p.Run("sync", "--verify-every", "0").Exits(3, "differ again", "trigger")
	p.Target.Exec(t, "DROP TRIGGER shout ON t")
	p.OK("sync", "--verify-every", "0")
	p.Same(rowsOfT)
}

func TestStateIsBoundToItsDatabases(t *testing.T) {
	p := one(t, "pg", "sqlite")
	plain(t, p.Source, 3)
	p.OK("sync")
	other := p.Source.Server.NewDB(t)
	plain(t, other, 2)
	p.Run("sync", "--source", other.URL).Exits(3, "belongs to the source", "--state")
	p.Run("sync", "--target", "sqlite:other.db").Exits(3, "belongs to the target")
	p.Run("sync", "--target-table", "u").Exits(3, "belongs to the target table t")
	p.OK("status").Has("status=needs-decision")
	p.Same(rowsOfT)
	p.OK("sync", "--source", other.URL, "--accept-change").Has("deleted=1", "inserted=0")
}

func TestStateIsPrivateAndHoldsNoSecret(t *testing.T) {
	p := one(t, "mysql", "pg")
	plain(t, p.Source, 3)
	p.CLI = p.With("ETLCTL_SOURCE=" + p.Source.URL)
	p.OK("snapshot")
	p.OK("sync")
	if info, err := os.Stat(p.Path(".etlctl")); err != nil || info.Mode().Perm() != 0o700 {
		t.Fatalf("state has mode %v: %v", info.Mode(), err)
	}
	if state := allState(t, p); strings.Contains(state, p.Source.Server.Password) || strings.Contains(state, p.Target.Server.Password) {
		t.Fatal("the state holds a password")
	}
}

// allState is the bytes of every file of the state.
func allState(t *testing.T, p *pair) string {
	t.Helper()
	var all strings.Builder
	err := filepath.WalkDir(p.Path(".etlctl"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		all.Write(content)
		return err
	})
	if err != nil || all.Len() == 0 {
		t.Fatalf("read %d bytes of state: %v", all.Len(), err)
	}
	return all.String()
}

func TestAppliedBatchesAreRemovedAfterTheirRetention(t *testing.T) {
	p := one(t, "sqlite", "sqlite")
	stamped(t, p.Source, 3)
	count := func(want int) {
		t.Helper()
		if got := stateFiles(t, p, "batches/*"); len(got) != want {
			t.Fatalf("want %d files, got %v", want, got)
		}
	}
	p.OK("snapshot", "--batch-rows", "2", "--keep-batches", "0")
	count(4)
	p.OK("apply")
	count(0)
	edit(t, p, "1", "x")
	p.OK(hot()...)
	count(2)
	p.OK(hot("--keep-batches", "0")...)
	count(0)
}

func TestFullQueueStopsExtractionAndLosesNothing(t *testing.T) {
	p := one(t, "sqlite", "pg")
	plain(t, p.Source, 30)
	p.CLI = p.With("ETLCTL_MAX_QUEUE_BYTES=1", "ETLCTL_BATCH_ROWS=10")
	p.Run("snapshot").Exits(2, "queue is full", "etlctl apply")
	p.OK("apply").Has("applied=10")
	p.OK("sync")
	p.Same(rowsOfT)
}
