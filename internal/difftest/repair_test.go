package difftest

import (
	"strings"
	"testing"

	"etlctl/internal/clitest"
)

func TestRepairAndItsDryRun(t *testing.T) {
	clitest.Ring(t, func(t *testing.T, p *pair) {
		copied(p, 200)
		if _, err := p.Source.SQL.Exec("UPDATE t SET name = "+map[bool]string{true: "$1", false: "?"}[p.Source.Server.Name == "pg"]+" WHERE id = 3", "it's \\ a\r\n🙂'); --"); err != nil {
			t.Fatal(err)
		}
		spoil(p)
		sql := p.Run("diff", "--repair", "--dry-run").Exits(1, "DELETE FROM", "UPDATE", "INSERT INTO").Stdout
		different(p.CLI).Has(spoiled...)
		runScript(p, sql)
		p.Same("SELECT * FROM t")
		spoil(p)
		p.OK("diff", "--repair").Has("status=equal", `repaired={"missing":2,"extra":1,"changed":3}`)
		p.Same("SELECT * FROM t")
	})
}

func TestRepairAddsTablesAndColumnsAndDropsNone(t *testing.T) {
	clitest.Ring(t, func(t *testing.T, p *pair) {
		copied(p, 20)
		p.Source.Exec(t, "ALTER TABLE t ADD f double precision", "UPDATE t SET f = id / 4.0", "CREATE TABLE u (id int PRIMARY KEY, s varchar(9))", "INSERT INTO u VALUES (1, 'a')")
		for _, dry := range []bool{true, false} {
			spoil(p)
			if dry {
				runScript(p, p.Run("diff", "--repair", "--dry-run").Exits(1, "CREATE TABLE", "ADD COLUMN").Stdout)
			} else {
				p.OK("diff", "--repair")
			}
			p.Same("SELECT * FROM t")
			p.Same("SELECT * FROM u")
			p.Target.Exec(t, "DROP TABLE u", "ALTER TABLE t DROP COLUMN f")
		}
		p.Target.Exec(t, "CREATE TABLE mine (id int)", "ALTER TABLE t ADD note int")
		p.Run("diff", "--repair").Exits(1, "never drops")
		p.TargetHas("SELECT count(note) FROM t, mine", "0")
	})
}

func TestRepairIsGuarded(t *testing.T) {
	p := parallelPair(t, "pg", "mariadb")
	copied(p, 400)
	p.Source.Exec(t, "DELETE FROM t WHERE id > 50")
	p.Run("diff", "--repair").Exits(3, "--allow-mass-delete")
	p.TargetHas("SELECT count(*) FROM t", "400")
	p.OK("diff", "--repair", "--allow-mass-delete")
	p.Same("SELECT * FROM t")
}

func TestRepairOfRelatedTablesAndUniqueValues(t *testing.T) {
	clitest.Pairs(t, func(t *testing.T, p *pair) {
		onBoth(p, "CREATE TABLE parent (id int PRIMARY KEY, code varchar(5) UNIQUE)",
			"CREATE TABLE child (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE)")
		p.Source.Exec(t, "INSERT INTO parent VALUES (1, 'a'), (2, 'b'), (3, 'c')", "INSERT INTO child VALUES (1, 3)")
		p.Target.Exec(t, "INSERT INTO parent VALUES (1, 'b'), (2, 'a'), (4, 'd')", "INSERT INTO child VALUES (2, 4)")
		p.Run("diff", "--repair", "--table", "parent").Exits(3, "refer")
		p.TargetHas("SELECT id FROM child", "2")
		p.OK("diff", "--repair")
		p.Same("SELECT * FROM parent")
		p.Same("SELECT * FROM child")
	}, "pg>mariadb", "mysql>pg")
}

func TestRepairLosesNothingThatItCannotWriteBack(t *testing.T) {
	p := parallelPair(t, "pg", "pg18")
	p.Source.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, s text)", "INSERT INTO t VALUES (1, 'too long'), (2, 'b')")
	p.Target.Exec(t, "CREATE TABLE t (id int, s varchar(3), note text)", "INSERT INTO t VALUES (1, 'a', 'mine')")
	p.Run("diff", "--repair", "--exclude-column", "note").Exits(3, "note is not compared")
	p.Target.Exec(t, "ALTER TABLE t DROP note")
	p.Run("diff", "--repair", "--where", "s <> ''").Exits(3, "only some of its rows")
	p.Run("diff", "--repair").Exits(3, "too long for")
	p.TargetHas("SELECT * FROM t", "1|a")
	p.Target.Exec(t, "ALTER TABLE t ALTER s TYPE text")
	p.OK("diff", "--repair")
	p.Same("SELECT * FROM t")
}

