package e2etest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"etlctl/internal/clitest"
	"etlctl/internal/config"
	"etlctl/internal/testdb"
)

// manual returns the text of the README and of each page, by path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob("../../docs/*.md")
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func blocks(text, language string) (found []string) {
	for _, m := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(text, -1) {
		found = append(found, m[1])
	}
	return found
}

// shop returns a folder with the database that the examples use.
func shop(t *testing.T) *clitest.CLI {
	t.Helper()
	c, db := clitest.New(t), testdb.Get(t, "sqlite").NewDB(t)
	db.Exec(t, "CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT NOT NULL, cents INTEGER NOT NULL, updated_at DATETIME NOT NULL)",
		"CREATE INDEX orders_updated ON orders (updated_at)")
	clitest.Fill(t, db, "orders", "#, 'new', 500 + #, '2024-01-01 00:00:00'", 1, 200)
	db.Exec(t, "VACUUM INTO '"+c.Path("shop.db")+"'")
	return c
}

// A console block that names sqlite:shop.db is run as a script. A line that ends in "# exits 1" must do so.
func TestExamplesRun(t *testing.T) {
	t.Parallel()
	ran := 0
	for path, text := range manual(t) {
		for _, block := range blocks(text, "console") {
			if !strings.Contains(block, "sqlite:shop.db") {
				continue
			}
			script := "set -e\n"
			for line := range strings.Lines(strings.ReplaceAll(block, "\\\n", "")) {
				if command, ok := strings.CutPrefix(line, "$ "); ok {
					script += regexp.MustCompile(`(.*)# exits (\d)`).ReplaceAllString(command, "code=0; $1 || code=$$?; test $$code = $2")
				}
			}
			sh := exec.Command("sh", "-c", script)
			sh.Dir, sh.Env = shop(t).Dir, []string{"PATH=" + filepath.Dir(clitest.Binary()) + ":" + os.Getenv("PATH")}
			if out, err := sh.CombinedOutput(); err != nil {
				t.Errorf("%s: %v from\n%s\n%s", path, err, script, out)
			}
			ran++
		}
		for _, block := range blocks(text, "yaml") {
			c := shop(t).With("COPY_URL=sqlite:copy.db")
			for _, use := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(block, -1) {
				c.Env = slices.Insert(c.Env, 0, use[1]+"=x")
			}
			// A file for other databases is only read, by a command that then finds no state.
			if c.Write("etlctl.yaml", block); strings.Contains(block, "sqlite:shop.db") {
				c.OK("sync")
			} else {
				c.Run("status", "--source", "sqlite:shop.db", "--target", "sqlite:copy.db", "--state", "none").Exits(3, "there is no state")
			}
		}
	}
	if ran < 4 {
		t.Errorf("only %d examples ran", ran)
	}
}

func TestManualHasEverySettingAndNoBrokenLink(t *testing.T) {
	t.Parallel()
	var all string
	for path, text := range manual(t) {
		all += text
		for _, link := range regexp.MustCompile(`\]\(([^)#:]*)(#[^)]*)?\)`).FindAllStringSubmatch(text, -1) {
			to := path
			if link[1] != "" {
				to = filepath.Join(filepath.Dir(path), link[1])
			}
			page, err := os.ReadFile(to)
			heading := regexp.MustCompile(`(?im)^#+ ` + strings.ReplaceAll(strings.TrimPrefix(link[2], "#"), "-", "[ -]"))
			if os.IsNotExist(err) || link[2] != "" && !heading.Match(page) {
				t.Errorf("%s links to %s%s, which is not there", path, link[1], link[2])
			}
		}
	}
	for _, s := range config.Registry {
		if !regexp.MustCompile("`(--)?" + s.Name + "[` ]").MatchString(all) {
			t.Errorf("no page has the setting %s", s.Name)
		}
	}
}

func TestEachHelpHasAnExample(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	commands := regexp.MustCompile(`(?m)^  ([a-z-]+)  +\w`).FindAllStringSubmatch(c.Run("--help").Stdout, -1)
	for _, command := range commands {
		if name := command[1]; name != "help" && name != "completion" {
			c.Run(name, "--help").Exits(0, "Examples:", "etlctl "+name)
		}
	}
	if len(commands) < 10 {
		t.Errorf("found only %v", commands)
	}
}
