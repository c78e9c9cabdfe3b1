package torturetest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"syscall"
	"time"

	"etlctl/internal/clitest"
)

const killed, rebuilt = "processes killed", "tables rebuilt"

// channel is commands of which one at a time is running, as from one line of a crontab.
type channel []string

var channels = []channel{
	{"incr --apply", "incr --apply", "incr"},
	{"wheel-scan --all --apply", "wheel-scan --all", "wheel-scan --buckets 1 --apply"},
	{"apply", "apply", "sync", "sync", "sync", "sync", "status", "snapshot --apply --table watched", "snapshot --apply --table bare"},
}

func (r *round) start(failpoints string, args ...string) *clitest.Process {
	p := r.With("FAILPOINTS=" + r.without + "," + failpoints).Start(append(args, "--json")...)
	r.disk.limit(p.Pid)
	return p
}

// repeat runs a channel's commands until the context ends, and deals each process its fate.
func (r *round) repeat(ctx context.Context, random *rand.Rand, c channel) {
	// lasts is about how long each command takes on this machine, so that signals hit all parts of it.
	lasts := map[string]time.Duration{}
	for ; ctx.Err() == nil; time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond) {
		command := c[random.IntN(len(c))]
		if r.unaided.Load() && (strings.HasPrefix(command, "wheel-scan") || strings.HasPrefix(command, "snapshot")) {
			continue
		}
		if lasts[command] == 0 {
			lasts[command] = 150 * time.Millisecond
		}
		if took := r.suffer(random, command, lasts[command]); took > 0 {
			lasts[command] = (3*lasts[command] + min(took, time.Second)) / 4
		}
	}
}

type fate int

const (
	spared fate = iota
	killedAtABoundary
	killedAnywhere
	stopped
	stoppedAndKilled
)

var fates = []fate{spared, spared, killedAtABoundary, killedAtABoundary, killedAtABoundary, killedAnywhere, killedAnywhere, stopped, stoppedAndKilled}

// suffer runs one process, and returns how long it took if it succeeded with no signal, else zero.
func (r *round) suffer(random *rand.Rand, command string, lasts time.Duration) time.Duration {
	fate, delay, pause := fates[random.IntN(len(fates))], time.Duration(random.Int64N(int64(lasts))), time.Duration(random.IntN(300))*time.Millisecond
	var failpoints []string
	for fate == killedAtABoundary && len(failpoints) < 6 {
		failpoints = append(failpoints, fmt.Sprintf("%s=kill@%d", r.boundaries[random.IntN(len(r.boundaries))], 1+random.IntN(2)))
	}
	p, began := r.start(strings.Join(failpoints, ","), strings.Fields(command)...), time.Now()
	// Signals to a process that has ended fail, and do not count.
	strike := time.AfterFunc(delay, func() {
		if fate >= stopped && p.Signal(syscall.SIGSTOP) == nil {
			r.count("processes stopped for a while", 1)
			time.Sleep(pause)
		}
		if fate == killedAnywhere || fate == stoppedAndKilled {
			_ = p.Kill()
		}
		_ = p.Signal(syscall.SIGCONT)
	})
	result := p.Wait()
	struck, took := !strike.Stop() && fate >= killedAnywhere, time.Since(began)
	if r.inspect(result); took > 100*time.Second {
		r.find("it hung: %s", result)
	}
	if result.Code == clitest.Killed {
		r.count(killed, 1)
	}
	if struck || result.Code != 0 {
		return 0
	}
	return took
}

// alarming is what no fault here excuses: a panic, damage, or a call for an approval.
var alarming = regexp.MustCompile(`panic|goroutine \d|damaged|cannot be read|does not read back|--adopt|--accept-change|--allow-mass-delete`)

func (r *round) inspect(result *clitest.Result) {
	if r.count("processes run", 1); alarming.MatchString(result.Stdout + result.Stderr) {
		r.find("%s", result)
		return
	}
	if result.Code == clitest.Killed || result.Args[0] == "status" {
		return
	}
	r.count(fmt.Sprint("processes that exited ", result.Code), 1)
	for _, o := range result.Objects() {
		if _, cause, ok := strings.Cut(o["notes"], "recovering: "); ok {
			// Only the restored state calls for one. Any other could hide a lost row.
			if r.count(rebuilt, 1); r.own.get(rebuilt) > len(tables) {
				r.find("%s was rebuilt: %s", o["table"], cause)
			}
		}
		r.count("new epochs that went live", strings.Count(o["notes"], "is live"))
	}
}
