package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"etlctl/internal/config"
	"etlctl/internal/run"
	"etlctl/internal/task"
)

func (a *app) probe() *cobra.Command {
	return a.command(&cobra.Command{
		Use:   "probe",
		Short: "Report what the source offers, and the mode that follows",
		Long: `Check what the source offers for each table, choose its mode, and say why each better mode was
passed over, what that costs and what would lift it. It needs only SELECT, and creates nothing.

With a target it also shows the DDL that would run, the sampled values that would not survive,
missing privileges, and estimates of disk, load time and source load.`,
		Example: `  etlctl probe --source postgres://ro@db1/shop
  etlctl probe --source postgres://ro@db1/shop --table orders
  etlctl probe --source postgres://ro@db1/shop --target mysql://etl@db2/copy --max-rows-per-second 20000`,
	}, spec{shown: config.Reading | config.Choosing | config.Shaping, previews: true, do: func(ctx context.Context, r *run.Run) error {
		results, err := r.Probe(ctx)
		report(a, results, a.showProbe)
		return err
	}})
}

func (a *app) showProbe(results []run.Probed) {
	reported := slices.DeleteFunc(slices.Clone(results), func(p run.Probed) bool { return p.Report == nil })
	if len(reported) == 1 {
		a.showOne(reported[0])
	} else if len(reported) > 1 {
		a.showMany(reported)
	}
	a.showTargets(reported)
	var grants grouping
	for _, p := range results {
		for _, sql := range p.Grants {
			grants.add(p.Error, p.Table).suggest(sql)
		}
	}
	a.showGrants("Missing privileges in the source", grants)
	a.showVerdict(results)
}

// manyRows is the size from which hash buckets are worth a mention.
const manyRows = 1_000_000

func (a *app) showOne(p run.Probed) {
	mode := string(p.Mode)
	if p.Cursor != "" {
		mode += " on " + p.Cursor
	}
	a.line("%s: %s rows, mode %s", p.Table, count(p.Rows), mode)
	a.line("  %s", p.Guarantee)
	a.line("")
	var rows [][]string
	for _, c := range p.Capabilities {
		rows = append(rows, []string{c.Name, string(c.Verdict), c.Detail})
	}
	a.table("  ", []string{"CAPABILITY", "FOUND", ""}, rows)
	told := map[string]bool{"": true}
	for i, f := range p.Fallbacks {
		if i > 0 && f.Reason == p.Fallbacks[i-1].Reason {
			continue
		}
		a.line("")
		a.line("  Not %s: %s", modesWith(p.Fallbacks, f.Reason), f.Reason)
		a.line("    cost: %s", f.Cost)
		if told[f.Remedy] = true; f.Remedy != "" {
			a.steps("    lift:", f.Remedy)
		}
	}
	for _, c := range p.Capabilities {
		if c.Remedy != "" && !slices.ContainsFunc(p.Fallbacks, func(f task.Fallback) bool { return strings.Contains(f.Remedy, c.Remedy) }) && !told[c.Remedy] {
			told[c.Remedy] = true
			a.line("")
			a.steps("  For "+c.Name+":", c.Remedy)
		}
	}
	if p.BucketDDL != "" && p.Rows >= manyRows {
		a.line("")
		a.steps("  Optional, for hash buckets with --bucket-column etl_bucket (it rewrites the table):", p.BucketDDL)
	}
	for _, warning := range p.Warnings {
		a.line("")
		a.line("  Warning: %s", warning)
	}
}

func modesWith(fallbacks []task.Fallback, reason string) string {
	var modes []string
	for _, f := range fallbacks {
		if f.Reason == reason {
			modes = append(modes, string(f.Mode))
		}
	}
	return strings.Join(modes, ", ")
}

// notable leaves out the modes that were passed over only because they are never guessed, or for the first one's reason.
func notable(fallbacks []task.Fallback) (some []task.Fallback) {
	for i, f := range fallbacks {
		if f.Mode != task.Version && f.Mode != task.Append && (i == 0 || f.Reason != fallbacks[0].Reason) {
			some = append(some, f)
		}
	}
	return some
}

// passedOver says why f and those like it were passed over, and at what cost.
func passedOver(all []task.Fallback, f task.Fallback) string {
	return modesWith(all, f.Reason) + ": " + f.Reason + "; so " + f.Cost
}

// showMany gives each table a line, and says once what holds for several.
func (a *app) showMany(results []run.Probed) {
	var rows [][]string
	var fallbacks, warnings grouping
	planned := slices.ContainsFunc(results, func(p run.Probed) bool { return p.Plan != nil })
	modes, total := map[task.Mode]int{}, int64(0)
	for _, p := range results {
		cells := []string{p.Table, count(p.Rows), string(p.Mode), cmp.Or(strings.Join(p.Key, ", "), "-"), cmp.Or(p.Cursor, "-")}
		if p.Plan != nil {
			cells = append(cells, string(p.Plan.Action))
		} else if planned {
			cells = append(cells, "-")
		}
		for _, c := range p.Capabilities {
			cells = append(cells, string(c.Verdict))
		}
		rows, total = append(rows, cells), total+p.Rows
		modes[p.Mode]++
		for _, f := range notable(p.Fallbacks) {
			fallbacks.add(passedOver(p.Fallbacks, f), p.Table).suggest(f.Remedy)
		}
		for _, warning := range p.Warnings {
			warnings.add(warning, p.Table)
		}
	}
	header := []string{"TABLE", ">ROWS", "MODE", "KEY", "CURSOR"}
	if planned {
		header = append(header, "TARGET")
	}
	a.table("", append(header, "LOG", "VERSION", "TIME", "STABLE", "SNAPSHOT", "PAGING", "DELETES", "ALTER"), rows)
	var tally []string
	for _, mode := range task.Chain {
		if modes[mode] > 0 {
			tally = append(tally, fmt.Sprintf("%d %s", modes[mode], mode))
		}
	}
	a.line("")
	a.line("%d tables, %s rows: %s", len(results), count(total), strings.Join(tally, ", "))
	a.showGroups("Passed over", fallbacks, len(results))
	a.showGroups("Warnings", warnings, len(results))
	a.line("")
	a.line("version and append are declared, never guessed. For one table in full, add --table NAME; for all, --json.")
}
