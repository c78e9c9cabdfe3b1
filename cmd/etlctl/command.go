package main

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"etlctl/internal/config"
	"etlctl/internal/fault"
	"etlctl/internal/run"
)

// app is one invocation's output, and the statuses that it has reported.
type app struct {
	out, errOut io.Writer
	settings    config.Settings
	statuses    map[string]bool
	bar         *bar
}

// spec is what commands differ in.
type spec struct {
	// shown are the groups of settings that the help lists.
	shown config.Group
	// approvals adds their flags.
	approvals bool
	// writes reports whether the target may be written; nil means never.
	writes func() bool
	// previews says that the target is looked at as a sync would find it.
	previews bool
	// endless reports whether it runs until a signal, and minds --timeout itself; nil means never.
	endless func() bool
	do      func(context.Context, *run.Run) error
}

func always() bool { return true }

// command gives a command every setting as a flag, and runs it with the databases that they name.
func (a *app) command(c *cobra.Command, s spec) *cobra.Command {
	flags := c.Flags()
	flags.SortFlags = false
	var approvals run.Approvals
	if s.approvals {
		flags.BoolVar(&approvals.Adopt, "adopt", false, "take over a target table that has rows or another owner")
		flags.BoolVar(&approvals.MassDelete, "allow-mass-delete", false, "send the deletes of a source that has shrunk")
		flags.BoolVar(&approvals.AcceptChange, "accept-change", false, "migrate and resume a paused table")
	}
	file := flags.String("config", "", "settings `file` (default: ./"+config.DefaultFile+")")
	given := map[string][]string{}
	if s.shown&config.Shaping != 0 {
		s.shown |= config.Records
	}
	for _, setting := range config.Registry {
		flag := flags.VarPF(&flagValue{setting, given}, setting.Name, "", setting.Help)
		flag.DefValue, flag.Hidden = setting.Default, setting.Group&(s.shown|config.Common) == 0
		if setting.Shape == config.Switch {
			flag.NoOptDefVal = "true"
		}
	}
	if c.Args == nil {
		c.Args = noArguments
	}
	c.RunE = func(c *cobra.Command, _ []string) error {
		a.settings.JSON = len(given["json"]) > 0 && given["json"][0] == "true"
		cfg, err := config.Load(*file, given)
		if err != nil {
			return err
		}
		a.settings = cfg.Run()
		r := &run.Run{Config: cfg, Settings: a.settings, Approvals: approvals, Log: a.logger()}
		closeAll, err := connect(r, s.writes != nil && s.writes(), s.previews)
		defer closeAll()
		if r.Compared != nil && s.shown&config.Comparing == 0 {
			err = fault.Fail("give a database; etlctl diff compares with a file", "--target: a file cannot be written")
		}
		if err != nil {
			return err
		}
		ctx := c.Context()
		if s.endless == nil || !s.endless() {
			var cancel context.CancelFunc
			ctx, cancel = a.limited(ctx)
			defer cancel()
			a.showProgress(&r.Progress)
			defer a.hideProgress()
		}
		if err := s.do(ctx, r); err != nil {
			a.trouble(run.Conclude(ctx, "", err))
		}
		return nil
	}
	return c
}

func noArguments(c *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return fault.Fail("name tables with --table, and put wildcards in quotes", "%s takes no arguments", c.Name())
}

// arguments accepts from least to most of them, and otherwise says what they are.
func arguments(least, most int, what string) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if least <= len(args) && len(args) <= most {
			return nil
		}
		example, _, _ := strings.Cut(c.Example, "\n")
		return fault.Fail("for example: "+strings.TrimSpace(example), "%s takes %s", c.Name(), what)
	}
}

// knownCommand is for a command that only groups others.
func knownCommand(c *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	remedy := "see " + c.CommandPath() + " --help"
	c.SuggestionsMinimumDistance = 2
	if near := c.SuggestionsFor(args[0]); len(near) > 0 {
		remedy = "did you mean " + strings.Join(near, " or ") + "?"
	}
	return fault.Fail(remedy, "unknown command %q", args[0])
}

func showHelp(c *cobra.Command, _ []string) error { return c.Help() }

// limited returns a context that ends at --timeout, if there is one.
func (a *app) limited(ctx context.Context) (context.Context, context.CancelFunc) {
	if a.settings.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, a.settings.Timeout)
}

// flagValue collects a flag's values as text, for config to check.
type flagValue struct {
	setting config.Setting
	given   map[string][]string
}

var _ pflag.Value = (*flagValue)(nil)

func (f *flagValue) String() string { return "" }

func (f *flagValue) Set(text string) error {
	f.given[f.setting.Name] = append(f.given[f.setting.Name], text)
	return nil
}

func (f *flagValue) Type() string {
	if f.setting.Shape == config.Switch {
		return "bool"
	}
	return "text"
}
