package main

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"etlctl/internal/config"
	"etlctl/internal/run"
)

func (a *app) init() *cobra.Command {
	var path string
	c := a.command(&cobra.Command{
		Use:   "init",
		Short: "Write a commented " + config.DefaultFile + " from a probe",
		Long: `Probe the source and the target, and write a settings file from which sync runs: the settings
given here, and an entry for each table. Passwords become variables. It never overwrites a file.`,
		Example: `  etlctl init --source postgres://ro@db1/shop --target mysql://etl@db2/copy --table 'public.*'`,
		// Here --config names the file to write, so none is read.
		PreRunE: func(c *cobra.Command, _ []string) error {
			path = cmp.Or(c.Flag("config").Value.String(), os.Getenv(config.Variable("config")), config.DefaultFile)
			return c.Flags().Set("config", os.DevNull)
		},
	}, spec{shown: config.Reading | config.Choosing | config.Shaping, previews: true, do: func(ctx context.Context, r *run.Run) error {
		results, err := r.Init(ctx, path)
		report(a, results, a.showBegun)
		return err
	}})
	c.Flag("config").Usage = "settings `file` to write (default: ./" + config.DefaultFile + ")"
	return c
}

func (a *app) showBegun(results []run.Begun) {
	if len(results) == 0 {
		return
	}
	var listed, waiting []string
	for _, r := range results {
		if r.Error == "" {
			if listed = append(listed, r.Table); !r.Ready {
				waiting = append(waiting, r.Table)
			}
		}
	}
	file, option := results[0].File, ""
	if file != config.DefaultFile {
		option = " --config " + run.ShellWord(file)
	}
	a.line("Wrote %s, for %s.", file, some(listed))
	if len(results[0].Export) > 0 {
		a.heading("It holds no secret. Before you use it:")
	}
	for _, e := range results[0].Export {
		a.line("  export %s=...   # %s", e.Name, e.Meaning)
	}
	if len(waiting) > 0 {
		a.heading("Something must be settled first for " + some(waiting) + ": see etlctl probe" + option)
	}
	a.heading("Then: etlctl sync" + option)
}
