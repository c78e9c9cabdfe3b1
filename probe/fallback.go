package probe

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"etlctl/internal/source"
	"etlctl/internal/task"
)

// cycleWord stands in a stored cost for the cycle, which may change from run to run.
const cycleWord = "{cycle}"

// WithCycle returns the fallbacks as they are shown.
func WithCycle(fallbacks []task.Fallback, cycle time.Duration) []task.Fallback {
	shown := append([]task.Fallback{}, fallbacks...)
	for i := range shown {
		shown[i].Cost = strings.ReplaceAll(shown[i].Cost, cycleWord, Short(cycle))
	}
	return shown
}

// Short spells a duration without its empty parts: 1h, not 1h0m0s.
func Short(d time.Duration) string {
	text := d.String()
	for _, empty := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, empty) {
			text = text[:len(text)-2]
		}
	}
	return text
}

// fallbacks explains each mode that is better than the task's. With zero facts, the remedies lack their statements.
func (s Subject) fallbacks(t *task.Task, facts source.Facts) []task.Fallback {
	all := []task.Fallback{}
	for _, mode := range task.Chain[:slices.Index(task.Chain, t.Mode)] {
		f := task.Fallback{Mode: mode, Cost: cost(mode, t.Mode)}
		switch {
		case len(t.Key) == 0 && s.Table.Drop != nil:
			f.Reason, f.Remedy = "no key was given", "--key COLUMNS, if some are unique"
		case len(t.Key) == 0:
			f.Reason = "the table has no primary key, and no unique index on NOT NULL columns"
			f.Remedy = alternatives("--key COLUMNS, if some are unique", facts.DDL.AddKey)
		case s.Asked.Mode != "" && s.Asked.Mode != task.Auto:
			f.Reason, f.Remedy = "mode "+string(t.Mode)+" was asked for", "--mode auto"
		case s.Table.Drop.Announced():
			f.Reason, f.Cost = "files have neither a log nor a cursor", "each new file is read whole"
		case s.Table.Drop != nil && mode != task.CDC && s.Asked.Cursor == "":
			f.Reason, f.Remedy = "no way to ask for changes was given", "--since-param NAME --cursor FIELD, if the API has such a parameter"
		default:
			f.Reason, f.Remedy = s.passedOver(mode, facts)
		}
		all = append(all, f)
	}
	return all
}

func (s Subject) passedOver(mode task.Mode, facts source.Facts) (reason, remedy string) {
	switch log := cmp.Or(s.Log, facts.Log); {
	case mode == task.CDC && log.Verdict == source.Yes:
		return "it is available, but its replication slot can fill the source's disk, so it must be asked for", "--mode cdc"
	case mode == task.CDC && log.Remedy != "" && !LogIsAutomatic(s.Engine):
		return log.Detail, Pasteable(log.Remedy) + " then use --mode cdc"
	case mode == task.CDC:
		return cmp.Or(log.Detail, "this source has no change log"), log.Remedy
	case mode == task.Version:
		return "no table-wide version counter was declared", "--mode version --cursor COLUMN, if one counter rises with every write to the table"
	case mode == task.Append:
		return "the table was not declared append-only", "--mode append, if rows are only ever added, with a rising key"
	}
	if column := s.updateTime(); column != "" {
		return column + " has no index", facts.DDL.IndexUpdateTime
	}
	return "no column is evidently an update time", alternatives("--cursor COLUMN, if there is one", facts.DDL.AddUpdateTime)
}

func alternatives(setting, ddl string) string {
	if ddl == "" {
		return setting
	}
	return setting + "; or " + ddl
}

// cost says what a table in mode chosen does without, that the better mode would give it.
func cost(better, chosen task.Mode) string {
	switch {
	case chosen == task.Full:
		return "any change reloads the whole table, within " + cycleWord
	case better == task.CDC:
		return "hard deletes appear within " + cycleWord + ", not at once"
	case chosen == task.Watermark:
		return "back-dated edits appear within " + cycleWord + ", not at once"
	case better == task.Append:
		return "new rows appear within " + cycleWord + ", not at once"
	}
	return "edits appear within " + cycleWord + ", not at once"
}
