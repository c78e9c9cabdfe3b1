package difftest

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"etlctl/internal/clitest"
)

func TestATableThatIsBeingWrittenAndSynced(t *testing.T) {
	p := parallelPair(t, "pg", "mariadb")
	p.Source.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, n int)")
	clitest.Fill(t, p.Source, "t", "#, 0", 1, 300)
	p.OK("sync")
	// Each row counts up, so that an old value put back shows as a step down.
	p.Target.Exec(t, "CREATE TABLE steps_down (id int)",
		"CREATE TRIGGER watch AFTER UPDATE ON t FOR EACH ROW INSERT INTO steps_down SELECT NEW.id FROM DUAL WHERE NEW.n < OLD.n")
	stop := make(chan struct{})
	var busy sync.WaitGroup
	halt := sync.OnceFunc(func() {
		close(stop)
		busy.Wait()
	})
	defer halt()
	syncing := p.Start("sync", "--every", "100ms", "--quiet")
	busy.Go(func() {
		for i := 0; ; i++ {
			if _, err := p.Source.SQL.Exec(fmt.Sprintf("UPDATE t SET n = n + 1 WHERE id <= 20 OR id = %d", 21+i%200)); err != nil {
				t.Error(err)
			}
			select {
			case <-stop:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	p.Target.Await(t, "SELECT n > 0 FROM t WHERE id = 1", "1")
	c := p.With("ETLCTL_TABLE=t", "ETLCTL_SETTLE=3s")
	p.Target.Exec(t, "DELETE FROM t WHERE id = 299")
	r := different(c).Has("missing=1", "extra=0", "changed=0")
	if r.Objects()[0]["inFlight"] == "0" {
		t.Fatalf("nothing was in flight: %s", r)
	}
	// Without a settling time, the repair takes in rows that sync is moving too.
	if r := c.Run("diff", "--repair", "--settle", "0"); r.Code > 1 {
		t.Fatal(r)
	}
	halt()
	_ = syncing.Kill()
	syncing.Wait()
	p.TargetHas("SELECT n FROM t WHERE id = 299", "0")
	p.TargetHas("SELECT id FROM steps_down")
}
