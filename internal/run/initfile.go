package run

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"etlctl/internal/config"
	"etlctl/internal/fault"
	"etlctl/internal/task"
	"etlctl/probe"
)

// settingsFile is the text that init writes.
type settingsFile struct {
	// elsewhere says that the file is not in the working folder, against which the given paths were meant.
	elsewhere bool
	text      strings.Builder
	exports   []Export
	err       error
}

var (
	// forOneRun are the settings that say how init itself was to run, or that the list of tables stands for.
	forOneRun = []string{"table", "exclude-table", "tables-from", "shard", "timeout", "json", "quiet", "log-format"}
	// suggested are shown in a comment, with these values, where they were not given.
	suggested = [][2]string{{"state", ".etlctl"}, {"workers", "4"}, {"max-rows-per-second", "50000"}, {"cycle", "1h"},
		{"verify-every", "24h"}, {"max-delete-percent", "50"}}
)

func (f *settingsFile) compose(given []config.Written, tables []Probed) error {
	given = slices.DeleteFunc(given, func(w config.Written) bool { return slices.Contains(forOneRun, w.Name) })
	var body settingsFile
	body.elsewhere = f.elsewhere
	for _, w := range given {
		if w.Name == "source" || w.Name == "target" {
			body.line("%s: %s", w.Name, body.location(w.Name, w.Values[0]))
		}
	}
	if !slices.ContainsFunc(given, func(w config.Written) bool { return w.Name == "target" }) {
		body.line("target: %s", body.export("TARGET_URL", "the URL of the target"))
	}
	body.line("")
	body.settings("", given, false)
	body.line("\n# For every table. Each key is a flag of etlctl sync --help.\ndefaults:")
	body.settings("  ", given, true)
	body.line("\n# Only these tables are synced. A wildcard such as \"*\" also takes those that are created later.\ntables:")
	for _, t := range tables {
		body.table(t)
	}
	f.exports = body.exports
	f.comment("", "Settings for etlctl. Check them with etlctl probe, then run etlctl sync.")
	for _, e := range f.exports {
		f.comment("", "Export %s: %s.", e.Name, e.Meaning)
	}
	if i := slices.IndexFunc(tables, func(t Probed) bool { return t.Plan != nil }); i >= 0 {
		e := tables[i].Plan.Total
		f.comment("", "Estimates for %s rows: %s of state, up to %s of queue, %s in the target.", humanize.Comma(e.Rows),
			humanize.Bytes(uint64(e.StateBytes)), humanize.Bytes(uint64(e.QueueBytes)), humanize.Bytes(uint64(e.TargetBytes)))
	}
	f.text.WriteString("\n" + body.text.String())
	return body.err
}

func (f *settingsFile) line(format string, args ...any) { fmt.Fprintf(&f.text, format+"\n", args...) }

// comment spells out whatever could end its line, so that no name becomes a setting.
func (f *settingsFile) comment(indent, format string, args ...any) {
	f.text.WriteString(indent + "# ")
	for _, c := range fmt.Sprintf(format, args...) {
		if strconv.IsPrint(c) {
			f.text.WriteRune(c)
		} else {
			f.text.WriteString(strings.Trim(strconv.QuoteRune(c), "'"))
		}
	}
	f.text.WriteString("\n")
}

var plainScalar = regexp.MustCompile(`^[\w./][\w./=-]*$`)

// scalar spells text for YAML, whose escapes include Go's.
func (f *settingsFile) scalar(text string) string {
	if config.Expands(text) {
		f.err = fault.Fail("leave it out, and give it to sync as a flag", "a name or setting holds ${…}, which a settings file would take for a variable")
	}
	if plainScalar.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}

func (f *settingsFile) list(values []string) string {
	spelled := make([]string, len(values))
	for i, v := range values {
		spelled[i] = f.scalar(v)
	}
	return "[" + strings.Join(spelled, ", ") + "]"
}

func (f *settingsFile) path(given string) string {
	if !f.elsewhere {
		return given
	}
	absolute, err := filepath.Abs(given)
	f.err = cmp.Or(f.err, err)
	return absolute
}

