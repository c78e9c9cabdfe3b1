package crashtest

import (
	"fmt"
	"os"
	"strings"

	"etlctl/internal/clitest"
	"etlctl/internal/testdb"
)

// scenario is work that a command is killed in, over and over.
type scenario struct {
	name, command string
	env           []string
	// setup, which may be nil, runs once. arm makes work for the command, and returns what readers are to see after it.
	setup func(*table)
	arm   func(*table) []string
	// meanwhile changes the source between the kill and the next run, in ways that this run must notice. With nil, the
	// next run must arrive at what arm returned.
	meanwhile func(*table)
	// atomic says that readers see all of the old table or all of the new, and not just old or new rows.
	atomic bool
	// only limits the kills to boundaries with these words in their names, where other scenarios have the rest.
	only []string
	// last, which may be nil, runs at the end.
	last func(*table)
}

const keyed = "integer PRIMARY KEY"

var (
	byCursor = []string{"ETLCTL_MODE=version", "ETLCTL_CURSOR=n"}
	byWheel  = []string{"ETLCTL_MODE=wheel"}
	byLog    = []string{"ETLCTL_MODE=cdc"}

	switching = []string{"swap", "keep", "previous", "merge", "switched", "cleaned", "verified"}
)

func synced(id string) func(*table) {
	return func(x *table) {
		x.create(id)
		x.OK("sync")
	}
}

// viewed gives the target table a dependent, so that an epoch must be merged into it.
func viewed(id string) func(*table) {
	return func(x *table) {
		synced(id)(x)
		x.Target.Exec(x.T, "CREATE VIEW report AS "+x.query())
	}
}

func viewWorks(x *table) { x.TargetHas("SELECT * FROM report", x.visible()...) }

func after(change func(*table)) func(*table) []string {
	return func(x *table) []string {
		change(x)
		return x.sourceRows()
	}
}

func fresh(x *table) { x.create(keyed) }

// resubscribed also leaves the log, so that the next run must make the slot and the publication.
func resubscribed(x *table) {
	if x.name != "" {
		x.OK("reset")
		must(x.T, os.RemoveAll(x.Path(".etlctl")))
	}
	if x.Source.Server.Family == testdb.Postgres {
		x.Source.Await(x.T, `SELECT count(*) + (SELECT count(*) FROM pg_publication) FROM pg_replication_slots
			WHERE database = current_database()`, "0")
	}
	fresh(x)
}

func twins(x *table) {
	x.churn()
	x.Source.Exec(x.T, "INSERT INTO "+x.name+" VALUES (0, 'twin', 0), (0, 'twin', 0)")
}

func newEpoch(x *table) (previous []string) {
	previous = x.visible()
	x.churn()
	x.OK("snapshot", "--apply")
	return previous
}

func paused(x *table) {
	x.Run("sync").Exits(3, "rollback")
	x.OK("sync", "--accept-change")
	x.same()
}

// restoredState leaves a state that is older than the target, and that has batches queued.
func restoredState(x *table) {
	x.write()
	x.OK("incr")
	replace(x.T, x.Path("backup"), x.Path(".etlctl"))
	x.churn()
	x.OK("sync")
	replace(x.T, x.Path(".etlctl"), x.Path("backup"))
	x.churn()
}

func newColumn(x *table) {
	x.Source.Exec(x.T, fmt.Sprintf("ALTER TABLE %s ADD COLUMN c%d integer DEFAULT 7", x.name, x.changes))
	x.churn()
}

var (
	rebuilding = []string{"rebuild", "fence", "dropped", "boundary", "filled", "committed", "log"}

	targetScenarios = []scenario{
		{name: "first-snapshot", command: "snapshot --apply", env: byWheel, arm: after(fresh), meanwhile: (*table).churn, atomic: true},
		{name: "first-sync", command: "sync", env: byCursor, arm: after(fresh), meanwhile: (*table).write, atomic: true,
			only: []string{"epoch", "boundary", "committed", "switched"}},
		{name: "rename", command: "snapshot --apply", env: byWheel, setup: synced(keyed), arm: after((*table).churn),
			meanwhile: (*table).churn, atomic: true, only: append([]string{"dropped", "claimed", "stage", "target", "key"}, switching...)},
		{name: "merge", command: "snapshot --apply", env: byWheel, setup: viewed(keyed), arm: after((*table).churn),
			meanwhile: (*table).churn, atomic: true, only: switching, last: viewWorks},
		{name: "keyless", command: "snapshot --apply", setup: synced("integer"), arm: after(twins), meanwhile: twins, atomic: true,
			only: []string{"epoch", "committed", "swap", "switched"}},
		{name: "keyless-merge", command: "snapshot --apply", setup: viewed("integer"), arm: after(twins), meanwhile: twins, atomic: true,
			only: []string{"previous", "merge"}, last: viewWorks},
		{name: "incr", command: "incr --apply --keep-batches 0s", env: byCursor, setup: synced(keyed), arm: after((*table).write), meanwhile: (*table).write},
		{name: "wheel", command: "wheel-scan --all --apply", env: byWheel, setup: synced(keyed), arm: after((*table).churn), meanwhile: (*table).churn,
			only: []string{"manifest", "committed", "rows", "acknowledged"}},
		{name: "rollback-rename", command: "rollback", env: byWheel, setup: synced(keyed), arm: newEpoch, atomic: true, last: paused},
		{name: "rollback-merge", command: "rollback", env: byWheel, setup: viewed(keyed), arm: newEpoch, atomic: true, last: paused},
		{name: "rebuild", command: "sync", env: byCursor, setup: synced(keyed), arm: after(restoredState), meanwhile: (*table).write, only: rebuilding},
		{name: "new-column", command: "sync", env: byCursor, setup: synced(keyed), arm: after(newColumn), meanwhile: (*table).write,
			only: []string{"task", "column", "target"}},
	}

	logScenarios = []scenario{
		{name: "first-sync", command: "sync", env: byLog, arm: after(resubscribed), meanwhile: (*table).churn, atomic: true,
			only: []string{"log", "epoch", "boundary", "state", "switched"}},
		{name: "incr", command: "incr --apply", env: byLog, setup: synced(keyed), arm: after((*table).churn), meanwhile: (*table).churn},
		{name: "rebuild", command: "sync", env: byLog, setup: synced(keyed), arm: after(restoredState), meanwhile: (*table).churn, only: rebuilding},
	}

	// Only a large table has a second layer of fingerprints.
	folding = scenario{name: "fold", command: "incr --apply --batch-rows 100000", env: byCursor, only: []string{"folded"},
		arm: after((*table).write), meanwhile: (*table).write,
		setup: func(x *table) {
			fresh(x)
			clitest.Fill(x.T, x.Source, x.name, "#, 'v', -1", 1000, 52_000)
			x.OK("sync", "--batch-rows", "100000")
		},
		last: func(x *table) { x.OK("wheel-scan", "--all").Has("inserted=0", "updated=0", "deleted=0") }}
)

func (s scenario) args() []string { return strings.Fields(s.command) }
