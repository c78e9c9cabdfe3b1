package main

import (
	"context"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"etlctl/internal/config"
	"etlctl/internal/durable"
	"etlctl/internal/fault"
	"etlctl/internal/run"
	"etlctl/reconcile"
)

func (a *app) digest() *cobra.Command {
	var order run.DigestOrder
	var output, from string
	var serve bool
	c := &cobra.Command{
		Use:   "digest",
		Short: "Sum up a table for a diff on another host",
		Long: `Write a small file from which etlctl diff --digest names the rows that differ, or with --serve answer
etlctl diff --source-command over standard input and output. It only reads.`,
		Example: `  etlctl digest --source postgres:///shop --table orders --output orders.digest
  etlctl digest --from state --table orders --output - | ssh db2 etlctl diff --digest - --target mysql:///copy`,
		PreRunE: func(c *cobra.Command, _ []string) error {
			switch given := c.Flags().Changed; {
			case serve && (given("output") || given("capacity") || from == "state"):
				return fault.Fail("leave out --output, --capacity and --from", "--serve answers from the source, over standard input and output")
			case !serve && output == "":
				return fault.Fail("give --output FILE, --output - or --serve", "the digest has nowhere to go")
			case (serve || output == "-") && isTerminal(os.Stdout):
				return fault.Fail("send it to a file or a pipe, and run ssh without -t", "a digest is binary, and standard output is a terminal")
			case given("from") && from != "source" && from != "state":
				return fault.Fail("give --from source or --from state", "--from: %q is neither", from)
			case order.Capacity < 1 || order.Capacity > reconcile.MostCapacity:
				return fault.Fail("for more differences, use diff --source-command", "--capacity must be from 1 to %s", count(reconcile.MostCapacity))
			}
			return nil
		},
	}
	c.Flags().StringVar(&output, "output", "", "`file` to write, or - for standard output")
	c.Flags().IntVar(&order.Capacity, "capacity", 10_000, "`number` of differing rows that the file can name")
	c.Flags().StringVar(&from, "from", "", "`what` to read: source or state (default: the source, if one is set)")
	c.Flags().BoolVar(&serve, "serve", false, "answer etlctl diff --source-command")
	return a.command(c, spec{shown: config.Reading | config.Shaping, do: func(ctx context.Context, r *run.Run) error {
		out := a.out
		if serve || output == "-" {
			a.out = a.errOut
		}
		if serve {
			a.hideProgress()
			return serveUntilDone(ctx, r, out)
		}
		order.FromState = from == "state" || from == "" && r.Source == nil
		order.Write = func(d io.WriterTo) (int64, error) { return writeDigest(d, output, out) }
		made, err := r.MakeDigest(ctx, order)
		if err == nil {
			report(a, []run.Digested{made}, a.showDigest)
		}
		return err
	}})
}

// serveUntilDone also returns while Serve waits for input, which nothing can interrupt.
func serveUntilDone(ctx context.Context, r *run.Run, out io.Writer) error {
	ended := make(chan error, 1)
	go func() { ended <- r.Serve(ctx, os.Stdin, out) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func writeDigest(d io.WriterTo, path string, stdout io.Writer) (size int64, err error) {
	write := func(to io.Writer) (err error) {
		size, err = d.WriteTo(to)
		return err
	}
	// A file is replaced by rename, which must not happen to a device or a pipe.
	switch there, statErr := os.Stat(path); {
	case path == "-":
		err = write(stdout)
	case statErr == nil && !there.Mode().IsRegular():
		return 0, fault.Fail("name a file, or give --output - and redirect it", "--output: %s is not a regular file", path)
	default:
		err = durable.WriteFile(path, write)
	}
	if err != nil {
		return 0, fault.Fail("check --output", "write the digest: %w", err)
	}
	return size, nil
}

func (a *app) showDigest(made []run.Digested) {
	for _, d := range made {
		a.line("%s: %s rows in %s, for up to %s differences", d.Table, count(d.Rows), humanize.Bytes(uint64(d.Bytes)), count(d.Capacity))
		if d.Epoch > 0 {
			a.line("  as of epoch %d, sequence %d", d.Epoch, d.Sequence)
		}
	}
}
