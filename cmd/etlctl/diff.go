package main

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"etlctl/internal/config"
	"etlctl/internal/fault"
	"etlctl/internal/run"
	"etlctl/reconcile"
)

// diffFlags are those that say what one diff does, and so are no settings.
type diffFlags struct {
	rows, repair, dryRun, massDelete bool
	against, digest, command         string
}

func (a *app) diff() *cobra.Command {
	var f diffFlags
	c := &cobra.Command{
		Use:   "diff",
		Short: "Compare source and target exactly, and repair the target",
		Long: `Read both sides and compare every row, on any two engines. It needs no state and no earlier run,
and exits 0 if the tables are equal and 1 if they differ. Only --repair writes, and only the target.`,
		Example: `  etlctl diff --source postgres://ro@db1/shop --target mysql://etl@db2/copy
  etlctl diff --source "$A" --target "$B" --table orders --repair --dry-run > repair.sql
  etlctl diff --source-command 'ssh db1 etlctl digest --serve --source postgres:///shop' --target "$B"`,
		PreRunE: func(c *cobra.Command, _ []string) error { return f.check(c.Flags().Changed) },
	}
	flags := c.Flags()
	flags.BoolVar(&f.rows, "rows", false, "print every difference as a line of JSON")
	flags.BoolVar(&f.repair, "repair", false, "make the target equal, and check again")
	flags.BoolVar(&f.dryRun, "dry-run", false, "with --repair, print the SQL and change nothing")
	flags.BoolVar(&f.massDelete, "allow-mass-delete", false, "with --repair, send the deletes of a source that is much smaller")
	flags.StringVar(&f.against, "against", "source", "`what` to check the target against: source, or the fingerprints in the state")
	flags.StringVar(&f.digest, "digest", "", "compare with a `file` from etlctl digest, or - for standard input")
	flags.StringVar(&f.command, "source-command", "", "compare with a shell `command` that runs etlctl digest --serve")
	return a.command(c, spec{shown: config.Reading | config.Shaping | config.Comparing, writes: func() bool { return f.repair && !f.dryRun },
		do: func(ctx context.Context, r *run.Run) error { return a.compare(ctx, r, f) }})
}

func (f *diffFlags) check(given func(flag string) bool) error {
	elsewhere := given("digest") || given("source-command")
	switch {
	case f.against != "source" && f.against != "state":
		return fault.Fail("give --against source or --against state", "--against: %q is neither", f.against)
	case given("digest") && f.digest == "", given("source-command") && f.command == "":
		return fault.Fail("check the variable that it comes from", "--digest or --source-command is empty")
	case given("digest") && given("source-command"), elsewhere && (given("source") || f.against == "state"):
		return fault.Fail("keep one", "--source, --digest, --source-command and --against state each say what to compare with")
	case f.dryRun && !f.repair:
		return fault.Fail("add --repair to see its SQL; without that, diff changes nothing anyway", "--dry-run goes with --repair")
	case f.dryRun && f.rows:
		return fault.Fail("keep one", "--dry-run and --rows both write to standard output")
	case f.repair && given("digest"):
		return fault.Fail("use --source or --source-command", "a digest file has no rows to repair with")
	}
	return nil
}

func (a *app) compare(ctx context.Context, r *run.Run, f diffFlags) (err error) {
	order, stream := run.DiffOrder{Target: r.Compared, AgainstState: f.against == "state", Repair: f.repair}, newDiffStream(a.out)
	if r.Approvals.MassDelete = f.massDelete; r.Target != nil {
		order.Target = r.Target
	}
	if f.rows {
		order.Rows = stream.row
	}
	if f.dryRun {
		order.SQL = stream.statement
	}
	if f.digest != "" {
		if order.Digest, err = readDigest(f.digest); err != nil {
			return err
		}
	}
	if f.command != "" {
		var hangUp func()
		if order.Link, hangUp, err = a.dial(ctx, f.command); err != nil {
			return err
		}
		defer hangUp()
	}
	results, err := r.Diff(ctx, order)
	if f.rows {
		stream.shapes(results)
	}
	// What is streamed has standard output to itself, unless the summary is JSON Lines too.
	if err = cmp.Or(err, stream.flush()); f.dryRun || f.rows && !a.settings.JSON {
		a.out = a.errOut
	}
	report(a, results, a.showDiff)
	return err
}

func readDigest(path string) (*reconcile.Digest, error) {
	if path == "-" {
		return reconcile.ReadDigest(os.Stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Fail("check --digest", "read the digest: %w", err)
	}
	defer file.Close()
	return reconcile.ReadDigest(file)
}
