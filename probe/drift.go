package probe

import (
	"fmt"
	"maps"
	"slices"

	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/task"
)

// Effect is what a new task version asks of a table, from least to most.
type Effect int

const (
	// Same needs no new version.
	Same Effect = iota
	// Noted changes only what is told of the table.
	Noted
	// Backfill makes every bucket due.
	Backfill
	// Rebuild voids the checkpoints, and Reload the target's rows too. Both wait for a person.
	Rebuild
	Reload
)

// Drift is how a table's task has changed.
type Drift struct {
	Effect Effect
	// Reason is that of the greatest effect.
	Reason string
	// Rejoin says that the mode or the cursor changed, so that a new boundary must be taken.
	Rejoin bool
	// firstRows says that a table which had no rows to take its types from now has some, and harmless that this alone
	// calls for its reload.
	firstRows, harmless bool
}

// Waits reports whether the change needs a person's approval.
func (d Drift) Waits() bool { return d.Effect >= Rebuild && !d.harmless }

func (d *Drift) note(changed bool, effect Effect, format string, args ...any) {
	if changed && effect > d.Effect {
		d.Effect, d.Reason = effect, fmt.Sprintf(format, args...)
	}
}

// Compare returns what it takes to go from the stored task to the draft of this run. logChecked says that the draft's
// reason for passing over cdc is a real one.
func Compare(was, now *task.Task, logChecked bool) Drift {
	d := Drift{Rejoin: was.Mode != now.Mode || was.Cursor != now.Cursor}
	d.note(!slices.Equal(was.Key, now.Key), Reload, "the key changed from %v to %v", was.Key, now.Key)
	d.note(was.Asked.TimeZone != now.Asked.TimeZone, Rebuild, "--time-zone changed from %q to %q", was.Asked.TimeZone, now.Asked.TimeZone)
	d.compareRules(was.Rules, now.Rules, was.Declared, now.Declared)
	for _, c := range now.Declared {
		d.compareColumn(was, now, c)
	}
	for _, c := range was.Declared {
		d.note(now.Declared.Index(c.Name) < 0, Backfill, "the column %s was dropped", c.Name)
	}
	d.note(d.Rejoin, Backfill, "the mode changed from %s to %s", describeMode(was), describeMode(now))
	d.note(was.Asked.BucketColumn != now.Asked.BucketColumn, Backfill, "--bucket-column changed")
	d.note(fmt.Sprint(was.Asked) != fmt.Sprint(now.Asked), Noted, "the settings changed")
	d.note(!slices.EqualFunc(was.Fallbacks, now.Fallbacks, func(a, b task.Fallback) bool {
		return a.Reason == b.Reason || a.Mode == task.CDC && !logChecked
	}), Noted, "the reasons for the mode changed")
	// The reason for a pause stays, since that is what a person approves.
	d.harmless = d.firstRows && d.Effect < Rebuild
	if d.note(d.harmless, Reload, "the table's first rows give its columns their types"); d.firstRows {
		d.Effect = Reload
	}
	return d
}

func describeMode(t *task.Task) string {
	if t.Cursor == "" {
		return string(t.Mode)
	}
	return string(t.Mode) + " on " + t.Cursor
}

func (d *Drift) compareColumn(was, now *task.Task, c row.Column) {
	i := was.Declared.Index(c.Name)
	if i < 0 {
		// Nobody has yet said whether it may leave the source.
		d.note(len(now.Rules.Exclude)+len(now.Rules.Masks) > 0 && len(now.Rules.Include) == 0, Rebuild,
			"the column %s is new, in a table that has excluded or masked columns", c.Name)
		d.note(true, Backfill, "the column %s is new", c.Name)
		return
	}
	old := was.Declared[i]
	d.note(old.NotNull != c.NotNull, Noted, "the column %s changed its NOT NULL", c.Name)
	if old.Type.Same(c.Type) {
		return
	}
	if old.Type.Native == source.Unseen {
		d.firstRows = true
		return
	}
	const changed = "the %s %s changed from %s to %s"
	sameKind, isKey := old.Type.Kind == c.Type.Kind, slices.Contains(now.Key, c.Name)
	widened := c.Type.Covers(old.Type) && (sameKind || old.Type.Kind != row.Bytes)
	narrowed := sameKind && old.Type.Covers(c.Type)
	d.note(isKey && (!sameKind || old.Type.Padded != c.Type.Padded), Reload, changed, "key column", c.Name, old.Type, c.Type)
	d.note(!widened && !narrowed, Reload, changed, "column", c.Name, old.Type, c.Type)
	d.note(c.Name == was.Cursor && (!sameKind || old.Type.Scale != c.Type.Scale), Rebuild, changed, "cursor", c.Name, old.Type, c.Type)
	d.note(true, Backfill, changed, "column", c.Name, old.Type, c.Type)
}

func (d *Drift) compareRules(was, now task.Rules, before, after row.Columns) {
	// A rule that came or went with its column is no change of the rules.
	differ := func(a, b task.PerColumn) bool {
		for _, name := range slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b))) {
			if a[name] != b[name] && before.Index(name) >= 0 && after.Index(name) >= 0 {
				return true
			}
		}
		return false
	}
	chosen := slices.ContainsFunc(after, func(c row.Column) bool {
		return before.Index(c.Name) < 0 && (slices.Contains(was.Exclude, c.Name) || len(was.Include) > 0 && len(now.Include) == 0)
	}) || slices.ContainsFunc(now.Exclude, func(name string) bool { return before.Index(name) >= 0 }) ||
		len(was.Include) == 0 && len(now.Include) > 0
	for _, rule := range []struct {
		setting string
		changed bool
		effect  Effect
	}{
		{"--mask", differ(was.Masks, now.Masks) || was.MaskKeyID != now.MaskKeyID, Reload},
		{"--column", differ(was.Rename, now.Rename), Reload},
		{"--column-type", differ(was.Types, now.Types), Backfill},
		{"the choice of columns", chosen, Reload},
		{"--mark-deleted", was.MarkDeleted != now.MarkDeleted, Reload},
		{"--where", was.Where != now.Where, Rebuild},
		{"--soft-delete", was.SoftDelete != now.SoftDelete, Rebuild},
		{"a per-column setting", differ(was.ZeroDates, now.ZeroDates) || differ(was.NULs, now.NULs) || differ(was.NaNs, now.NaNs) ||
			differ(was.Truncate, now.Truncate) || differ(was.Folds, now.Folds), Backfill},
		{"the choice of columns", !slices.Equal(was.Exclude, now.Exclude) || !slices.Equal(was.Include, now.Include), Noted},
	} {
		d.note(rule.changed, rule.effect, "%s differs from the last run's", rule.setting)
	}
}
