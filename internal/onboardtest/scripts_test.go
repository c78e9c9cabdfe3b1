package onboardtest

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"etlctl/internal/clitest"
	"etlctl/internal/testdb"
)

// script runs one of the shipped scripts with this program as etlctl.
func script(t *testing.T, name, program string, args ...string) (output string, code int) {
	t.Helper()
	cmd := exec.Command("../../scripts/"+name, args...)
	// Without -trimpath, the demo's helper is built from what the tests have compiled already.
	cmd.Env = append(os.Environ(), "ETLCTL="+program, "GOFLAGS=-trimpath=false", "ETLCTL_TABLE=to-be-ignored")
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

func TestDemo(t *testing.T) {
	t.Parallel()
	if out, code := script(t, "demo.sh", clitest.Binary()); code != 0 || !strings.Contains(out, "1|paid|501\n2|new|0\n4|new|504\n") {
		t.Errorf("exit %d:\n%s", code, out)
	}
}

func TestSmokePassesAndTidiesUp(t *testing.T) {
	t.Parallel()
	clitest.Pairs(t, func(t *testing.T, p *pair) {
		if out, code := script(t, "smoke.sh", clitest.Binary(), p.Source.URL, p.Target.URL); code != 0 || strings.Count(out, "ok   ") != 5 {
			t.Fatalf("exit %d:\n%s", code, out)
		}
		for _, db := range []*testdb.DB{p.Source, p.Target} {
			if left := slices.DeleteFunc(columns(t, db, "%"), func(c string) bool { return strings.HasPrefix(c, "_etlctl_ledger|") }); len(left) > 0 {
				t.Errorf("it left %v", left)
			}
		}
		p.TargetHas("SELECT table_name FROM _etlctl_ledger")
	}, "pg>mariadb", "mysql>sqlite", "sqlite>pg18", "mariadb>mysql")
}

func TestSmokeFailsAFaultyEtlctl(t *testing.T) {
	t.Parallel()
	for step, fault := range map[string]string{
		"a crash during the first load": `exit 0`,
		"a back-dated edit":             `exec "$real" "$@" --min-check-rows 0 --cycle 1000h`,
		"lost state":                    `exec "$real" "$@" --adopt`,
	} {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			c := clitest.New(t)
			c.Write("faulty", "#!/bin/sh\nreal='"+clitest.Binary()+"'\n"+fault+"\n")
			must(t, os.Chmod(c.Path("faulty"), 0o700))
			if out, code := script(t, "smoke.sh", c.Path("faulty")); code != 1 || !strings.HasSuffix(out, "FAIL "+step+"\n") {
				t.Errorf("exit %d:\n%s", code, out)
			}
		})
	}
}
