package difftest

import (
	"os"
	"strings"
	"testing"

	"etlctl/internal/clitest"
)

func TestCountsAndRows(t *testing.T) {
	clitest.Ring(t, func(t *testing.T, p *pair) {
		copied(p, 3000)
		p.OK("diff").Has("status=equal", "missing=0", "extra=0", "changed=0", "sourceRows=3000")
		spoil(p)
		different(p.CLI).Has(spoiled...).Has(`columns=[{"name":"n","rows":3,"hint":"the target has NULL"}]`)
		p.Run("diff").Exits(1, "|█·······", "SAMPLE")
		rows := p.Run("diff", "--rows").Exits(1, `"key":{"id":11},"columns":{"n":{"source":11,"target":null}}`, `"row":{"id":3,"name":"row 3","n":3}`)
		if got := listed(rows); got != spoiledRows {
			t.Fatalf("got %s", got)
		}
		if _, err := os.Stat(p.Path(".etlctl")); err == nil {
			t.Fatal("diff made state")
		}
	})
}

func TestEditsThatCancelInLinearChecksums(t *testing.T) {
	p := parallelPair(t, "mariadb", "mysql")
	onBoth(p, "CREATE TABLE t (id int PRIMARY KEY, s char(3), a text, b text)",
		"INSERT INTO t VALUES (1,'aaa','',''), (2,'aaa','',''), (3,'ppp','',''), (4,'qqq','',''), (5,'','ab','c'), (6,'','x',NULL), (7,'','','')")
	p.Target.Exec(t, "UPDATE t SET s = 'bbb' WHERE id < 3", "UPDATE t SET s = IF(id = 3, 'qqq', 'ppp') WHERE id IN (3, 4)",
		"UPDATE t SET a = 'a', b = 'bc' WHERE id = 5", "UPDATE t SET a = NULL, b = 'x' WHERE id = 6", "UPDATE t SET a = NULL WHERE id = 7")
	different(p.CLI).Has("changed=7")
}

func TestFloatsCompareByTheirBits(t *testing.T) {
	clitest.Pairs(t, func(t *testing.T, p *pair) {
		onBoth(p, "CREATE TABLE t (id int PRIMARY KEY, f double precision)", "INSERT INTO t VALUES (1, 0.1234565), (2, 1e-300), (3, 0), (4, 0), (5, 0.1)")
		p.Source.Exec(t, "UPDATE t SET f = '-0' WHERE id = 4")
		p.OK("diff")
		p.Target.Exec(t, "UPDATE t SET f = 2e-300 WHERE id = 2", "UPDATE t SET f = NULL WHERE id = 3", "UPDATE t SET f = 0.10000000000000002 WHERE id = 5")
		different(p.CLI).Has("changed=3")
		different(p.CLI, "--tolerance", "f=1e-9").Has("changed=1", "tolerated=2")
	}, "pg>mysql", "pg>mariadb")
}

func TestKeysThatSortAndMatchDifferently(t *testing.T) {
	p := parallelPair(t, "pg", "mysql")
	onBoth(p, "CREATE TABLE t (k varchar(9) PRIMARY KEY, n int)", "INSERT INTO t VALUES ('a-c', 1), ('ab', 2), ('B', 3), ('é', 4), ('bob', 5)")
	p.OK("diff")
	p.Target.Exec(t, "UPDATE t SET k = 'Bob' WHERE k = 'bob'")
	different(p.CLI).Has("missing=1", "extra=1", "changed=0")
	p.OK("diff", "--repair")
	p.Same("SELECT * FROM t")
}

// The two spellings of a key are then looked up by different statements, and the server answers both.
func TestManyKeysThatDifferInCase(t *testing.T) {
	for _, index := range []string{"PRIMARY KEY", "KEY"} {
		p := clitest.NewPair(t, "mariadb", "mysql")
		onBoth(p, "CREATE TABLE t (k varchar(9) NOT NULL, n int, "+index+" (k))")
		clitest.Fill(t, p.Source, "t", "'k#', #", 1, 1500)
		clitest.Fill(t, p.Target, "t", "'K#', #", 1, 1500)
		different(p.CLI, "--key", "k").Has("missing=1500", "extra=1500", "changed=0")
	}
}

func TestManyDifferencesInALargeTable(t *testing.T) {
	for _, key := range []string{"i", "md5(i::text)::uuid"} {
		p := clitest.NewPair(t, "pg", "pg18")
		onBoth(p, "CREATE TABLE t AS SELECT "+key+" AS id, i, 0 AS n FROM generate_series(1, 120000) i", "ALTER TABLE t ADD PRIMARY KEY (id)", "ANALYZE t")
		p.Target.Exec(t, "UPDATE t SET n = 1 WHERE i % 10 = 0", "DELETE FROM t WHERE i % 100 = 1")
		p.Source.Exec(t, "DELETE FROM t WHERE i % 1000 = 2")
		different(p.CLI).Has("changed=12000", "missing=1200", "extra=120", "inFlight=0")
	}
}

