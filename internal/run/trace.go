package run

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"slices"
	"strings"

	"etlctl/batch"
	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/state"
	"etlctl/internal/target"
	"etlctl/internal/task"
)

// Trace is all that is known of one key.
type Trace struct {
	Outcome
	Key string `json:"key"`
	// Verdict says where the row stands, and what happens next.
	Verdict string   `json:"verdict"`
	Columns []string `json:"columns"`
	// Source is shaped, as it would be sent. State has only the fingerprint of what was.
	Source Sighting `json:"source"`
	State  Sighting `json:"state"`
	Target Sighting `json:"target"`
	// Queue has the key's records in the batches that wait or are still kept, oldest first.
	Queue []QueuedRecord `json:"queue"`
	Held  *HeldRow       `json:"held,omitempty"`
}

// Sighting is a row in one place. Error says why that could not be asked.
type Sighting struct {
	Present     bool               `json:"present"`
	Fingerprint string             `json:"fingerprint,omitempty"`
	Row         map[string]*string `json:"row,omitempty"`
	Error       string             `json:"error,omitempty"`
}

// QueuedRecord is a record, with its batch.
type QueuedRecord struct {
	BatchID  string `json:"batchId"`
	Sequence int64  `json:"sequence"`
	Channel  string `json:"channel"`
	Queued   bool   `json:"queued"`
	Record
}

// Trace looks one key up in the source, the state, the queue and the target. values are the key's, as text.
func (r *Run) Trace(ctx context.Context, values []string) (*Trace, error) {
	tables, err := r.selectStored(ctx)
	if err != nil {
		return nil, err
	}
	if len(tables) != 1 {
		return nil, fault.Fail("name it with --table", "trace takes one table, not %d", len(tables))
	}
	j := (&work{Run: r, Order: Order{Command: Apply}}).newJob(tables[0])
	if j.Err != nil || j.task == nil {
		return nil, cmp.Or(j.Err, errNoBaseline)
	}
	key, err := parseKey(j.task, values)
	if err != nil {
		return nil, err
	}
	t := &Trace{Outcome: Conclude(ctx, j.Name.String(), nil), Key: key.String(), Columns: j.task.Columns.Names(), Queue: []QueuedRecord{}}
	t.Source = sight(j.task, key, func(emit source.Emit) error {
		if r.Source == nil {
			return needs("source")
		}
		if err := j.open(ctx); err != nil {
			return err
		}
		return j.q.Origin.Find(ctx, []row.Key{key}, emit)
	})
	t.Target = sight(j.task, key, func(emit source.Emit) error { return j.findInTarget(ctx, key, emit) })
	if err := j.store.View(ctx, func(tx *state.Tx) error {
		sent := tx.Walk(key)
		if sent.Seek(key) {
			t.State = Sighting{Present: true, Fingerprint: hex.EncodeToString(sent.Fingerprint[:])}
		}
		return sent.Err()
	}); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(j.record.Held, func(h target.Held) bool { return bytes.Equal(h.Key, key) }); i >= 0 {
		t.Held = new(heldRow(j.record.Held[i]))
	}
	if err := t.searchQueue(j.batches(ctx), key); err != nil {
		return nil, err
	}
	t.Verdict = t.verdict()
	return t, nil
}

func parseKey(t *task.Task, values []string) (row.Key, error) {
	if len(t.Key) == 0 {
		return nil, fault.Fail("use etlctl diff", "the table has no key")
	}
	if len(values) != len(t.Key) {
		return nil, fault.Fail("give a value for each, in that order", "the key is (%s)", strings.Join(t.Key, ", "))
	}
	var key row.Tuple
	for i, c := range t.Columns.Pick(t.KeyAt()) {
		kind := c.Type.Kind
		if kind == row.Mixed {
			kind = row.Int
		}
		key = append(key, row.Parse(kind, []byte(values[i])))
	}
	return key.Key(), nil
}

func sight(t *task.Task, key row.Key, find func(source.Emit) error) (s Sighting) {
	if err := find(func(rows *row.Chunk) error {
		for r := range rows.Len() {
			if bytes.Equal(rows.AppendKey(nil, r, t.KeyAt()), key) {
				f := t.Hasher().Fingerprint(rows, r)
				s = Sighting{Present: true, Fingerprint: hex.EncodeToString(f[:]), Row: rowText(t.Columns, rows, r)}
			}
		}
		return nil
	}); err != nil {
		return Sighting{Error: err.Error()}
	}
	return s
}

func (j *job) findInTarget(ctx context.Context, key row.Key, emit source.Emit) error {
	name, to := j.record.TargetTable, j.w.Target
	if to == nil {
		return needs("target")
	}
	if j.record.Target != to.Address() {
		return fault.Fail("", "this state has not synced the table to %s", to.Address())
	}
	tables, err := to.Describe(ctx, []source.Name{name})
	if err != nil || tables[name] == nil {
		return err
	}
	m, err := task.NewMirror(j.task, tables[name])
	if err != nil {
		return err
	}
	return m.Find(ctx, to, m.Query(), []row.Key{key}, emit)
}

func (t *Trace) searchQueue(batches []BatchInfo, key row.Key) error {
	for _, info := range batches {
		b, err := batch.Read(info.dir, info.ID, info.checksum)
		if err != nil && info.Queued {
			return fault.New(fault.Failed, err, damagedBatchRemedy)
		}
		for i := 0; err == nil && i < b.Len(); i++ {
			if bytes.Equal(b.Entries.Key(i), key) {
				t.Queue = append(t.Queue, QueuedRecord{info.ID, b.Manifest.Sequence, b.Manifest.Channel, info.Queued, recordOf(b, i)})
			}
		}
	}
	return nil
}

func (t *Trace) verdict() string {
	switch {
	case t.Held != nil:
		return "held: " + t.Held.Reason
	case t.Source.Error == "" && t.Source.Fingerprint != t.State.Fingerprint:
		return "changed at the source, and not read yet: etlctl wheel-scan --all finds it now"
	case slices.ContainsFunc(t.Queue, func(r QueuedRecord) bool { return r.Queued }):
		return "read, and queued for the target: etlctl apply writes it"
	case t.Target.Error == "" && t.Target.Fingerprint != t.State.Fingerprint:
		return "the target does not hold what was sent: etlctl sync --verify-every 0 repairs it"
	case t.Source.Error != "" || t.Target.Error != "":
		return "in step, as far as could be seen"
	case !t.State.Present:
		return "absent everywhere"
	}
	return "in step"
}
