package e2etest

import (
	"net/url"
	"os"
	"strings"
	"testing"

	"etlctl/internal/clitest"
	"etlctl/internal/testdb"
)

func TestMistakeGivesOneLineNoSecretAndNoChange(t *testing.T) {
	t.Parallel()
	clitest.Pairs(t, func(t *testing.T, p *pair) {
		const secret = "s3cret-word"
		plain(t, p.Source, 2)
		p.Source.Exec(t, "CREATE TABLE other (id integer PRIMARY KEY)")
		altered := func(raw string, change func(*url.URL)) string {
			u, err := url.Parse(raw)
			if err != nil {
				t.Fatal(err)
			}
			change(u)
			return u.String()
		}
		wrongPassword := func(u *url.URL) { u.User = url.UserPassword(u.User.Username(), secret) }
		scheme := string(family(p.Source))
		for want, args := range map[string][]string{
			"no known kind":    {"--source", "oracle://u:" + secret + "@127.0.0.1/db"},
			"--source":         {"--source", scheme + "://u:" + secret + "@127.0.0.1:port/db"},
			"refused":          {"--source", scheme + "://u:" + secret + "@127.0.0.1:1/db"},
			"source: ":         {"--source", altered(p.Source.URL, wrongPassword)},
			"target: ":         {"--target", altered(p.Target.URL, wrongPassword)},
			"nowhere":          {"--source", altered(p.Source.URL, func(u *url.URL) { u.Path = "/nowhere" })},
			"no such table":    {"--table", "absent"},
			"no column nope":   {"--table", "t", "--key", "nope"},
			"--cursor":         {"--table", "t", "--mode", "version"},
			"--cycle":          {"--cycle", "soon"},
			"--mode":           {"--mode", "fast"},
			"unknown flag":     {"--tabel", "t"},
			"no arguments":     {p.Source.URL},
			"emial":            {"--mask", "emial=null"},
			"would both go to": {"--target-table", "same"},
			"same table":       {"--table", "t", "--target", p.Source.URL},
			"GRANT":            {"--target", p.Target.ReaderURL(t)},
			"account":          {"--source", p.Source.Account(t, "SELECT ON other").URL, "--table", "t"},
			"wrong":            {"--table", "t", "--where", "wrong > 1"},
		} {
			r := p.Run(append([]string{"sync", "--state", t.TempDir()}, args...)...).Exits(2)
			text := r.Stdout + r.Stderr
			if want == "account" && strings.Contains(text, "GRANT SELECT") {
				want = "GRANT"
			}
			if strings.Count(text, "\n") != 1 || !strings.Contains(text, want) {
				t.Errorf("want one line with %q from %s", want, r)
			}
			if strings.Contains(text, secret) || strings.Contains(text, p.Source.Server.Password) || strings.Contains(text, p.Target.Server.Password) {
				t.Errorf("a secret in %s", r)
			}
			if got := tables(t, p.Target); len(got) > 0 {
				t.Fatalf("the target has %v after %s", got, r)
			}
		}
	}, "pg>mysql", "mariadb>pg18")
}

func TestProbeCreatesNothing(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		stamped(t, p.Source, 2)
		report := p.OK("probe").Has("mode=watermark", `key=["id"]`, "cursor=updated_at", "rows=2").Objects()[0]
		if n := strings.Count(report["capabilities"], `"verdict"`); n != 8 || strings.Contains(report["capabilities"], "does not tell") {
			t.Errorf("%d capabilities in %s", n, report["capabilities"])
		}
		if !strings.Contains(report["fallbacks"], `"mode":"cdc"`) || !strings.Contains(report["fallbacks"], "hard deletes appear within 1h") {
			t.Errorf("fallbacks %s", report["fallbacks"])
		}
		if files, _ := os.ReadDir(p.Dir); len(files) > 0 || len(tables(t, p.Target)) > 0 || len(tables(t, p.Source)) != 1 {
			t.Errorf("probe left something behind: %v", files)
		}
	})
}

func TestNamesStayText(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		names := []string{"select", `we"ird` + "`; DROP TABLE t; -- %s {} \\", "Mixed.Case, é", "../up\x1b[31m"}
		quoted := func(db *testdb.DB, sql, name string) string { return strings.ReplaceAll(sql, "@", db.Quote(name)) }
		for _, name := range names {
			p.Source.Exec(t, quoted(p.Source, "CREATE TABLE @ (@ varchar(20) PRIMARY KEY, v text)", name),
				quoted(p.Source, "INSERT INTO @ VALUES ('it''s', 'a'), ('two', 'b')", name))
		}
		p.OK("sync")
		for _, name := range names {
			p.Source.Exec(t, quoted(p.Source, "DELETE FROM @ WHERE v = 'a'", name), quoted(p.Source, "UPDATE @ SET v = 'c'", name))
			p.OK("sync", "--table", name).Has("deleted=1", "updated=1")
			p.TargetHas(quoted(p.Target, "SELECT @, v FROM @", name), "two|c")
		}
		for _, command := range []string{"probe", "sync", "status"} {
			if r := p.Run(command).Exits(0); strings.Contains(r.Stdout+r.Stderr, "\x1b") {
				t.Errorf("an escape reached the terminal: %s", r)
			}
		}
	})
}

func TestWildcardsTakeEachRowOnce(t *testing.T) {
	p := one(t, "pg", "pg")
	p.Source.Exec(t, `CREATE TABLE parted (id integer PRIMARY KEY) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF parted DEFAULT;
		CREATE TABLE elder (id integer PRIMARY KEY); CREATE TABLE heir () INHERITS (elder);
		CREATE VIEW seen AS TABLE parted; CREATE SCHEMA far; CREATE TABLE far.elder (id integer PRIMARY KEY);
		INSERT INTO parted VALUES (1), (11); INSERT INTO elder VALUES (1); INSERT INTO heir VALUES (1), (2); INSERT INTO far.elder VALUES (7)`)
	p.CLI = p.With("ETLCTL_SOURCE=" + p.Source.URL)
	synced := func(args ...string) string {
		var names []string
		for _, o := range p.OK(args...).Objects() {
			names = append(names, o["table"]+":"+o["rowsRead"])
		}
		return strings.Join(names, " ")
	}
	for want, args := range map[string][]string{
		"far.elder:1 public.elder:1 public.heir:2 public.parted:2": {"sync"},
		"public.elder:1 public.heir:2":                             {"sync", "--table", "public.*", "--exclude-table", "parted"},
		"public.seen:2":                                            {"sync", "--table", "seen", "--key", "id"},
	} {
		if got := synced(args...); got != want {
			t.Errorf("%v took %s, want %s", args, got, want)
		}
	}
	p.Same("TABLE far.elder")
	if got := synced("probe", "--source", p.Target.URL, "--target", ""); strings.Contains(got, "_etlctl") {
		t.Errorf("a wildcard took etlctl's own tables: %s", got)
	}
	p.Run("sync", "--target", "sqlite:flat.db", "--state", "other").Exits(2, "far.elder and public.elder would both go to elder")
}
