package onboardtest

import (
	"net/url"
	"os"
	"strings"
	"testing"

	"etlctl/internal/clitest"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func password(t *testing.T, location string) string {
	t.Helper()
	u, err := url.Parse(location)
	must(t, err)
	secret, _ := u.User.Password()
	return secret
}

func TestSyncRunsFromWhatInitWrote(t *testing.T) {
	t.Parallel()
	p, c := clitest.NewPair(t, "pg", "mariadb"), clitest.New(t)
	odd := "null: #x\nsource: \"y\\"
	plain(t, p.Source, p.Source.Quote(odd), 1)
	plain(t, p.Source, "unwanted", 1)
	p.Source.Exec(t, `CREATE TABLE t (id int PRIMARY KEY, v text, n numeric, card text, pin text, price numeric);
		INSERT INTO t VALUES (1, 'a', 1e-40, '4111', '1234', 1.5), (2, 'it''s', 1, '4222', '5678', 2)`)
	reader := p.Source.Reader(t)
	from := strings.Replace(reader.URL, ":"+reader.Password, "", 1) + "?pass%77ord=" + reader.Password
	c.With("ETLCTL_MASK_KEY=the-mask-key", "ETLCTL_MASK=card=hash").Run("init", "--source", from, "--target", p.Target.URL, "--exclude-table", "unwanted",
		"--mask", "pin=constant:a,b", "--where", "v <> 'it''s'", "--column-type", "price=decimal(9,2)").
		Exits(0, "export SOURCE_PASSWORD=", "export TARGET_PASSWORD=", "export ETLCTL_MASK_KEY=")
	text := read(t, c.Path("etlctl.yaml"))
	for _, secret := range []string{reader.Password, password(t, p.Target.URL), "the-mask-key", "0000000001"} {
		if strings.Contains(text, secret) {
			t.Fatalf("%s is in\n%s", secret, text)
		}
	}
	if len(columns(t, p.Target, "%")) > 0 {
		t.Fatal("init wrote to the target")
	}
	c.Run("sync").Exits(2, "${SOURCE_PASSWORD} is not set")
	c.With("SOURCE_PASSWORD="+reader.Password, "TARGET_PASSWORD="+password(t, p.Target.URL), "ETLCTL_MASK_KEY=the-mask-key").OK("sync")
	p.TargetHas("SELECT id, n, length(card), pin, price FROM t", "1|0."+strings.Repeat("0", 39)+"1|64|a,b|1.50")
	p.TargetHas("SELECT v FROM "+p.Target.Quote(odd), "v1")
	if got := columns(t, p.Target, "unwanted"); len(got) > 0 {
		t.Errorf("an excluded table was synced: %v", got)
	}

	c.Run("init", "--source", from).Exits(2, "never overwrites")
	if read(t, c.Path("etlctl.yaml")) != text {
		t.Error("the file was changed")
	}
}

func TestInitElsewhereKeepsTheMeaningOfPaths(t *testing.T) {
	t.Parallel()
	p, c := clitest.NewPair(t, "sqlite", "sqlite"), clitest.New(t)
	plain(t, p.Source, "t", 2)
	c.Write("conf/other", "")
	c.Run("init", "--source", p.Source.URL, "--table", "typo").Exits(2, "no such table")
	c.OK("init", "--source", p.Source.URL, "--target", "sqlite:copy.db", "--state", "kept", "--config", "conf/a.yaml").Has("ready=true", "export=[]")
	c.OK("sync", "--config", "conf/a.yaml").Has("inserted=2")
	c.OK("sync", "--source", p.Source.URL, "--target", "sqlite:copy.db", "--state", "kept").Has("inserted=0")

	c.Run("init", "--source", p.Source.URL).Exits(0, "export TARGET_URL=")
	c.With("TARGET_URL=" + p.Target.URL).OK("sync")
	p.Same(rowsOfT)
}

func TestInitSaysWhatItLeavesOut(t *testing.T) {
	t.Parallel()
	p, c := clitest.NewPair(t, "pg", "sqlite"), clitest.New(t)
	plain(t, p.Source, "t", 2)
	plain(t, p.Source, "closed", 2)
	reader := p.Source.Account(t, "SELECT ON t")
	c.Run("init", "--source", reader.URL, "--target", p.Target.URL).Exits(3, "left out of the file", "GRANT SELECT ON public.closed")
	c.With("SOURCE_PASSWORD=" + reader.Password).OK("sync").Has("table=public.t")
	p.Same(rowsOfT)
}

func TestTheSettingsThatInitSuggestsCanAllBeTaken(t *testing.T) {
	t.Parallel()
	p, c := clitest.NewPair(t, "pg", "mariadb"), clitest.New(t)
	p.Source.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, a float8, b float8); INSERT INTO t VALUES (1, 'NaN', 'NaN')")
	c.OK("init", "--source", p.Source.URL, "--target", p.Target.URL)
	c.Write("etlctl.yaml", strings.NewReplacer("# on-nan:", "on-nan:", "column-type:", "#").Replace(read(t, c.Path("etlctl.yaml"))))
	c.With("SOURCE_PASSWORD="+password(t, p.Source.URL), "TARGET_PASSWORD="+password(t, p.Target.URL)).OK("sync")
	p.TargetHas("SELECT id FROM t WHERE a IS NULL AND b IS NULL", "1")
}
