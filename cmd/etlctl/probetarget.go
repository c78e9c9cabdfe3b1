package main

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"etlctl/internal/run"
	"etlctl/probe"
)

var actions = map[probe.Action]string{
	probe.Create:   "would be created",
	probe.Fill:     "is there and empty; it would be loaded, and keep its types, indexes and grants",
	probe.Adopt:    "is there and not this state's; with --adopt, rows that differ would be overwritten and extra rows deleted",
	probe.Continue: "is synced by this state already",
	probe.Unseen:   "is there, and the account may not look at it",
}

// showTargets tells what a sync would do in the target, and ends with what needs a person.
func (a *app) showTargets(results []run.Probed) {
	results = slices.DeleteFunc(slices.Clone(results), func(p run.Probed) bool { return p.Plan == nil })
	if len(results) == 0 {
		return
	}
	var ddl []string
	var narrowed, privileges grouping
	tally := map[probe.Action]int{}
	for _, p := range results {
		tally[p.Plan.Action]++
		for _, sql := range p.Plan.DDL {
			if !slices.Contains(ddl, sql) {
				ddl = append(ddl, sql)
			}
		}
		for _, n := range p.Plan.Narrowings {
			narrowed.add(n.From+" becomes "+n.To, p.Table+"."+n.Column)
		}
		for _, lack := range p.Plan.Privileges {
			privileges.add(lack.Reason, p.Table).suggest(lack.Remedy)
		}
	}
	a.line("")
	if len(results) == 1 {
		a.line("In the target, %s %s", results[0].Plan.Table, actions[results[0].Plan.Action])
	} else {
		var parts []string
		for _, action := range []probe.Action{probe.Create, probe.Fill, probe.Adopt, probe.Continue, probe.Unseen} {
			if tally[action] > 0 {
				parts = append(parts, fmt.Sprintf("%d %s", tally[action], action))
			}
		}
		a.line("In the target: %s", strings.Join(parts, ", "))
	}
	for _, sql := range ddl {
		a.showDDL(sql, len(results) == 1)
	}
	a.showEstimate(results[0].Plan.Total)
	if len(narrowed) > 0 {
		a.heading("Types that hold less in the target; a value that does not fit is held, never cut (see --column-type)")
	}
	for _, g := range narrowed {
		a.line("  %s: %s", g.text, some(g.tables))
	}
	a.showMisfits(results)
	a.showObstacles(results)
	a.showGrants("Missing privileges in the target", privileges)
}

// ddlToken steps over quoted names and text.
var ddlToken = regexp.MustCompile(`"[^"]*"|'[^']*'|` + "`[^`]*`" + `|, |[()]`)

// showDDL prints a statement, and with spread gives each column of a new table a line.
func (a *app) showDDL(sql string, spread bool) {
	depth, start, indent := 0, 0, "  "
	for _, at := range ddlToken.FindAllStringIndex(sql, -1) {
		token, end := sql[at[0]:at[1]], at[1]
		if token == "(" {
			depth++
		}
		if spread && strings.HasPrefix(sql, "CREATE TABLE") && depth == 1 && strings.Contains("(, )", token) {
			next := "    "
			if token == ")" {
				end, next = at[0], "  "
			}
			a.line("%s%s", indent, sql[start:end])
			start, indent = end, next
		}
		if token == ")" {
			depth--
		}
	}
	a.line("%s%s;", indent, sql[start:])
}

func (a *app) showEstimate(e probe.Estimate) {
	size := func(n int64) string { return humanize.Bytes(uint64(n)) }
	cycle := "no --max-rows-per-second is set; reading every row takes the source about " + span(max(e.ScanSeconds, 0.001))
	if rate := a.settings.MaxRowsPerSecond; rate > 0 {
		cycle = fmt.Sprintf("%s, for %s rows at %s a second", probe.Seconds(e.ShortestCycleSeconds), count(e.Rows), count(rate))
	}
	a.heading("Estimates, from a timed sample")
	for _, line := range [][2]string{
		{"state", size(e.StateBytes)},
		{"queue", "up to " + size(e.QueueBytes) + ", if the target falls behind during the first load"},
		{"target", size(e.TargetBytes) + ", and as much again for each of the previous epoch and one that is loading"},
		{"first load", "about " + span(math.Ceil(e.LoadSeconds)) + " (the target's speed is assumed, not measured)"},
		{"source load", fmt.Sprintf("%s rows/s to keep --cycle; each sync reads at least %s rows (--min-check-rows)",
			count(int64(math.Ceil(e.CycleRowsPerSecond))), count(e.RunRows))},
		{"shortest cycle", cycle},
	} {
		a.line("  %-15s %s", line[0], line[1])
	}
}

