package main

import (
	"fmt"
	"slices"
	"strings"
)

// grouping gathers the tables of which the same is said, so that 200 tables do not make 200 paragraphs.
type grouping []*group

type group struct {
	text             string
	tables, remedies []string
}

func (g *grouping) add(text, table string) *group {
	i := slices.IndexFunc(*g, func(x *group) bool { return x.text == text })
	if i < 0 {
		i, *g = len(*g), append(*g, &group{text: text})
	}
	(*g)[i].tables = append((*g)[i].tables, table)
	return (*g)[i]
}

func (g *group) suggest(remedy string) {
	if remedy != "" && !slices.Contains(g.remedies, remedy) {
		g.remedies = append(g.remedies, remedy)
	}
}

// some names the first few.
func some(names []string) string {
	const named = 5
	if len(names) <= named {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:named], ", "), len(names)-named)
}

func (a *app) heading(title string) {
	a.line("")
	a.line("%s", title)
}

func (a *app) showGroups(title string, groups grouping, all int) {
	if len(groups) == 0 {
		return
	}
	a.heading(title)
	for _, g := range groups {
		tables := some(g.tables)
		if len(g.tables) == all && all > 1 {
			tables = "all"
		}
		a.line("  %s", g.text)
		a.line("    tables: %s", tables)
		if len(g.remedies) == 1 {
			a.steps("    lift:", g.remedies[0])
		} else if len(g.remedies) > 1 {
			a.steps("    lift, for "+g.tables[0]+":", g.remedies[0])
		}
	}
}

// showStep prints a step of a remedy, and folds at its commas a statement that lists many tables.
func (a *app) showStep(indent, step string) {
	const long, width = 400, 100
	start, hanging := 0, indent+"  "
	for _, at := range ddlToken.FindAllStringIndex(step, -1) {
		if len(step) > long && step[at[0]:at[1]] == ", " && at[1]-start > width {
			a.line("%s%s", indent, step[start:at[1]])
			start, indent = at[1], hanging
		}
	}
	a.line("%s%s", indent, step[start:])
}
