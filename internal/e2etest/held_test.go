package e2etest

import (
	"testing"

	"etlctl/internal/clitest"
	"etlctl/internal/testdb"
)

func TestRejectedRowIsHeldWhileTheRestGoesOn(t *testing.T) {
	everyTarget(t, func(t *testing.T, p *pair) {
		stamped(t, p.Source, 3)
		p.Target.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, v varchar(40) CHECK (v <> 'bad'), updated_at "+timeType(p.Target)+")")
		p.OK("sync")
		p.Source.Exec(t, "UPDATE t SET v = CASE id WHEN 2 THEN 'bad' ELSE 'good' END, updated_at = '2021-01-01'")
		for range 2 {
			p.Run(hot("--json")...).Exits(3, "1 row is held: key 2").Has("held=1")
			p.TargetHas(rowsOfT, "1|good", "2|v2", "3|good")
		}
		p.OK("status").Has("held=1", "status=needs-decision")
		// The fix does not move the cursor: held rows are read again by key.
		p.Source.Exec(t, "UPDATE t SET v = 'fixed', updated_at = '2019-01-01' WHERE id = 2")
		p.OK(hot()...).Has("held=0")
		p.Same(rowsOfT)
	})
}

func TestValuesThatPostgreSQLCannotHold(t *testing.T) {
	p := one(t, "mariadb", "pg")
	p.Source.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, d date NOT NULL, e date, s text, j json)",
		`SET STATEMENT sql_mode = '' FOR INSERT INTO t VALUES (1, '0000-00-00', '2024-05-00', 'ok', '1'), (2, '0007-03-02', '2024-05-01', concat('a', char(0), 'b'), '["\\u0000x"]')`)
	p.Run("sync").Exits(3, "cannot go live", "column d", "--on-zero-date d=null")
	if got := p.Target.Value(t, "SELECT to_regclass('t')"); got != testdb.Null {
		t.Fatal("an epoch with held rows went live")
	}
	p.Run("sync", "--on-zero-date", "d=null", "--on-zero-date", "e=text").Exits(3, "column s", "--on-nul s=strip")
	p.OK("sync", "--on-zero-date", "d=null,e=text", "--on-nul", "s=replace", "--on-nul", "j=strip").Has("altered=3")
	p.TargetHas("TABLE t", "1|"+testdb.Null+"|2024-05-00|ok|1", "2|0007-03-02|2024-05-01|a\uFFFDb|[\"x\"]")
}

func TestValuesThatMySQLCannotHold(t *testing.T) {
	p := one(t, "pg", "mysql")
	p.Source.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, f float8 NOT NULL, n numeric, s text)", "INSERT INTO t VALUES (1, 1, 4, 'abc')")
	p.OK("sync", "--column-type", "s=varchar(3)")
	const fine = "0.1234567890123456789012345678901234567891"
	p.Source.Exec(t, "INSERT INTO t VALUES (2, 'NaN', 0, ''), (3, 0, "+fine+", ''), (4, 0, 0, 'àbcd'), (5, 5, 5, 'ok')")
	p.Run("sync", "--column-type", "s=varchar(3)", "--json").Exits(3, "3 rows are held").Has("held=3")
	p.TargetHas("SELECT id FROM t", "1", "5")
	p.Write("etlctl.yaml", "tables:\n  t:\n    on-nan: {f: null}\n    truncate: {s: 3}\n    column-type: {n: longtext, s: varchar(3)}\n")
	p.OK("sync").Has("held=0")
	p.TargetHas("SELECT id, f, s FROM t WHERE id IN (2, 4)", "2|"+testdb.Null+"|", "4|0|àbc")
	p.TargetHas("SELECT n FROM t WHERE id = 3", fine)
	p.OK("sync", "--verify-every", "0").Has("applied=0")
}

func TestTooManyHeldRowsPauseTheTable(t *testing.T) {
	p := one(t, "sqlite", "pg")
	plain(t, p.Source, 1200)
	p.Target.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, v varchar(5))")
	p.OK("sync")
	p.Source.Exec(t, "UPDATE t SET v = 'too long'")
	for range 2 {
		p.Run("sync").Exits(3, "paused", "more than 1000 rows", "--accept-change")
	}
	p.Source.Exec(t, "UPDATE t SET v = 'fits'")
	p.OK("sync", "--accept-change").Has("updated=1200")
	p.Same(rowsOfT)
}

func TestKeysThatDifferOnlyInCaseStayApart(t *testing.T) {
	everyTarget(t, func(t *testing.T, p *pair) {
		p.Source.Exec(t, "CREATE TABLE t (id text PRIMARY KEY, v text)", "INSERT INTO t VALUES ('a', '1'), ('A', '2'), ('a ', '3'), ('á', '4')")
		p.OK("sync")
		p.Source.Exec(t, "DELETE FROM t WHERE id = 'A'", "UPDATE t SET v = 'x' WHERE id = 'a '")
		p.OK(warm()...).Has("deleted=1", "updated=1")
		p.Same(rowsOfT)
	})
}

func TestKeyThatTheTargetWouldMergeIsHeld(t *testing.T) {
	p := one(t, "pg", "mariadb")
	p.Source.Exec(t, "CREATE TABLE t (id text PRIMARY KEY, v text)", "INSERT INTO t VALUES ('a', 'small'), ('b', 'b')")
	p.Target.Exec(t, "CREATE TABLE t (id varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, v text) CHARSET utf8mb4")
	p.OK("sync")
	p.Source.Exec(t, "INSERT INTO t VALUES ('A', 'capital')", "UPDATE t SET id = 'B' WHERE id = 'b'")
	p.Run(warm()...).Exits(3, `key "A"`)
	p.TargetHas(rowsOfT, "a|small", "B|b")
	// Its delete must not take the other row.
	p.Source.Exec(t, "DELETE FROM t WHERE id = 'A'")
	p.OK(warm()...)
	p.Same(rowsOfT)
}

func TestRowsSwapAUniqueValue(t *testing.T) {
	everyTarget(t, func(t *testing.T, p *pair) {
		plain(t, p.Source, 10_500)
		p.Target.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, v varchar(40) NOT NULL UNIQUE)",
			"CREATE TABLE child (id integer, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)")
		p.OK("sync")
		p.Target.Exec(t, "INSERT INTO child VALUES (1), (10500)")
		// One pair is within a bucket, and the other spans two.
		p.Source.Exec(t, "UPDATE t SET v = 'v' || CASE id WHEN 2 THEN 3 WHEN 3 THEN 2 WHEN 1 THEN 10500 ELSE 1 END WHERE id IN (1, 2, 3, 10500)")
		p.OK(warm()...).Has("held=0")
		p.Same(rowsOfT)
		p.TargetHas("SELECT id FROM child", "1", "10500")

		clitest.Fill(t, p.Source, "t", "#, 'v5'", 20_000, 20_000)
		p.Run(warm()...).Exits(3, "key 20000")
		p.TargetHas(rowsOfT+" WHERE v = 'v5'", "5|v5")
	})
}