// settings writes those of the run, or else those for every table, and suggests the ones that most people set.
func (f *settingsFile) settings(indent string, given []config.Written, perTable bool) {
	for _, s := range config.Registry {
		if s.PerTable != perTable || s.Name == "source" || s.Name == "target" {
			continue
		}
		help := strings.ReplaceAll(s.Help, "`", "")
		i := slices.IndexFunc(given, func(w config.Written) bool { return w.Name == s.Name })
		if i < 0 {
			if at := slices.IndexFunc(suggested, func(pair [2]string) bool { return pair[0] == s.Name }); at >= 0 {
				f.comment(indent, "%s: %s  # %s", s.Name, suggested[at][1], help)
			}
			continue
		}
		var value string
		switch values := given[i].Values; {
		case s.Name == "mask-key":
			value = f.export(config.Variable(s.Name), "the secret of hash masks")
		case s.Name == "header":
			value = f.headers(values)
		case s.Name == "record-url":
			value = f.location("record", values[0])
		case s.Name == "state", s.Name == "metrics-file":
			value = f.scalar(f.path(values[0]))
		case s.Shape == config.List:
			value = f.list(values)
		default:
			value = f.scalar(values[0])
		}
		f.line("%s%s: %s  # %s", indent, s.Name, value, help)
	}
}

func (f *settingsFile) table(t Probed) {
	f.line("")
	if t.Error != "" {
		f.comment("  ", "Left out: %s; %s", t.Error, t.Remedy)
		f.comment("  ", "%s:", strconv.Quote(t.Table))
		return
	}
	mode := string(t.Mode)
	if t.Cursor != "" {
		mode += " on " + t.Cursor
	}
	f.comment("  ", "%s rows, key %s, mode %s: %s", humanize.Comma(t.Rows), cmp.Or(strings.Join(t.Key, ", "), "none"), mode, t.Guarantee)
	f.line("  %s:", f.scalar(t.Table))
	switch t.Mode {
	case task.Full:
		f.comment("    ", "key: [COLUMN]  # if some columns are unique, only changed rows are sent")
	case task.Wheel:
		if i := slices.IndexFunc(t.Fallbacks, func(b task.Fallback) bool { return b.Mode == task.Watermark }); i >= 0 {
			f.comment("    ", "Not watermark: %s.", t.Fallbacks[i].Reason)
		}
	}
	for _, text := range slices.Concat(t.Warnings, toSettle(t)) {
		f.comment("    ", "%s", text)
	}
	if t.Plan != nil {
		f.misfits(t.Plan.Misfits)
	}
}

func lossless(m probe.Misfit) bool { return len(m.Settings) > 0 && m.Settings[0].Lossless }

// misfits sets the types that keep the sampled values exactly. What would alter one is left for a person to choose.
// No value or key goes into the file.
func (f *settingsFile) misfits(all []probe.Misfit) {
	var columns, types []string
	altering := map[string][]string{}
	for _, m := range all {
		f.comment("    ", "%s: %s, in %d of the sampled rows", m.Column, m.Reason, m.Rows)
		for _, s := range m.Settings {
			if !s.Lossless {
				altering[s.Name] = append(altering[s.Name], s.Value)
			} else if !slices.Contains(columns, m.Column) {
				columns, types = append(columns, m.Column), append(types, s.Value)
			}
		}
	}
	if len(columns) > 0 {
		f.line("    column-type: %s  # keeps them exactly", f.list(types))
	}
	// One line for each setting, since the file takes no key twice.
	for _, name := range slices.Sorted(maps.Keys(altering)) {
		f.comment("    ", "%s: %s  # alters them", name, f.list(altering[name]))
	}
}

// toSettle is what would stop a table's sync even with the file that init writes.
func toSettle(t Probed) (all []string) {
	if t.Plan == nil {
		return nil
	}
	for _, lack := range slices.Concat(t.Plan.Privileges, t.Plan.Obstacles) {
		all = append(all, "To settle first: "+lack.Reason+"; "+lack.Remedy)
	}
	for _, m := range t.Plan.Misfits {
		if !lossless(m) {
			all = append(all, "To settle first: the target cannot hold all values of "+m.Column)
		}
	}
	return all
}
