package e2etest

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"etlctl/internal/clitest"
	"etlctl/internal/testdb"
)

func TestWheelFindsEveryKindOfChange(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		plain(t, p.Source, 16_000)
		p.OK("sync").Has("mode=wheel", "inserted=16000")
		p.Source.Exec(t, "UPDATE t SET v = 'x' WHERE id IN (1, 5000, 5001, 16000)", "DELETE FROM t WHERE id IN (2, 10000, 10001)",
			"UPDATE t SET id = -1 WHERE id = 9000", "INSERT INTO t VALUES (99999, NULL)")
		p.OK(warm()...).Has("buckets=4", "inserted=2", "updated=4", "deleted=4")
		p.Same(rowsOfT)
		p.OK(warm()...).Has("rowsRead=15998", "applied=0")
	})
}

// The server orders these keys otherwise than their bytes do, so only it can say which bucket one is in.
func TestWheelOnCollatedKeys(t *testing.T) {
	t.Parallel()
	clitest.Pairs(t, func(t *testing.T, p *pair) {
		p.Source.Exec(t, fmt.Sprintf("CREATE TABLE t (id varchar(20) PRIMARY KEY, v text, updated_at %s)", timeType(p.Source)),
			"CREATE INDEX t_updated ON t (updated_at)")
		for i, first := range []string{"a", "B", "ç", "D"} {
			clitest.Fill(t, p.Source, "t", "'"+first+"#', 'v', '2020-01-01 00:00:00'", 4000*i, 4000*i+3999)
		}
		p.OK("sync")
		p.Source.Exec(t, "DELETE FROM t WHERE id = 'a7'")
		p.OK(warm()...).Has("buckets=4", "deleted=1")
		p.OK(warm()...).Has("rowsRead=15999", "applied=0")

		p.Source.Exec(t, "INSERT INTO t VALUES ('came and went', 'v', '2021-01-01 00:00:00'), ('b stays', 'v', '2021-01-01 00:00:00')")
		p.OK(hot()...).Has("inserted=2")
		p.Source.Exec(t, "DELETE FROM t WHERE id IN ('came and went', 'B4001', 'D15999')", "UPDATE t SET id = 'A8' WHERE id = 'a8'")
		p.OK(warm()...).Has("deleted=4", "inserted=1")
		p.Same(rowsOfT)
		p.OK(warm()...).Has("rowsRead=15998", "applied=0")
	}, "pg>mysql", "mariadb>pg")
}

// One worker reads the first bucket alone, and the others in one statement.
func TestBucketsThatAreReadTogether(t *testing.T) {
	for name, key := range map[string]string{"integer": "i", "uuid": "md5(i::text)::uuid", "collated": `(translate(md5(i::text), 'bdf', 'BDF') COLLATE "en-x-icu")`} {
		t.Run(name, func(t *testing.T) {
			p := one(t, "pg", "sqlite")
			p.CLI = p.With("ETLCTL_WORKERS=1")
			rows := func(from, through int) string {
				return fmt.Sprintf("SELECT %s AS id, 'v' AS v, i FROM generate_series(%d, %d) i", key, from, through)
			}
			p.Source.Exec(t, "CREATE TABLE t AS "+rows(1, 24_000), "ALTER TABLE t ADD PRIMARY KEY (id)")
			p.OK("sync")
			p.Source.Exec(t, "DELETE FROM t WHERE i % 1000 = 0", "UPDATE t SET v = 'x' WHERE i % 1000 = 1", "INSERT INTO t "+rows(30_001, 30_050))
			p.OK(warm()...).Has("buckets=5", "deleted=24", "updated=24", "inserted=50")
			p.Same(rowsOfT)
			p.OK("batch", "list").Exits(0, "bucket-0001-0004")

			// No bucket has claimed most of the new keys.
			p.Source.Exec(t, "DELETE FROM t WHERE i > 30025")
			p.OK(warm()...).Has("deleted=25")
			p.Source.Exec(t, "DELETE FROM t WHERE i > 30000 OR i % 1000 = 2")
			for range 5 {
				p.OK("wheel-scan", "--apply", "--buckets", "1")
			}
			p.Same(rowsOfT)

			p.Source.Exec(t, "UPDATE t SET v = 'all'")
			p.OK(warm()...).Has("updated=23952")
			p.Same(rowsOfT)
		})
	}
}

func TestWheelSchedule(t *testing.T) {
	p := one(t, "pg", "sqlite")
	plain(t, p.Source, 19_999)
	p.OK("sync")
	p.Source.Exec(t, "UPDATE t SET v = 'x' WHERE id % 5000 = 1")
	p.OK("wheel-scan", "--min-check-rows", "0").Has("buckets=0", "rowsRead=0")
	for range 2 {
		p.OK("wheel-scan", "--buckets", "1").Has("buckets=1", "updated=1")
	}
	p.OK("wheel-scan", "--min-check-rows", "6000").Has("buckets=2", "updated=2", "backlog=4")
	p.OK("incr").Has("buckets=0")
	p.OK("incr", "--cycle", "1ms").Has("buckets=4", "updated=0")
	p.OK("status").Has("backlog=4", "backlogBatches=4")
	p.With("ETLCTL_SOURCE=postgres://nobody@127.0.0.1:1/down").OK("apply").Has("applied=4", "backlog=0")
	p.Same(rowsOfT)
}

