package torturetest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"etlctl/internal/clitest"
	"etlctl/internal/testdb"
)

// round is one pair of databases under torture.
type round struct {
	*clitest.Pair
	plan
	seed uint64
	// without is a FAILPOINTS item that takes a rule out of every process, or "".
	without    string
	boundaries []string
	links      []*testdb.Proxy
	private    []*testdb.Server
	disk       *disk

	// counter is the last write counter that was drawn.
	counter atomic.Int64
	// unaided says that nothing which could repair a lost log event may start any more.
	unaided atomic.Bool

	own, total *tally
	mu         sync.Mutex
	findings   []string
}

func newRound(t *testing.T, p plan, private map[string]*testdb.Server, seed uint64, total *tally) *round {
	r := &round{plan: p, seed: seed, own: &tally{}, total: total, boundaries: clitest.Boundaries(t)}
	side := func(name string) (*testdb.DB, string) {
		server := private[name]
		if server == nil {
			server = testdb.Get(t, name)
		} else {
			r.private = append(r.private, server)
		}
		db := server.NewDB(t)
		if server.Family == testdb.SQLite {
			db.Exec(t, "PRAGMA journal_mode = WAL")
			return db, db.URL
		}
		link := server.Proxy(t)
		r.links = append(r.links, link)
		return db, link.Via(db.URL)
	}
	source, from := side(p.source)
	target, to := side(p.target)
	r.disk = newDisk(t)
	r.Pair = &clitest.Pair{Source: source, Target: target, CLI: clitest.New(t).With("ETLCTL_SOURCE="+from, "ETLCTL_TARGET="+to,
		"ETLCTL_STATE="+r.disk.state(), "ETLCTL_MODE="+p.mode, "ETLCTL_BATCH_ROWS=300", "ETLCTL_KEEP_BATCHES=1s", "ETLCTL_OVERLAP=2s",
		"ETLCTL_RETRIES=1", "ETLCTL_LOCK_TIMEOUT=1s", "ETLCTL_CYCLE=1000h", "ETLCTL_MIN_CHECK_ROWS=0", "ETLCTL_VERIFY_EVERY=1000h")}
	return r
}

func (r *round) random(stream int) *rand.Rand { return rand.New(rand.NewPCG(r.seed, uint64(stream))) }

func (r *round) count(what string, n int) {
	r.own.add(what, n)
	r.total.add(what, n)
}

func (r *round) must(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatal(err)
	}
}

const broken = "broken promises"

// find records a broken promise. The first few say enough.
func (r *round) find(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.count(broken, 1); len(r.findings) < 12 {
		r.findings = append(r.findings, fmt.Sprintf(format, args...))
	}
}

// run tortures until so many processes have been killed, lets etlctl catch up, and returns the broken promises.
func (r *round) run(kills int) []string {
	r.count(broken, 0)
	r.createTables()
	r.calmly("sync")
	r.watch()

	var readers sync.WaitGroup
	reading, stopReading := context.WithCancel(r.T.Context())
	defer readers.Wait()
	defer stopReading()
	for _, table := range tables {
		readers.Go(func() { r.poll(reading, table) })
	}
	r.storm(kills)
	r.calmly("sync")
	if r.mode != "cdc" {
		r.calmly("wheel-scan", "--all", "--apply")
	}
	stopReading()
	readers.Wait()
	r.judgeHistory()
	for _, table := range tables {
		r.compare(table)
	}
	return r.findings
}

// calmly runs a command that must succeed, since no new fault hits it.
func (r *round) calmly(args ...string) {
	result := r.start("", append(args, "--retries", "5", "--lock-timeout", "30s")...).Wait()
	if r.inspect(result); result.Code != 0 {
		r.find("with no fault left: %s", result)
	}
}

func (r *round) storm(kills int) {
	var actors sync.WaitGroup
	ctx, stop := context.WithCancel(r.T.Context())
	defer actors.Wait()
	defer stop()
	for owner := 1; owner < owners; owner++ {
		actors.Go(func() { r.write(ctx, r.random(owner), owner) })
	}
	// These need a table that is live, which only the start can promise.
	r.overtake()
	r.restoreState()

	for i, c := range channels {
		actors.Go(func() { r.repeat(ctx, r.random(owners+i), c) })
	}
	random := r.random(0)
	faults := slices.Concat(slices.Repeat([]func(*rand.Rand){r.cut, r.cut, r.fillDisk}, 1+kills/20),
		slices.Repeat([]func(*rand.Rand){r.restart}, 1+kills/50))
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	// Kills that come during a fault are extra, so that a slow restart cannot use up a round.
	for i := 0; i <= len(faults); i++ {
		r.unaided.Store(r.mode == "cdc" && i > len(faults)/2)
		for goal := r.own.get(killed) + (kills+i)/(len(faults)+1); r.own.get(killed) < goal; {
			time.Sleep(5 * time.Millisecond)
		}
		if i < len(faults) {
			faults[i](random)
		}
	}
}