func TestANewColumnOfAMaskedTableIsNotPrinted(t *testing.T) {
	p := parallelPair(t, "pg", "sqlite")
	p.Source.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, name text)", "INSERT INTO t VALUES (1, 'a')")
	p.OK("sync", "--mask", "name=null")
	p.Source.Exec(t, "ALTER TABLE t ADD phone text DEFAULT 'private'")
	if r := p.Run("diff", "--repair", "--dry-run").Exits(3, "the column phone"); strings.Contains(r.String(), "private") {
		t.Fatal(r)
	}
	p.Run("sync").Exits(3, "lacks the --mask")
}

func TestSyncedTables(t *testing.T) {
	clitest.Ring(t, func(t *testing.T, p *pair) {
		p.Source.Exec(t, "CREATE TABLE s (id bigint PRIMARY KEY, name varchar(40), num int, secret varchar(9))", "CREATE TABLE k (n int)", "INSERT INTO k VALUES (1), (1)")
		clitest.Fill(t, p.Source, "s", "#, 'row #', #, 'hidden'", 1, 100)
		p.OK("sync", "--table", "s", "--target-table", "t", "--where", "id < 90", "--exclude-column", "secret", "--column", "num=n", "--mask", "name=constant:x")
		p.OK("sync", "--table", "k")
		p.OK("diff")
		all := p.With("ETLCTL_SETTLE=0")
		c := all.With("ETLCTL_TABLE=s")
		spoil(p)
		different(c).Has(spoiled...)
		different(c.With("ETLCTL_SOURCE="), "--against", "state").Has(spoiled...)
		c.Run("diff", "--repair", "--state", "other", "--target-table", "t").Exits(3, "another state")
		if sql := c.Run("diff", "--repair", "--dry-run").Exits(1).Stdout; strings.Contains(sql, "row 3") {
			t.Fatalf("a masked value is in %s", sql)
		}
		p.Source.Exec(t, "UPDATE s SET num = -1 WHERE id = 50")
		p.Target.Exec(t, "INSERT INTO k VALUES (1)")
		different(all, "--against", "state", "--table", "k").Has("extra=1", "atLeast=true")
		all.OK("diff", "--repair")
		p.TargetHas("SELECT count(n), min(n), min(name), max(name) FROM t", "89|-1|x|x")
		p.Same("SELECT * FROM k")
		// The fingerprints moved with the repair, so a return to the old value is seen.
		all.OK("diff", "--against", "state")
		spoil(p)
		c.OK("diff", "--against", "state", "--repair")
		p.TargetHas("SELECT count(n) FROM t", "89")
	})
}

func TestQueuedRowsAreInFlightAgainstTheState(t *testing.T) {
	p := parallelPair(t, "pg", "sqlite")
	p.Source.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
	p.OK("sync", "--mark-deleted", "gone")
	p.Source.Exec(t, "DELETE FROM t WHERE id = 1", "UPDATE t SET n = 0 WHERE id = 2")
	p.OK("wheel-scan", "--all", "--mark-deleted", "gone")
	p.OK("diff", "--against", "state").Has("inFlight=2")
	p.OK("apply")
	p.OK("diff").Has("inFlight=0", "targetRows=2")
}

func TestAwkwardValuesSurviveEveryWayOfRepair(t *testing.T) {
	clitest.Pairs(t, func(t *testing.T, p *pair) {
		p.Source.Exec(t, `CREATE TABLE t (id uuid, code char(4), j jsonb, b bytea, d numeric(30,10), f real, at timestamptz, day date, span interval,
			ok bool, list int[], s text, PRIMARY KEY (id, code))`,
			`INSERT INTO t VALUES (gen_random_uuid(), 'a', '{"b": 1.0, "a": 9007199254740993}', '\x00ff27', 12345678901234567890.0123456789, 0.1,
			'2026-03-29 01:30:00.000001Z', '0007-03-02', '-100:30:00', true, '{1,NULL}', E'\\''\r\n;'), (gen_random_uuid(), '', NULL, '', 0, 0, NULL, NULL, NULL, NULL, NULL, '')`)
		runScript(p, p.Run("diff", "--repair", "--dry-run").Exits(1).Stdout)
		p.OK("diff").Has("targetRows=2")
		p.Target.Exec(t, "UPDATE t SET s = 'x', b = NULL")
		runScript(p, p.Run("diff", "--repair", "--dry-run").Exits(1, "UPDATE").Stdout)
		p.OK("digest", "--output", "d", "--capacity", "5")
		apart(p).OK("diff", "--digest", "d")
		p.Target.Exec(t, "DELETE FROM t WHERE s = ''", "UPDATE t SET d = NULL")
		apart(p).OK("diff", serving(p, ""), "--repair").Has(`repaired={"missing":1,"extra":0,"changed":1}`)
		p.TargetHas("SELECT d FROM t WHERE s <> ''", "12345678901234567890.0123456789")
	}, "pg>pg18", "pg>mariadb", "pg>mysql", "pg>sqlite")
}
