package difftest

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"etlctl/internal/clitest"
)

// apart returns the command line of a host that has only the target.
func apart(p *pair) *clitest.CLI { return p.With("ETLCTL_SOURCE=", "ETLCTL_STATE=far") }

func serving(p *pair, flags string) string {
	return "--source-command=" + clitest.Binary() + " digest --serve --source '" + p.Source.ReaderURL(p.T) + "' " + flags
}

func TestDigestFile(t *testing.T) {
	clitest.Ring(t, func(t *testing.T, p *pair) {
		copied(p, 2000)
		p.OK("digest", "--table", "t", "--output", "d", "--capacity", "20").Has("rows=2000")
		far := apart(p)
		far.OK("diff", "--digest", "d", "--table", "t").Has("status=equal", "sourceRows=2000")
		spoil(p)
		different(far, "--digest", "d").Has(spoiled...)
		far.Stdin = []byte(p.Run("digest", "--output", "-").Exits(0).Stdout)
		if got := listed(far.Run("diff", "--digest", "-", "--rows").Exits(1)); got != spoiledRows {
			t.Fatalf("got %s", got)
		}
		p.Target.Exec(t, "UPDATE t SET n = 0 WHERE id > 1000")
		far.Run("diff", "--digest", "d").Exits(1, "over capacity", "buckets differ")
		different(far, "--digest", "d").Has("overCapacity=true", "atLeast=true")
	})
}

func TestContractMismatchesAndDamage(t *testing.T) {
	p := parallelPair(t, "pg", "sqlite")
	copied(p, 20)
	p.OK("digest", "--output", "d")
	p.OK("digest", "--output", "some", "--where", "id > 5")
	far := apart(p)
	for flags, field := range map[string]string{"--digest d --table u": "dataset", "--digest d --key n": "key", "--digest some": "boundary",
		"--digest d --exclude-column n": "schema"} {
		far.Run(strings.Fields("diff "+flags)...).Exits(2, "contract mismatch in "+field)
	}
	far.OK("diff", "--digest", "some", "--where", "id > 5")
	p.Target.Exec(t, "ALTER TABLE t RENAME COLUMN n TO m")
	far.Run("diff", "--digest", "d").Exits(2, "contract mismatch in schema", "column n")
	far.OK("diff", "--digest", "d", "--column", "n=m")
	whole, err := os.ReadFile(p.Path("d"))
	if err != nil {
		t.Fatal(err)
	}
	far.Stdin = whole[:len(whole)/2]
	far.Run("diff", "--digest", "-").Exits(2, "damaged")
	for command, cause := range map[string]string{"true": "without an answer", "echo Welcome; cat": "does not start as", "cat": "damaged",
		clitest.Binary() + " digest --serve --source sqlite:absent.db": "on the source's host"} {
		far.Run("diff", "--source-command", command).Exits(2, cause)
	}
	far.Run("diff", "--source-command", "cat >/dev/null", "--timeout", "200ms").Exits(2, "--timeout")
}

func TestDigestFromTheState(t *testing.T) {
	p := parallelPair(t, "mysql", "pg")
	p.Source.Exec(t, "CREATE TABLE t (id bigint PRIMARY KEY, name varchar(40), n int)")
	clitest.Fill(t, p.Source, "t", "#, 'row #', #", 1, 50)
	p.OK("sync")
	root := p.OK("digest", "--output", "live").Objects()[0]["root"]
	p.With("ETLCTL_SOURCE=").OK("digest", "--output", "d").Has("epoch=1", "sequence=1", "root="+root)
	spoil(p)
	different(apart(p), "--digest", "d", "--settle", "0").Has(spoiled...)
	p.OK("sync", "--verify-every", "0")
	apart(p).Run("diff", "--digest", "d").Exits(0, "the digest is as of epoch 1, sequence 1")
}