func TestBucketsFollowAGrowingTable(t *testing.T) {
	p := one(t, "pg", "pg")
	plain(t, p.Source, 10)
	p.OK("sync")
	clitest.Fill(t, p.Source, "t", "#, 'v'", 11, 22_000)
	p.OK(warm()...).Has("buckets=1", "inserted=21990")
	p.OK(warm()...).Has("buckets=5", "rowsRead=22000", "applied=0")
	p.Same(rowsOfT)
}

func TestHashBucketsByProbesDDL(t *testing.T) {
	t.Parallel()
	clitest.Pairs(t, func(t *testing.T, p *pair) {
		plain(t, p.Source, 12_000)
		for sql := range strings.SplitSeq(p.OK("probe").Objects()[0]["bucketDdl"], ";") {
			if strings.TrimSpace(sql) != "" {
				p.Source.Exec(t, sql)
			}
		}
		p.OK("sync", "--bucket-column", "etl_bucket")
		p.OK(warm()...).Has("buckets=3", "rowsRead=12000", "applied=0")
		p.Source.Exec(t, "DELETE FROM t WHERE id < 4", "UPDATE t SET v = 'x' WHERE id > 11995")
		p.OK(warm()...).Has("deleted=3", "updated=5")
		p.Same(rowsOfT)
	}, "pg>sqlite", "mysql>sqlite", "mariadb>sqlite")
}

func TestOneBadBucketDoesNotStopTheRest(t *testing.T) {
	p := one(t, "pg", "sqlite")
	p.Source.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, v text, divisor integer)")
	clitest.Fill(t, p.Source, "t", "#, 'v', 1", 1, 14_000)
	p.CLI = p.With("ETLCTL_WHERE=1 / divisor = 1")
	p.OK("sync")
	p.Source.Exec(t, "UPDATE t SET divisor = 0 WHERE id = 1", "DELETE FROM t WHERE id = 2", "UPDATE t SET v = 'x' WHERE id = 14000")
	p.Run(warm("--json")...).Exits(2, "division by zero").Has("buckets=2", "updated=1")
	p.TargetHas(rowsOfT+" WHERE id IN (1, 2, 14000)", "1|v", "2|v", "14000|x")

	// The same among buckets that are read together.
	p.Source.Exec(t, "UPDATE t SET divisor = 1")
	p.OK(warm("--workers", "1")...)
	p.Source.Exec(t, "UPDATE t SET divisor = 0 WHERE id = 7000", "UPDATE t SET v = 'y' WHERE id = 14000")
	p.Run(warm("--json", "--workers", "1")...).Exits(2, "division by zero").Has("buckets=2", "updated=1")
}

func TestKeylessTableIsReloadedWhenItDiffers(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		p.Source.Exec(t, "CREATE TABLE t (id integer, v text)", "INSERT INTO t VALUES (1, 'a'), (1, 'a'), (2, 'b'), (NULL, NULL)")
		p.OK("sync").Has("mode=full", "epoch=1")
		p.OK("sync").Has("epoch=1", "applied=0")
		p.Target.Exec(t, "CREATE VIEW seen AS SELECT * FROM t")
		p.Source.Exec(t, "DELETE FROM t WHERE id = 1", "INSERT INTO t VALUES (2, 'b'), (2, 'b')")
		p.OK("incr", "--apply").Has("epoch=2")
		p.TargetHas("SELECT id, v FROM seen", "2|b", "2|b", "2|b", testdb.Null+"|"+testdb.Null)
		p.Target.Exec(t, "UPDATE t SET v = 'tampered'")
		p.OK("sync", "--verify-every", "0").Has("epoch=3")
		p.Same(rowsOfT)
	})
}

func TestDeclaredKey(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		p.Source.Exec(t, "CREATE TABLE t (id integer, v varchar(9))", "INSERT INTO t VALUES (2, 'a'), (1, 'a'), (3, NULL)")
		p.Run("sync", "--key", "v").Exits(2, "NULL")
		p.Source.Exec(t, "UPDATE t SET v = 'c' WHERE id = 3")
		p.Run("sync", "--key", "v").Exits(2, `more than one source row has the key "a"`)
		if got := tables(t, p.Target); len(got) > 0 {
			t.Fatalf("a wrong key left %v in the target", got)
		}
		p.OK("sync", "--key", "id").Has("mode=wheel", "inserted=3")
		p.Source.Exec(t, "DELETE FROM t WHERE id = 1", "UPDATE t SET v = 'x' WHERE id = 2")
		p.OK("sync").Has("deleted=1", "updated=1")
		p.Same(rowsOfT)
		p.Source.Exec(t, "INSERT INTO t VALUES (3, 'twin')")
		p.Run("sync").Exits(2, "more than one source row has the key 3")
	})
}

func TestStatusShowsEachBucketsAge(t *testing.T) {
	p := one(t, "sqlite", "sqlite")
	plain(t, p.Source, 10_500)
	p.OK("sync")
	p.OK("wheel-scan", "--buckets", "1")
	var ages []float64
	status := p.OK("status").Objects()[0]
	oldest, _ := strconv.ParseFloat(status["wheelAgeSeconds"], 64)
	if err := json.Unmarshal([]byte(status["bucketAgeSeconds"]), &ages); err != nil || len(ages) != 3 || ages[0] >= ages[1] || ages[2] != oldest {
		t.Fatalf("ages %v, oldest %v: %v", ages, oldest, err)
	}
}
