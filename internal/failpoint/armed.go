//go:build failpoint

package failpoint

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// FAILPOINTS is a comma-separated list of name=action or name=action@N, for the Nth hit. The actions are kill
// (SIGKILL), stop (SIGSTOP, until the test sends SIGCONT), and off, for a rule. The item *=print writes
// each hit to standard error.
var actions = func() map[Name]string {
	m := map[Name]string{}
	for item := range strings.SplitSeq(os.Getenv("FAILPOINTS"), ",") {
		name, action, _ := strings.Cut(item, "=")
		m[Name(name)] = action
	}
	return m
}()

var (
	mu   sync.Mutex
	hits = map[Name]int{}
)

// Hit kills or stops the process if FAILPOINTS says so.
func Hit(name Name) {
	mu.Lock()
	defer mu.Unlock()
	if hits[name]++; actions["*"] == "print" {
		fmt.Fprintln(os.Stderr, "failpoint", name)
	}
	action, nth, counted := strings.Cut(actions[name], "@")
	if !counted {
		nth = "1"
	}
	signal, ok := map[string]syscall.Signal{"kill": syscall.SIGKILL, "stop": syscall.SIGSTOP}[action]
	if ok && nth == strconv.Itoa(hits[name]) {
		_ = syscall.Kill(os.Getpid(), signal)
		time.Sleep(50 * time.Millisecond) // the signal may reach another thread first
	}
}

// Off reports whether FAILPOINTS takes this rule out.
func Off(name Name) bool { return actions[name] == "off" }
