package run

import (
	"context"
	"slices"

	"etlctl/internal/fault"
	"etlctl/internal/source"
	"etlctl/internal/state"
	"etlctl/internal/task"
)

// stored is a table as the state has it. task is nil if it has none, or after an error.
type stored struct {
	*Subject
	store  *state.Store
	record state.Table
	task   *task.Task
}

func (r *Run) load(ctx context.Context, sub *Subject) *stored {
	s := &stored{Subject: sub, store: r.Dir().Store(sub.Name)}
	if sub.Err == nil {
		s.record, s.task, sub.Err = s.store.Current(ctx)
	}
	return s
}

// storedCatalog lists the tables that have state.
func (r *Run) storedCatalog() (*catalog, error) {
	names, err := r.Dir().Names()
	return newCatalog(source.Listing{Tables: names, Schema: "public"}), err
}

// selectStored returns the tables of the state that the settings ask for, without a word to either database.
func (r *Run) selectStored(ctx context.Context) ([]*stored, error) {
	c, err := r.storedCatalog()
	if err != nil {
		return nil, err
	}
	if len(c.Tables) == 0 {
		return nil, fault.Ask("run etlctl sync or etlctl snapshot first, or check --state", "there is no state in %s", r.Settings.State)
	}
	names, unmatched := c.choose(r.Settings)
	if r.Settings.Shard.Count > 0 && len(names) > 0 {
		unmatched = nil // they are in the states of other shards
	}
	all := make([]*stored, len(names))
	for i, name := range names {
		all[i] = &stored{Subject: &Subject{Name: name, Settings: r.Config.Table(c.matcher(name))}}
	}
	r.each(ctx, len(all), func(i int) { all[i] = r.load(ctx, all[i].Subject) })
	for _, pattern := range unmatched {
		all = append(all, &stored{Subject: &Subject{Name: source.Name{Table: pattern}, Err: c.missing("the state", pattern)}})
	}
	if len(r.Settings.Tables) > 0 {
		return all, nil
	}
	// Several pairs of databases may share a state directory, as long as their tables' names differ.
	ours := slices.DeleteFunc(slices.Clone(all), func(s *stored) bool { return s.Err == nil && r.boundElsewhere(s.record, true) != "" })
	if len(ours) == 0 {
		return all, nil
	}
	return ours, nil
}

// boundElsewhere names the target, or with reads the source, that a table's state belongs to, if that is not this
// run's; else "".
func (r *Run) boundElsewhere(t state.Table, reads bool) string {
	switch {
	case reads && r.Source != nil && t.Source != "" && t.Source != r.Source.Address():
		return "the source " + t.Source
	case r.Target != nil && t.Target != "" && t.Target != r.Target.Address():
		return "the target " + t.Target
	}
	return ""
}

// vanished returns the tables that this state syncs from this source, and that the source no longer shows.
func (r *Run) vanished(ctx context.Context, s *selection) ([]*stored, error) {
	c, err := r.storedCatalog()
	if err != nil {
		return nil, err
	}
	names, unmatched := c.choose(r.Settings)
	var gone []*stored
	for _, name := range names {
		if slices.Contains(s.Tables, name) || slices.Contains(s.Others, name) || slices.ContainsFunc(s.subjects, func(sub *Subject) bool {
			return sub.Table == nil && !slices.Contains(unmatched, sub.Name.Table) && c.matcher(name)(sub.Name.Table)
		}) {
			continue
		}
		if t := r.load(ctx, &Subject{Name: name}); t.Err == nil && t.record.Phase != "" && r.boundElsewhere(t.record, true) == "" {
			t.Err = fault.Ask("restore it or the account's privilege; to stop syncing it and keep the target's rows, run etlctl reset",
				"the source no longer shows this table")
			gone = append(gone, t)
		}
	}
	return gone, nil
}
