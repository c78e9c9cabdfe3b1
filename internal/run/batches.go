package run

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"etlctl/batch"
	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/state"
)

// BatchInfo is one batch of a table. Manifest is nil if it cannot be read.
type BatchInfo struct {
	Outcome
	ID string `json:"id"`
	// Queued says that it awaits the target; any other is only kept for a while.
	Queued bool `json:"queued"`
	*batch.Manifest
	// Records is filled by ShowBatch.
	Records []Record `json:"records,omitempty"`

	dir, checksum string
}

// Record is one of a batch's. Row maps column names to their text, and NULL to nil.
type Record struct {
	Operation string             `json:"operation"`
	Key       string             `json:"key"`
	Row       map[string]*string `json:"row,omitempty"`
}

func rowText(columns row.Columns, rows *row.Chunk, r int) map[string]*string {
	values := map[string]*string{}
	for col, c := range columns {
		if values[c.Name] = nil; !rows.At(r, col).IsNull() {
			values[c.Name] = new(rows.At(r, col).String())
		}
	}
	return values
}

func recordOf(b *batch.Batch, i int) Record {
	r := Record{Operation: b.Ops[i].String()}
	if key := b.Entries.Key(i); len(key) > 0 {
		r.Key = key.String()
	}
	if b.Ops[i] != batch.Delete {
		r.Row = rowText(b.Columns, b.Rows, i)
	}
	return r
}

const damagedBatchRemedy = "the next sync or apply rebuilds the table by itself"

// batches lists the table's queue, and the applied batches that are still kept, oldest first.
func (t *stored) batches(ctx context.Context) []BatchInfo {
	var all []BatchInfo
	add := func(p state.Pending, queued bool) {
		info := BatchInfo{ID: p.BatchID, Queued: queued, dir: t.store.BatchDir()}
		m, err := batch.ReadManifest(info.dir, p.BatchID)
		if info.checksum = cmp.Or(p.Checksum, m.Checksum); err == nil {
			info.Manifest = &m
		}
		info.Outcome = t.concludeBatch(ctx, info, err)
		all = append(all, info)
	}
	files, _ := os.ReadDir(t.store.BatchDir()) // a queued batch that is missing shows below
	for _, f := range files {
		if id, ok := strings.CutSuffix(f.Name(), ".json"); ok && !t.queued(id) {
			add(state.Pending{Receipt: state.Receipt{BatchID: id}}, false)
		}
	}
	for _, p := range t.record.Queue {
		add(p, true)
	}
	return all
}

func (t *stored) queued(id string) bool {
	return slices.ContainsFunc(t.record.Queue, func(p state.Pending) bool { return p.BatchID == id })
}

// concludeBatch is the outcome of reading a batch. One that was applied and removed meanwhile is no trouble.
func (t *stored) concludeBatch(ctx context.Context, info BatchInfo, err error) Outcome {
	if errors.Is(err, batch.ErrDamaged) {
		now := *t
		now.record, _ = t.store.Load(ctx)
		if _, statErr := os.Stat(info.dir + "/" + info.ID + ".json"); !now.queued(info.ID) && statErr != nil {
			err = nil
		} else if info.Queued {
			err = fault.New(fault.Failed, err, damagedBatchRemedy)
		}
	}
	return Conclude(ctx, t.Name.String(), err)
}

// Batches lists the tables' batches. With verify it reads each whole, as apply would.
func (r *Run) Batches(ctx context.Context, verify bool) ([]BatchInfo, error) {
	tables, err := r.selectStored(ctx)
	var all []BatchInfo
	for _, t := range tables {
		if t.Err != nil {
			all = append(all, BatchInfo{Outcome: Conclude(ctx, t.Name.String(), t.Err)})
			continue
		}
		for _, info := range t.batches(ctx) {
			if verify && info.Manifest != nil {
				_, err := batch.Read(info.dir, info.ID, info.checksum)
				info.Outcome = t.concludeBatch(ctx, info, cmp.Or(ctx.Err(), err))
			}
			all = append(all, info)
		}
	}
	return all, err
}

// ShowBatch returns a batch with its first records, or all for a limit of 0.
func (r *Run) ShowBatch(ctx context.Context, id string, limit int) (BatchInfo, error) {
	all, err := r.Batches(ctx, false)
	i := slices.IndexFunc(all, func(info BatchInfo) bool { return strings.EqualFold(info.ID, id) })
	if i < 0 {
		return BatchInfo{}, cmp.Or(err, fault.Fail("see etlctl batch list; applied batches go after --keep-batches", "there is no batch %s", id))
	}
	info := all[i]
	b, err := batch.Read(info.dir, info.ID, info.checksum)
	for i := 0; err == nil && i < b.Len() && (limit == 0 || i < limit); i++ {
		info.Records = append(info.Records, recordOf(b, i))
	}
	return info, err
}
