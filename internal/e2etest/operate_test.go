package e2etest

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"etlctl/internal/clitest"
)

func TestDryRunSaysWhatIsDueAndChangesNothing(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		stamped(t, p.Source, 3)
		p.Run("sync", "--dry-run").Exits(0, "create ", "load epoch 1")
		if files, _ := os.ReadDir(p.Dir); len(files)+len(tables(t, p.Target)) > 0 {
			t.Fatalf("a dry run left %v and %v", files, tables(t, p.Target))
		}
		p.OK("sync")
		edit(t, p, "1", "x")
		p.OK("incr")
		p.Source.Exec(t, "ALTER TABLE t ADD c integer")
		before := allState(t, p)
		p.Run("sync", "--dry-run").Exits(0, "the column c is new", "apply 1 queued", "follow updated_at", "buckets")
		p.Run("sync", "--dry-run", "--key", "v").Exits(3, "--accept-change")
		p.Run("sync", "--dry-run", "--state", "other").Exits(3, "--adopt")
		p.Run("sync", "--dry-run", "--state", "other", "--adopt").Exits(0, "the rows that differ")
		if allState(t, p) != before {
			t.Error("a dry run changed the state")
		}
		p.TargetHas(rowsOfT, "1|v1", "2|v2", "3|v3")
	})
}

func TestQuietAndJSONLogs(t *testing.T) {
	p := one(t, "sqlite", "sqlite")
	plain(t, p.Source, 3)
	if r := p.Run("sync", "--quiet").Exits(0); r.Stdout+r.Stderr != "" {
		t.Errorf("not quiet: %s", r)
	}
	p.Source.Exec(t, "DELETE FROM t")
	r := p.Run("sync", "--quiet", "--log-format", "json").Exits(3, `"level":"ERROR"`, `"table":"t"`, `"remedy":"if that is intended`)
	if r.Stdout != "" {
		t.Errorf("not quiet: %s", r)
	}
}

func TestTablesFromAPipe(t *testing.T) {
	p := one(t, "sqlite", "sqlite")
	plain(t, p.Source, 1)
	p.Source.Exec(t, "CREATE TABLE other (id integer PRIMARY KEY)")
	p.Run("sync", "--tables-from", "-").Exits(2, "gave no table")
	p.Stdin = []byte("\uFEFF# chosen\r\n\r\n other \r\n")
	p.OK("sync", "--tables-from", "-").Has("table=other")
}

func TestLargeTableDoesNotKeepSmallOnesFromTheNextRun(t *testing.T) {
	p := one(t, "pg", "pg")
	plain(t, p.Source, 3000)
	p.Source.Exec(t, "CREATE TABLE small (id integer PRIMARY KEY)", "ANALYZE")
	first := p.Start("sync", "--max-rows-per-second", "50")
	p.Target.Await(t, "SELECT to_regclass('small')", "small")
	p.Source.Exec(t, "INSERT INTO small VALUES (1)")
	for range 100 {
		if p.Run("sync").Exits(4); len(p.Target.Rows(t, "TABLE small")) > 0 {
			break
		}
	}
	p.Same("TABLE small")
	_ = first.Kill()
}

func TestEveryKeepsRunningThroughTrouble(t *testing.T) {
	p := one(t, "pg", "mariadb")
	plain(t, p.Source, 3)
	p.OK("sync")
	p.Run("sync", "--every", "1s", "--adopt").Exits(2, "approval")
	link := p.Source.Server.Proxy(t)
	p.CLI = p.With("ETLCTL_SOURCE=" + link.Via(p.Source.URL))
	p.OK("sync", "--accept-change")
	link.Refuse(true)
	service := p.Start("sync", "--every", "50ms", "--retries", "0", "--metrics-file", "etlctl.prom")
	time.Sleep(300 * time.Millisecond)
	link.Refuse(false)
	for _, v := range []string{"one", "two"} {
		p.Source.Exec(t, "UPDATE t SET v = '"+v+"'")
		p.Target.Await(t, "SELECT max(v) FROM t", v)
	}
	if err := service.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	service.Wait().Exits(0, "public.t")
}

