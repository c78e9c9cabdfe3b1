package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"etlctl/internal/run"
)

func (a *app) batch() *cobra.Command {
	c := &cobra.Command{
		Use:     "batch",
		Short:   "Inspect the queue",
		Example: "  etlctl batch list --table orders",
		Args:    knownCommand,
		RunE:    showHelp,
	}
	listing := func(verify bool) spec {
		return spec{do: func(ctx context.Context, r *run.Run) error {
			batches, err := r.Batches(ctx, verify)
			if err == nil {
				report(a, batches, a.showBatches)
			}
			return err
		}}
	}
	c.AddCommand(
		a.command(&cobra.Command{Use: "list", Short: "List the batches that wait, and the applied ones that are still kept",
			Example: "  etlctl batch list --table orders"}, listing(false)),
		a.batchShow(),
		a.command(&cobra.Command{Use: "verify", Short: "Check each batch's checksum, and that it can be read whole",
			Example: "  etlctl batch verify"}, listing(true)))
	return c
}

func (a *app) batchShow() *cobra.Command {
	var limit uint
	c := &cobra.Command{Use: "show ID", Short: "Show a batch's manifest and records", Args: arguments(1, 1, "one batch ID"),
		Example: "  etlctl batch show 01JGZ4M6T3X8R5Q2W9N7B1C0DE --limit 5"}
	c.Flags().UintVar(&limit, "limit", 20, "`number` of records to show; 0 for all")
	return a.command(c, spec{do: func(ctx context.Context, r *run.Run) error {
		info, err := r.ShowBatch(ctx, c.Flags().Arg(0), int(limit))
		if err == nil {
			report(a, []run.BatchInfo{info}, a.showBatch)
		}
		return err
	}})
}

func (a *app) showBatches(batches []run.BatchInfo) {
	var rows [][]string
	for _, b := range batches {
		if b.ID == "" {
			continue // the table's own error, which is told below
		}
		cells := []string{b.Table, b.ID, b.Status, map[bool]string{true: "queued", false: "kept"}[b.Queued]}
		if m := b.Manifest; m != nil {
			cells = append(cells, count(m.Epoch), count(m.Sequence), m.Channel, count(m.InsertCount), count(m.UpdateCount), count(m.DeleteCount),
				humanize.Bytes(uint64(m.ByteLength)), ago(m.CreatedAt))
		}
		rows = append(rows, cells)
	}
	if len(batches) == 0 {
		a.line("no batches")
	}
	a.table("", []string{"TABLE", "BATCH", "STATUS", "STATE", ">EPOCH", ">SEQUENCE", "CHANNEL", ">INSERTS", ">UPDATES", ">DELETES", ">SIZE", "SEALED"}, rows)
}

func (a *app) showBatch(one []run.BatchInfo) {
	a.showBatches(one)
	b := one[0]
	a.line("")
	a.line("task version %d, schema %s, %s, %s", b.TaskVersion, b.SchemaID, b.DataURI, b.Checksum)
	if b.PartitionID+b.CursorFrom+b.CursorTo != "" {
		a.line("partition %q, cursor from %q to %q", b.PartitionID, b.CursorFrom, b.CursorTo)
	}
	a.line("")
	var rows [][]string
	for _, r := range b.Records {
		var values []string
		for _, name := range slices.Sorted(maps.Keys(r.Row)) {
			values = append(values, name+"="+cellText(r.Row[name]))
		}
		rows = append(rows, []string{r.Operation, r.Key, strings.Join(values, " ")})
	}
	a.table("", []string{"OPERATION", "KEY", "ROW"}, rows)
	if more := b.RecordCount - len(b.Records); more > 0 {
		a.line("and %s more; --limit 0 shows all", count(more))
	}
}

// cellText quotes a value, cut short, so that it cannot be taken for NULL.
func cellText(value *string) string {
	if value == nil {
		return "NULL"
	}
	if text := []rune(*value); len(text) > 60 {
		return fmt.Sprintf("%q…", string(text[:60]))
	}
	return fmt.Sprintf("%q", *value)
}
