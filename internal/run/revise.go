package run

import (
	"context"
	"slices"
	"time"

	"etlctl/internal/failpoint"
	"etlctl/internal/fault"
	"etlctl/internal/queue"
	"etlctl/internal/source"
	"etlctl/internal/state"
	"etlctl/internal/task"
	"etlctl/probe"
)

// drift returns what the draft asks of the table, or the error that pauses it.
func (j *job) drift(draft *task.Task) (probe.Drift, error) {
	if j.prior() == nil {
		return probe.Drift{Effect: probe.Reload}, nil
	}
	drift := probe.Compare(j.task, draft, j.Log != source.Finding{})
	if setting, column := j.forgotten(draft); setting != "" {
		return drift, fault.Ask("give it as before; to send that column as it is, run etlctl sync --accept-change --"+setting+" ''",
			"the table is paused: this run lacks the --%s that hides the column %s", setting, column)
	}
	if drift.Waits() && !j.w.Approvals.AcceptChange {
		return drift, fault.Ask(migrateRemedy, "the table is paused: %s", drift.Reason)
	}
	return drift, nil
}

const migrateRemedy = "to migrate the table, run etlctl sync --accept-change"

// forgotten names a setting that hid a column which the draft would send, and that this run says nothing of. No approval
// stands in for it, since the command that a message suggests does not repeat the flags.
func (j *job) forgotten(draft *task.Task) (setting, column string) {
	was := j.task.Rules
	for _, c := range draft.Declared {
		switch _, masked := was.Masks[c.Name]; {
		case masked && !j.Settings.Given("mask"):
			return "mask", c.Name
		case slices.Contains(was.Exclude, c.Name) && !j.Settings.Given("exclude-column"):
			return "exclude-column", c.Name
		case len(was.Include) > 0 && !slices.Contains(was.Include, c.Name) && !j.Settings.Given("include-column"):
			return "include-column", c.Name
		}
	}
	return "", ""
}

// revise makes the draft the next task version, if it differs from the current one.
func (j *job) revise(ctx context.Context, draft *task.Task) error {
	subject := j.w.probeSubject(j.Subject, j.prior())
	drift, err := j.drift(draft)
	if err != nil {
		return err
	}
	baselined := j.record.Phase == state.Live || j.record.Phase == state.Rebuilding
	switch {
	case drift.Effect == probe.Same, drift.Effect == probe.Noted && !baselined && j.record.Phase != "":
		j.task.Rules.MaskKey = j.Settings.Rules.MaskKey
		return nil
	case subject.Prior == nil && j.w.Command != Sync && j.w.Command != Snapshot && !j.adopts() && !j.mayLoad:
		return errNoBaseline
	}
	like := j.w.Target != nil && j.w.Target.Engine() == j.w.Source.Engine()
	in := &probe.Inspection{Subject: subject, Task: draft}
	if err := probe.Survey(ctx, j.w.Source, subject, draft, like, drift.Effect == probe.Reload); err != nil {
		return err
	}
	if err := j.inspect(ctx, in); err != nil {
		return err
	}
	if err := in.Complete(ctx, j.w.Source); err != nil {
		return err
	}
	if err := j.adoptTask(ctx, draft, drift, baselined); err != nil {
		return err
	}
	failpoint.Hit(failpoint.TaskStored)
	if j.task = draft; subject.Prior != nil && drift.Effect > probe.Noted {
		j.note("task version %d: %s", draft.Version, drift.Reason)
	}
	return nil
}

// adoptTask stores a task version together with what it asks of the table, so that a crash cannot part the two.
func (j *job) adoptTask(ctx context.Context, t *task.Task, drift probe.Drift, baselined bool) (err error) {
	was := j.record.TaskVersion
	store := func(tx *state.Tx) error {
		if tx.TaskVersion != was {
			return queue.ErrSuperseded
		}
		if drift.Effect > probe.Noted {
			tx.Rejoin, tx.Verified = tx.Rejoin || drift.Rejoin, time.Time{}
			tx.Wheel.Generation++
		}
		err := tx.AddTask(t)
		j.bind(&tx.Table)
		return err
	}
	if j.record.Phase == "" || baselined && drift.Effect <= probe.Backfill && !j.record.Stuck {
		return j.store.Update(ctx, store)
	}
	phase, err := j.voided(ctx, t)
	if drift.Effect == probe.Reload {
		phase = ""
	}
	if err == nil {
		_, err = queue.Restart(ctx, j.store, phase, store)
	}
	return err
}