// showMisfits tells once of columns that are alike in name, trouble and remedy, with an example from the first.
func (a *app) showMisfits(results []run.Probed) {
	var groups grouping
	first := map[*group]func(){}
	for _, p := range results {
		for _, m := range p.Plan.Misfits {
			if g := groups.add(fmt.Sprint(m.Column, m.Reason, m.Settings, m.Change), p.Table); first[g] == nil {
				first[g] = func() { a.showMisfit(p, m, g.tables[1:]) }
			}
		}
	}
	if len(groups) > 0 {
		a.heading("Values that would not survive; their rows would be held, and a first load would wait for them")
	}
	for _, g := range groups {
		first[g]()
	}
}

func (a *app) showMisfit(p run.Probed, m probe.Misfit, others []string) {
	found := fmt.Sprintf("%s of %s sampled", count(m.Rows), count(p.Plan.SampledRows))
	if p.Plan.SampledAll {
		found = fmt.Sprintf("%s of %s", count(m.Rows), count(p.Plan.SampledRows))
	}
	if m.Value != "" {
		found += ", such as " + m.Value
	}
	if m.Key != "" && m.Key != m.Value {
		found += " at key " + m.Key
	}
	a.line("  %s.%s: %s", p.Table, m.Column, m.Reason)
	detail := func(label, text string) { a.line("    %-14s %s", label, text) }
	detail("rows:", found)
	if len(others) > 0 {
		detail("also in:", some(others))
	}
	if m.Change != "" {
		detail("to keep them:", "change the target's column to "+m.Change)
	}
	for _, s := range m.Settings {
		label := "to alter them:"
		if s.Lossless {
			label = "to keep them:"
		}
		detail(label, "--"+s.Name+" "+run.ShellWord(s.Value))
	}
	if m.Change == "" && len(m.Settings) == 0 {
		a.line("    no setting alters a key or a cursor: fix the values at the source")
	}
}

// showObstacles says once what holds for several tables, with the remedy of the first.
func (a *app) showObstacles(results []run.Probed) {
	var obstacles grouping
	for _, p := range results {
		for _, o := range p.Plan.Obstacles {
			obstacles.add(strings.Replace(o.Reason, "table "+p.Plan.Table+" ", "table ", 1), p.Table).suggest(o.Remedy)
		}
	}
	a.showGroups("In the way", obstacles, len(results))
}

// showGrants prints every statement once, as a block to paste.
func (a *app) showGrants(title string, groups grouping) {
	if len(groups) > 0 {
		a.heading(title)
	}
	var told []string
	for _, g := range groups {
		a.line("  -- %s", g.text)
		for _, sql := range g.remedies {
			if !slices.Contains(told, sql) {
				told = append(told, sql)
				a.line("  %s", sql)
			}
		}
	}
}

// showVerdict is the last line of a probe with a target.
func (a *app) showVerdict(results []run.Probed) {
	var waiting []string
	planned := false
	for _, p := range results {
		if planned = planned || p.Plan != nil; p.Plan == nil || !p.Plan.Ready {
			waiting = append(waiting, p.Table)
		}
	}
	switch {
	case !planned:
	case len(waiting) == 0:
		a.heading("Ready to sync. Nothing was created.")
	case len(results) == 1:
		a.heading("Not ready to sync. Nothing was created.")
	default:
		a.heading(fmt.Sprintf("%d of %d tables are ready to sync, and these are not: %s. Nothing was created.", len(results)-len(waiting), len(results), some(waiting)))
	}
}
