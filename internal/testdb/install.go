package testdb

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

type product struct {
	name    string
	family  Family
	program string
	conda   bool // installed by micromamba into CacheDir()/name
}

var products = []product{
	{"pg", Postgres, "postgres", false},
	{"pg18", Postgres, "postgres", true},
	{"mariadb", MySQL, "mariadbd", false},
	{"mysql", MySQL, "mysqld", true},
	{"sqlite", SQLite, "", false},
}

var errNotInstalled = errors.New("is not installed; run `make test-deps`")

func productNamed(name string) (product, error) {
	for _, p := range products {
		if p.name == name {
			return p, nil
		}
	}
	return product{}, fmt.Errorf("no test server is called %q; use one of %s", name, strings.Join(Names(), ", "))
}

// CacheDir is where scripts/install.sh puts programs, and must agree with scripts/env.sh. Root's is
// outside its home, which the account that runs the servers cannot read.
func CacheDir() string {
	if dir := os.Getenv("TESTDB_CACHE"); dir != "" {
		return dir
	}
	if os.Geteuid() == 0 {
		return "/var/cache/etlctl-test"
	}
	return filepath.Join(os.Getenv("HOME"), ".cache", "etlctl-test")
}

// unpackedRoot holds the Debian packages that were unpacked for want of root.
func unpackedRoot() string { return filepath.Join(CacheDir(), "debian") }

// locate returns the path of the server's program.
func (p product) locate() (string, error) {
	if !p.conda {
		return findProgram(p.program)
	}
	path, err := exec.LookPath(filepath.Join(CacheDir(), p.name, "bin", p.program))
	if err != nil {
		return "", fmt.Errorf("%s (from conda-forge, by micromamba) %w", p.name, errNotInstalled)
	}
	return path, nil
}

// findProgram looks where Debian puts programs, newest PostgreSQL first, and then on PATH.
func findProgram(program string) (string, error) {
	var candidates []string
	for _, root := range []string{"/", unpackedRoot()} {
		versions, _ := filepath.Glob(filepath.Join(root, "usr/lib/postgresql/*/bin", program))
		slices.SortFunc(versions, func(a, b string) int { return majorVersion(b) - majorVersion(a) })
		candidates = append(candidates, versions...)
		candidates = append(candidates, filepath.Join(root, "usr/sbin", program), filepath.Join(root, "usr/bin", program))
	}
	for _, candidate := range append(candidates, program) {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.EvalSymlinks(path)
		}
	}
	return "", fmt.Errorf("%s %w", program, errNotInstalled)
}

func majorVersion(program string) int {
	version, _ := strconv.Atoi(filepath.Base(filepath.Dir(filepath.Dir(program))))
	return version
}

// command is exec.Command that also lets an unpacked program find its unpacked libraries.
func command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Env = os.Environ()
	if root := unpackedRoot(); strings.HasPrefix(path, root) {
		libraries, _ := filepath.Glob(filepath.Join(root, "usr/lib/*-linux-gnu"))
		more, _ := filepath.Glob(filepath.Join(root, "lib/*-linux-gnu"))
		cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+strings.Join(append(libraries, more...), ":"))
	}
	return cmd
}

var announced sync.Map

// Optional reports whether err, from Launch, says only that a conda-forge server is absent, and
// says so the first time. With CI=true no server is optional.
func Optional(name string, err error) bool {
	p, _ := productNamed(name)
	if !p.conda || !errors.Is(err, errNotInstalled) || os.Getenv("CI") == "true" {
		return false
	}
	if _, seen := announced.LoadOrStore(name, true); !seen {
		// go test drops the output of a package that passes, but cannot hide the terminal.
		out := os.Stderr
		if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
			defer terminal.Close()
			out = terminal
		}
		fmt.Fprintf(out, "\n*** NOT TESTED: %v ***\n\n", err)
	}
	return true
}