func TestSourceCommand(t *testing.T) {
	clitest.Ring(t, func(t *testing.T, p *pair) {
		copied(p, 5000)
		onBoth(p, "CREATE TABLE w (a varchar(50), b int, n int, PRIMARY KEY (a, b))", "INSERT INTO w VALUES ('x', 1, 1), ('x', 2, 2), ('y', 1, 3)")
		far, command := apart(p), serving(p, "")
		far.OK("diff", command)
		spoil(p)
		p.Target.Exec(t, "DELETE FROM w WHERE b = 2", "UPDATE w SET n = 0 WHERE a = 'y'", "CREATE TABLE stray (id int)")
		different(far, command, "--table", "stray").Has("onlyIn=target")
		different(far, serving(p, "--table t")).Has(spoiled...)
		far.Run("diff", command, "--rows", "--table", "w").Exits(1, `"key":{"a":"x","b":2},"row":{"a":"x","b":2,"n":2}`, `{"n":{"source":3,"target":0}}`)
		far.OK("diff", command, "--repair", "--exclude-table", "stray")
		p.Same("SELECT * FROM t")
		p.Same("SELECT * FROM w")
		// The pipes are measured by another program.
		p.Target.Exec(t, "UPDATE t SET n = 0 WHERE id % 25 = 0")
		tapped := "--source-command=tee up | " + strings.TrimPrefix(command, "--source-command=") + " | tee down"
		told, _ := strconv.Atoi(different(far, tapped, "--table", "t").Has("changed=200").Objects()[0]["wireBytes"])
		up, _ := os.ReadFile(p.Path("up"))
		down, _ := os.ReadFile(p.Path("down"))
		if bytes := len(up) + len(down); told == 0 || told > bytes || bytes > 2048+128*200 {
			t.Fatalf("%d bytes passed, and %d were reported", bytes, told)
		}
	})
}

func TestTheServingSideKeepsItsMasks(t *testing.T) {
	p := parallelPair(t, "pg", "sqlite")
	copied(p, 5)
	r := apart(p).Run("diff", serving(p, "--mask name=null"), "--rows").Exits(1, `{"name":{"source":null,"target":"row 1"}}`)
	if strings.Contains(r.Stdout, `"source":"row`) {
		t.Fatal(r)
	}
}

func TestAMaskThatOnlyThisSideHasStopsARepair(t *testing.T) {
	p := parallelPair(t, "pg", "sqlite")
	copied(p, 5)
	p.Target.Exec(t, "UPDATE t SET name = NULL")
	apart(p).Run("diff", serving(p, ""), "--mask", "name=null", "--repair").Exits(2, "contract mismatch in masked")
	p.TargetHas("SELECT count(name) FROM t", "0")
	apart(p).OK("diff", serving(p, "--mask name=null"), "--mask", "name=null")
}

func TestFiles(t *testing.T) {
	t.Parallel()
	c := clitest.New(t).With("ETLCTL_KEY=id")
	c.Write("a.csv", "id,n\n1,1\n2,2\n3,3\n")
	c.Write("b.csv", "id,n\n4,4\n2,0\n1,1\n")
	want := []string{"missing=1", "extra=1", "changed=1"}
	different(c, "--source", "file:a.csv", "--target", "file:b.csv").Has(want...)
	c.Run("diff", "--source", "file:a.csv", "--target", "file:b.csv", "--repair").Exits(2, "only a database")
	c.OK("digest", "--source", "file:a.csv", "--output", "d")
	different(c, "--digest", "d", "--target", "file:b.csv").Has(want...)
	c.OK("diff", "--source", "file:a.csv", "--target", "sqlite:new.db", "--repair").Has("targetRows=3")
	c.Write("a.csv", "id,n\n1,1\n2,2\n3,3\n3,4\n")
	different(c, "--source", "file:a.csv", "--target", "sqlite:new.db").Has("missing=1", `duplicateKeys={"source":1,"target":0}`)
}