func TestWhatOnlyOneSideHas(t *testing.T) {
	clitest.Ring(t, func(t *testing.T, p *pair) {
		onBoth(p, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
		p.Source.Exec(t, "ALTER TABLE t ADD ours int", "CREATE TABLE left_out (id int)", "INSERT INTO left_out VALUES (1), (2)")
		p.Target.Exec(t, "ALTER TABLE t ADD theirs int", "CREATE TABLE stray (id int)")
		if n := len(different(p.CLI).Objects()); n != 3 {
			t.Fatalf("%d tables", n)
		}
		different(p.CLI, "--table", "t").Has(`missingColumns=["ours"]`, `extraColumns=["theirs"]`, "changed=0")
		different(p.CLI, "--table", "left*").Has("onlyIn=source", "missing=2")
		different(p.CLI, "--table", "s*").Has("onlyIn=target")
		different(p.CLI, "--table", "stray").Has("onlyIn=target")
		p.Run("diff", "--rows").Exits(1, `"missing-table"`, `"extra-table"`, `"column":"ours"`, `"column":"theirs"`)
		p.OK("diff", "--exclude-table", "left_out,stray", "--exclude-column", "ours,theirs").Has("status=equal")
		p.OK("diff", "--table", "t", "--column", "ours=theirs")
		p.Run("diff", "--table", "nowhere").Exits(2, "no such table")
		p.Run("diff", "--table", "t", "--exclude-column", "nothing").Exits(2, "nothing")
	})
}

func TestNamesThatDifferInCase(t *testing.T) {
	p := parallelPair(t, "mariadb", "pg")
	p.Source.Exec(t, "CREATE TABLE Orders (ID int PRIMARY KEY, Total decimal(9,2))", "INSERT INTO Orders VALUES (1, 2.50)")
	p.Target.Exec(t, "CREATE TABLE orders (id bigint PRIMARY KEY, total numeric)", "INSERT INTO orders VALUES (1, 2.5)")
	p.OK("diff").Has("status=equal", "targetTable=public.orders")
	p.Target.Exec(t, `CREATE TABLE "ORDERS" (LIKE orders)`)
	different(p.CLI, "--table", "Orders").Has("onlyIn=source")
}

func TestTwoTablesOfOneDatabase(t *testing.T) {
	clitest.Ring(t, func(t *testing.T, p *pair) {
		copied(p, 20)
		p.Target.Exec(t, "CREATE TABLE u (id bigint PRIMARY KEY, name varchar(40), n int)", "INSERT INTO u SELECT * FROM t WHERE id > 2")
		one := p.With("ETLCTL_SOURCE="+p.Target.URL, "ETLCTL_TABLE=t")
		one.Run("diff").Exits(2, "same table")
		different(one, "--target-table", "u").Has("missing=2")
		one.OK("diff", "--target-table", "u", "--repair")
		p.TargetHas("SELECT count(*) FROM u", "20")
	})
}

func TestWhereFiltersBothSides(t *testing.T) {
	p := parallelPair(t, "pg", "mariadb")
	copied(p, 50)
	spoil(p)
	p.OK("diff", "--where", "id > 12").Has("sourceRows=38", "targetRows=38")
	different(p.CLI, "--where", "id > 12", "--target-where", "").Has("extra=11")
	p.Run("diff", "--where", "id::text > '5'").Exits(2, "--target-where")
	// A row that has only left the condition at the source is no row to delete.
	p.Source.Exec(t, "UPDATE t SET n = 0 WHERE id = 40", "DELETE FROM t WHERE id = 41")
	p.OK("diff", "--where", "n > 20", "--repair")
	p.Same("SELECT * FROM t WHERE id > 20")
}

func TestDuplicateNullAndNoKeys(t *testing.T) {
	clitest.Ring(t, func(t *testing.T, p *pair) {
		onBoth(p, "CREATE TABLE t (id int, s varchar(9))", "INSERT INTO t VALUES (1,'a'), (1,'a'), (1,'b'), (2,'c'), (NULL,'d'), (NULL,'e')")
		p.OK("diff", "--key", "id").Has(`duplicateKeys={"source":1,"target":1}`, `nullKeys={"source":2,"target":2}`, `duplicateSamples=[{"id":1}]`)
		p.Target.Exec(t, "INSERT INTO t VALUES (1,'a'), (1,'a'), (2,'x')", "UPDATE t SET s = 'f' WHERE s = 'e'")
		different(p.CLI).Has("missing=1", "extra=4", "changed=0")
		different(p.CLI, "--key", "id").Has("missing=1", "extra=4", "changed=0", `duplicateKeys={"source":1,"target":2}`)
		different(apart(p), serving(p, "")).Has("missing=1", "extra=4", "changed=0")
		different(apart(p), serving(p, "--key id")).Has("missing=1", "extra=4", "changed=0", `duplicateKeys={"source":1,"target":2}`)
		p.OK("diff", "--repair")
		p.Same("SELECT * FROM t")
	})
}

func TestHintsAndTolerances(t *testing.T) {
	p := parallelPair(t, "pg", "pg18")
	onBoth(p, "CREATE TABLE t (id int PRIMARY KEY, spaces text, cased text, composed text, blank text, money numeric, fine timestamp, shifted timestamp)",
		`INSERT INTO t SELECT g, 'a', 'Ab', 'é', '', g + 0.126, '2026-01-01 10:00:00.6', '2026-01-01 10:00' FROM generate_series(1, 30) g`)
	p.Target.Exec(t, `UPDATE t SET spaces = 'a  ', cased = 'AB', composed = U&'e\0301', blank = NULL, money = round(money, 2),
		fine = fine::timestamp(0), shifted = shifted + interval '2 hours'`)
	p.Run("diff").Exits(1, "spaces=trim", "cased=case", "composed=nfc", "blank=empty-as-null", "rounding to fewer digits", "fine=1s", "the target is 2h0m0s ahead")
	lenient := []string{"--exclude-column", "shifted", "--tolerance", "spaces=trim,cased=case+trim,composed=nfc,blank=empty-as-null,money=0.005,fine=1s"}
	p.OK(append([]string{"diff"}, lenient...)...).Has("tolerated=30", "changed=0")
	p.Target.Exec(t, "UPDATE t SET money = money + 0.002 WHERE id = 1", "UPDATE t SET fine = fine + interval '0.6 s' WHERE id = 2", "UPDATE t SET blank = 'x' WHERE id = 3")
	different(p.CLI, lenient...).Has("changed=3", "tolerated=27")
	for setting, cause := range map[string]string{"nowhere=trim": "nowhere", "id=1": "key column", "money=trim": "does not suit", "money=about": "is not COLUMN="} {
		p.Run("diff", "--tolerance", setting).Exits(2, cause)
	}
}

func TestTimeZone(t *testing.T) {
	p := parallelPair(t, "pg", "mariadb")
	// The last two are the same wall-clock time in Berlin.
	p.Source.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, at timestamptz)",
		"INSERT INTO t VALUES (1, '2026-01-01 10:00Z'), (2, '2026-07-01 10:00Z'), (3, '2026-10-25 00:30Z'), (4, '2026-10-25 01:30Z')")
	p.Target.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, at datetime)",
		"INSERT INTO t VALUES (1, '2026-01-01 11:00'), (2, '2026-07-01 12:00'), (3, '2026-10-25 02:30'), (4, '2026-10-25 02:30')")
	p.Run("diff").Exits(1, "--time-zone")
	berlin := p.With("ETLCTL_TIME_ZONE=Europe/Berlin")
	berlin.OK("diff")
	p.Target.Exec(t, "DELETE FROM t WHERE id = 2")
	berlin.OK("diff", "--repair")
	p.TargetHas("SELECT at FROM t WHERE id = 2", "2026-07-01 12:00:00")
	berlin.OK("sync", "--adopt")
	berlin.OK("diff")
	berlin.OK("diff", "--state", "elsewhere")
}

func TestSQLiteTargetThatAnotherToolWrote(t *testing.T) {
	p := parallelPair(t, "pg", "sqlite")
	p.Source.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, at timestamp, ok bool, price numeric(9,2))", "INSERT INTO t VALUES (1, '2026-01-01 10:00', true, 1.50)")
	p.Target.Exec(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, at DATETIME, ok BOOLEAN, price DECIMAL(9,2))", "INSERT INTO t VALUES (1, '2026-01-01T10:00:00.000', 'true', 1.5)")
	p.OK("diff")
}

func TestABrokenReadIsNeverEqual(t *testing.T) {
	p := parallelPair(t, "pg", "mariadb")
	copied(p, 20000)
	proxy := p.Target.Server.Proxy(t)
	through := p.With("ETLCTL_TARGET=" + proxy.Via(p.Target.URL))
	proxy.CutAfter(200_000)
	if r := through.Run("diff", "--json", "--retries", "0").Exits(2); strings.Contains(r.Stdout, "equal") {
		t.Fatal(r)
	}
	proxy.CutAfter(200_000)
	through.OK("diff").Has("targetRows=20000")
}
