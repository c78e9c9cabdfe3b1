package e2etest

import (
	"os"
	"testing"

	"etlctl/internal/clitest"
)

func TestSettingsFileAndPrecedence(t *testing.T) {
	t.Parallel()
	p := clitest.NewPair(t, "sqlite", "sqlite")
	stamped(t, p.Source, 2)
	p.Source.Exec(t, "CREATE TABLE other (id integer PRIMARY KEY)", "CREATE TABLE skipped (id integer PRIMARY KEY)")
	c := clitest.New(t).With("FROM=" + p.Source.URL)
	// As saved by an editor on Windows.
	c.Write("conf/etl.yaml", "\uFEFFsource: ${FROM}\r\ntarget: sqlite:copy.db\r\nstate: kept\r\ndefaults:\r\n  mode: wheel\r\n"+
		"tables:\r\n  t: {mode: append, target-table: u}\r\n  't*': {mode: full}\r\n  other:\r\n")
	c = c.With("ETLCTL_CONFIG=conf/etl.yaml")
	if got := c.OK("sync").Objects(); len(got) != 2 || got[0]["mode"] != "wheel" || got[1]["mode"] != "append" {
		t.Fatalf("got %v", got)
	}
	for _, path := range []string{"conf/copy.db", "conf/kept"} {
		if _, err := os.Stat(c.Path(path)); err != nil {
			t.Errorf("paths are not resolved against the file's folder: %v", err)
		}
	}
	c.With("ETLCTL_MODE=full").OK("probe", "--table", "t").Has("mode=full")
	c.With("ETLCTL_MODE=full").OK("probe", "--table", "t", "--mode", "auto").Has("mode=watermark")
}

func TestBadSettingsFile(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		"sorce: x":                         "line 1: unknown key sorce",
		"max_rows_per_second: 1":           "write it as max-rows-per-second",
		"adopt: true":                      "approval",
		"source: ${NOT_SET_ANYWHERE}":      "${NOT_SET_ANYWHERE} is not set",
		"tables:\n  t:\n    workers: 2":    "line 3: workers is for the whole run",
		"tables:\n  t:\n    cycle: hourly": "line 3: cycle: \"hourly\" is not a duration",
		"cycle: 1h\ncycle: 2h":             "given twice",
		"tables:\n\t- t":                   "indent with spaces",
	} {
		c := clitest.New(t)
		c.Write("etlctl.yaml", content)
		c.Run("status").Exits(2, want)
	}
	clitest.New(t).Run("sync", "--config", "absent.yaml").Exits(2, "absent.yaml")
	clitest.New(t).Run("sync", "--target", "sqlite:x.db", "--json").Exits(2, "no source is set").Has("status=failed")
}