func TestMaxLagCountsABacklogAndALateWheel(t *testing.T) {
	p := one(t, "pg", "sqlite")
	stamped(t, p.Source, 3)
	p.OK("snapshot")
	p.Run("status", "--max-lag", "1h").Exits(3, "no epoch is live")
	p.OK("apply")
	p.OK("status", "--max-lag", "1h").Has("status=ok")
	edit(t, p, "1", "x")
	p.OK("incr")
	time.Sleep(1100 * time.Millisecond)
	p.Run("status", "--max-lag", "1s").Exits(3, "behind")
	// Runs are on time now, and each of the others still counts.
	p.OK("incr")
	p.Run("status", "--max-lag", "1s").Exits(3, "batches await apply")
	p.OK(hot()...)
	p.Run("status", "--max-lag", "1s", "--cycle", "1ms").Exits(3, "the wheel is late")
	p.Run("status", "--metrics-file", "etlctl.prom").Exits(0, "DETECT")

	text, err := os.ReadFile(p.Path("etlctl.prom"))
	if err != nil {
		t.Fatal(err)
	}
	queued := regexp.MustCompile(`etlctl_delay_seconds\{table="public.t",stage="queue"\} [1-9]`)
	if !strings.Contains(string(text), `etlctl_rows{table="public.t"} 3`+"\n") || !queued.Match(text) {
		t.Errorf("metrics:\n%s", text)
	}
	rules, err := os.ReadFile("../../deploy/alerts.yml")
	names := regexp.MustCompile(`etlctl_\w+`).FindAllString(string(rules), -1)
	for _, name := range names {
		if !strings.Contains(string(text), name+"{") {
			t.Errorf("the alert rules use %s, which is not written", name)
		}
	}
	if len(names) == 0 {
		t.Errorf("no alert rules: %v", err)
	}
}

func TestBatchCommands(t *testing.T) {
	p := one(t, "sqlite", "sqlite")
	stamped(t, p.Source, 3)
	p.OK("sync")
	p.Run("batch", "list").Exits(0, "no batches")
	edit(t, p, "2", "shown")
	p.OK("incr")
	id := p.OK("batch", "list").Has("queued=true", "channel=watermark", "updateCount=1", "sequence=2").Objects()[0]["batchId"]
	p.Run("batch", "show", id).Exits(0, "UPDATE", `v="shown"`)
	p.Run("batch", "show", "nope").Exits(2, "no batch nope")
	p.OK("batch", "verify").Has("status=ok")
	if err := os.Truncate(stateFiles(t, p, "batches/*.parquet")[0], 10); err != nil {
		t.Fatal(err)
	}
	p.Run("batch", "verify").Exits(2, id, "rebuilds")
}

func TestTraceFollowsOneKey(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		stamped(t, p.Source, 3)
		p.OK("sync")
		p.Run("trace", "2").Exits(0, "2: in step")
		p.Run("trace", "9").Exits(0, "absent everywhere")
		p.Run("trace", "1", "2").Exits(2, "the key is (id)")
		edit(t, p, "2", "new")
		p.Run("trace", "2").Exits(0, "not read yet", `"new"`, `"v2"`)
		p.OK("incr")
		p.With("ETLCTL_SOURCE=").Run("trace", "2").Exits(0, "queued for the target", "UPDATE from watermark", "no source is set")
		p.OK("apply")
		p.Target.Exec(t, "DELETE FROM t WHERE id = 2")
		p.Run("trace", "2").Exits(0, "does not hold what was sent")
	})
}

func TestTableThatMovesBetweenShardsIsFencedAndRebuilt(t *testing.T) {
	p := one(t, "pg", "mysql")
	const n = 12
	for i := range n {
		p.Source.Exec(t, fmt.Sprintf("CREATE TABLE t%d (id integer PRIMARY KEY, v text); INSERT INTO t%[1]d VALUES (1, 'a'), (2, 'b')", i))
	}
	// round runs all shards at once, and returns each table's shard and result.
	round := func(count int) (owners map[string]int, results []clitest.Object) {
		var running []*clitest.Process
		for i := range count {
			running = append(running, p.Start("sync", "--json", "--shard", fmt.Sprintf("%d/%d", i, count), "--state", fmt.Sprint("volume", i)))
		}
		owners = map[string]int{}
		for i, process := range running {
			for _, o := range process.Wait().Exits(0).Objects() {
				owners[o["table"]], results = i, append(results, o)
			}
		}
		if len(owners) != n || len(results) != n {
			t.Fatalf("%d shards took %d tables %d times", count, len(owners), len(results))
		}
		return owners, results
	}
	two, _ := round(2)
	for _, count := range []int{3, 2} {
		for i := range n {
			p.Source.Exec(t, fmt.Sprintf("UPDATE t%d SET v = 'with %d' WHERE id = 1", i, count))
		}
		owners, results := round(count)
		moved := 0
		for _, o := range results {
			if o["inserted"] != "0" || o["updated"] != "1" || o["epoch"] != "1" {
				t.Errorf("reloaded: %v", o)
			}
			if owner := owners[o["table"]]; owner != two[o["table"]] {
				if moved++; owner != 2 {
					t.Errorf("%s moved between old shards", o["table"])
				}
			}
			p.Same("SELECT id, v FROM " + strings.TrimPrefix(o["table"], "public."))
		}
		if (moved > 0) != (count == 3) {
			t.Errorf("%d tables moved with %d shards", moved, count)
		}
	}
	p.Run("sync", "--shard", "0/2", "--state", "lost").Exits(3, "--adopt")
	p.Run("sync", "--shard", "2/2").Exits(2, "from 0")
}
