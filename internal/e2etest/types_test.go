package e2etest

import (
	"fmt"
	"testing"

	"etlctl/internal/clitest"
	"etlctl/internal/engine/conformance"
	"etlctl/internal/testdb"
)

// The conformance suite judges each value's arrival by literals. Here the same values go through every stage, batches
// on disk included, and a table that the wheel has filled must read as the one that a snapshot has.
func TestEveryTypeThroughEveryStage(t *testing.T) {
	t.Parallel()
	clitest.Pairs(t, func(t *testing.T, p *pair) {
		samples := conformance.Portable(conformance.Samples(p.Source.Server), p.Target.Server)
		conformance.Create(t, p.Source, "t", samples)
		n := conformance.Fill(t, p.Source, "t", samples, 1)
		p.OK("snapshot")
		p.OK("apply")
		conformance.Fill(t, p.Source, "t", samples, 1001)
		p.OK("wheel-scan").Has(fmt.Sprint("inserted=", n), "updated=0")
		p.OK("apply")
		loaded, upserted := p.Target.Rows(t, "SELECT * FROM t WHERE id < 1000 ORDER BY id"), p.Target.Rows(t, "SELECT * FROM t WHERE id > 1000 ORDER BY id")
		if len(loaded) != n || len(upserted) != n {
			t.Fatalf("%d and %d rows, want %d", len(loaded), len(upserted), n)
		}
		for r := range loaded {
			if a, b := fmt.Sprintf("%q", loaded[r][1:]), fmt.Sprintf("%q", upserted[r][1:]); a != b {
				t.Errorf("row %d: loaded as %s\nupserted as %s", r, a, b)
			}
		}
		p.OK("sync", "--verify-every", "0").Has("applied=0")
	}, "pg>pg18", "pg18>mysql", "pg>mariadb", "pg>sqlite", "mysql>mariadb", "mariadb>mysql", "mysql>pg", "mariadb>pg18", "mysql>sqlite",
		"sqlite>sqlite", "sqlite>pg", "sqlite>mysql")
}

func TestEveryKindOfKey(t *testing.T) {
	t.Parallel()
	clitest.Pairs(t, func(t *testing.T, p *pair) {
		keys := conformance.Keys(p.Source.Server)
		each := func(do func(table string)) {
			for i := range keys {
				do(fmt.Sprint("k", i))
			}
		}
		for i, key := range keys {
			key.Create(t, p.Source, fmt.Sprint("k", i))
		}
		p.OK("sync", "--batch-rows", "2")
		each(func(table string) { p.Source.Exec(t, "UPDATE "+table+" SET n = n + 100") })
		for _, o := range p.OK(warm()...).Objects() {
			if o["inserted"] != "0" || o["deleted"] != "0" {
				t.Errorf("a lookup missed its row: %v", o)
			}
		}
		each(func(table string) {
			p.Same("SELECT n FROM " + table)
			p.Source.Exec(t, "DELETE FROM "+table+" WHERE n % 2 = 1")
		})
		p.OK(warm()...)
		each(func(table string) { p.Same("SELECT n FROM " + table) })
	}, "pg>mysql", "pg18>pg", "mysql>pg", "mariadb>mariadb", "mariadb>sqlite", "sqlite>mariadb")
}

func TestUniqueIndexStandsInForAKey(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		p.Source.Exec(t, "CREATE TABLE t (id integer NOT NULL, v varchar(9), UNIQUE (v), UNIQUE (id))", "CREATE TABLE nullable (id integer, UNIQUE (id))")
		p.OK("probe", "--table", "t").Has(`key=["id"]`, "mode=wheel")
		p.OK("probe", "--table", "nullable").Has("key=[]", "mode=full")
		p.OK("sync")
		p.TargetHas("SELECT count(*) FROM nullable", "0")
	})
}

func TestInstantsDoNotShiftWithAnyZone(t *testing.T) {
	p := one(t, "mysql", "pg")
	p.Source.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, at timestamp NULL, wall datetime)")
	session := p.Source.Conn(t)
	session.Exec(t, "SET time_zone = '+08:00'", "INSERT INTO t VALUES (1, '2026-06-01 08:00', '2026-06-01 08:00'), (2, NULL, NULL)")
	p.With("TZ=America/Chicago").OK("sync")
	p.TargetHas("TABLE t", "1|2026-06-01 00:00:00+00|2026-06-01 08:00:00", "2|"+testdb.Null+"|"+testdb.Null)
}

func TestTextIsNotRespeltToFitATypedColumn(t *testing.T) {
	p := one(t, "mariadb", "pg")
	p.Source.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, v text)", "INSERT INTO t VALUES (1, '2024-01-01 10:00:00')")
	p.Target.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, v timestamp)")
	p.OK("sync")
	p.Source.Exec(t, "INSERT INTO t VALUES (2, '2024-01-01T10:00')")
	p.Run("sync").Exits(3, "key 2, column v")
}
