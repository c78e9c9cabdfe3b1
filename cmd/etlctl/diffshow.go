package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"etlctl/internal/row"
	"etlctl/internal/run"
	"etlctl/reconcile"
)

func (a *app) showDiff(results []run.Compared) {
	results = slices.DeleteFunc(slices.Clone(results), func(c run.Compared) bool { return c.Report == nil })
	var rows [][]string
	for _, c := range results {
		var notes []string
		if c.OnlyIn != "" {
			notes = append(notes, "only in the "+c.OnlyIn)
		}
		if m := c.Repaired; m != nil {
			notes = append(notes, "repaired "+count(m.Missing)+" missing, "+count(m.Extra)+" extra and "+count(m.Changed)+" changed")
		}
		if c.AtLeast {
			notes = append(notes, "at least")
		}
		notes = slices.Concat(notes, counted(c.InFlight, "in flight"), counted(c.Tolerated, "within tolerance"), counted(c.WireBytes, "bytes on the wire"))
		rows = append(rows, []string{c.Table, c.Status, count(c.SourceRows), count(c.TargetRows), count(c.Missing), count(c.Extra),
			count(c.Changed), span(c.Seconds), strings.Join(notes, "; ")})
	}
	a.table("", []string{"TABLE", "STATUS", ">SOURCE", ">TARGET", ">MISSING", ">EXTRA", ">CHANGED", ">TIME", ""}, rows)
	for _, c := range results {
		if remarks := remarksOn(c); len(remarks)+len(c.Samples) > 0 {
			a.line("")
			a.line("%s", c.Table)
			for _, remark := range remarks {
				a.line("  %s", remark)
			}
			a.explain(c.Report)
		}
	}
}

func remarksOn(c run.Compared) (remarks []string) {
	if len(c.MissingColumns) > 0 {
		remarks = append(remarks, "columns only in the source: "+strings.Join(c.MissingColumns, ", "))
	}
	if len(c.ExtraColumns) > 0 {
		remarks = append(remarks, "columns only in the target: "+strings.Join(c.ExtraColumns, ", ")+" (--exclude-column leaves one out)")
	}
	perSide := func(n reconcile.PerSide) string {
		return count(n.Source) + " in the source, " + count(n.Target) + " in the target"
	}
	if c.DuplicateKeys != (reconcile.PerSide{}) {
		remark := "duplicate keys: " + perSide(c.DuplicateKeys)
		for i, key := range c.DuplicateSamples {
			remark += [...]string{"; such as ", ", "}[min(i, 1)] + key.Tuple().String()
		}
		remarks = append(remarks, remark)
	}
	if c.NullKeys != (reconcile.PerSide{}) {
		remarks = append(remarks, "rows with a NULL key: "+perSide(c.NullKeys))
	}
	if remarks = append(remarks, c.Notes...); c.Buckets != nil {
		const shown = 32
		remark := count(len(c.Buckets)) + " buckets differ: " + strings.Trim(fmt.Sprint(c.Buckets[:min(shown, len(c.Buckets))]), "[]")
		if len(c.Buckets) > shown {
			remark += " …; --json lists them all"
		}
		remarks = append(remarks, remark)
	}
	return remarks
}

func (a *app) explain(r *reconcile.Report) {
	if s := r.Strip; s != nil {
		a.line("  keys %s |%s| %s", s.From.Tuple(), density(s.Counts), s.To.Tuple())
	}
	var rows [][]string
	for _, c := range r.Columns {
		rows = append(rows, []string{c.Name, count(c.Rows), c.Hint})
	}
	if rows != nil {
		a.line("")
		a.table("  ", []string{"COLUMN", ">ROWS", "HINT"}, rows)
	}
	rows = nil
	for _, s := range slices.SortedStableFunc(slices.Values(r.Samples), func(x, y reconcile.Record) int { return cmp.Compare(x.Kind, y.Kind) }) {
		kind, key := string(s.Kind), "(not named)"
		if s.Rows > 1 {
			kind += " x" + count(s.Rows)
		}
		if s.Key != nil {
			key = s.Key.Tuple().String()
		} else if s.Row != nil {
			key = s.Row.Tuple().String()
		}
		for _, c := range s.Columns {
			from, to := contrast(c.Source, c.Target)
			rows, kind, key = append(rows, []string{kind, key, c.Column, from, to}), "", ""
		}
		if s.Columns == nil {
			rows = append(rows, []string{kind, key, "", "", ""})
		}
	}
	header := []string{"SAMPLE", "KEY", "COLUMN", "SOURCE", "TARGET"}
	if r.Columns == nil {
		clear(header[2:])
	}
	if rows != nil {
		a.line("")
		a.table("  ", header, rows)
	}
}

// contrast shows two values, from near where they part if they are long.
func contrast(a, b row.Value) (string, string) {
	const lead = 20
	x, y := []rune(a.String()), []rune(b.String())
	shared := 0
	for shared < min(len(x), len(y)) && x[shared] == y[shared] {
		shared++
	}
	if shared > 3*lead {
		a, b = row.TextValue("…"+string(x[shared-lead:])), row.TextValue("…"+string(y[shared-lead:]))
	}
	return row.Tuple{a}.String(), row.Tuple{b}.String()
}

// density draws counts: a dot for none, and otherwise a mark whose height goes by the largest.
func density(counts []int64) string {
	marks, most := []rune("·▁▂▃▄▅▆▇█"), max(1, slices.Max(counts))
	var drawn strings.Builder
	for _, n := range counts {
		drawn.WriteRune(marks[(8*n+most-1)/most])
	}
	return drawn.String()
}
