package run

import (
	"context"
	"encoding/hex"
	"io"
	"slices"

	"etlctl/internal/fault"
	"etlctl/internal/source"
	"etlctl/reconcile"
)

// DigestOrder is what digest is to do.
type DigestOrder struct {
	// FromState reads the state's fingerprints in place of the source.
	FromState bool
	Capacity  int
	// Write stores the file, and returns its size.
	Write func(io.WriterTo) (int64, error)
}

// Digested is digest's result.
type Digested struct {
	Outcome
	Rows     int64  `json:"rows"`
	Capacity int    `json:"capacity"`
	Root     string `json:"root"`
	Bytes    int64  `json:"bytes"`
	// Epoch and Sequence are those of a digest from the state.
	Epoch    int64 `json:"epoch,omitempty"`
	Sequence int64 `json:"sequence,omitempty"`
}

// MakeDigest writes the digest file of the one chosen table.
func (r *Run) MakeDigest(ctx context.Context, order DigestOrder) (Digested, error) {
	r.init()
	read := r.digestSource
	if order.FromState {
		read = r.digestState
	}
	d, err := read(ctx, order.Capacity)
	if err != nil {
		return Digested{}, err
	}
	root, at := d.Root(), d.Contract.Boundary
	size, err := order.Write(d)
	return Digested{Outcome: Conclude(ctx, d.Contract.Dataset.String(), nil), Rows: d.Rows(), Capacity: d.Capacity,
		Root: hex.EncodeToString(root[:]), Bytes: size, Epoch: at.Epoch, Sequence: at.Sequence}, err
}

func oneTable(chosen int) error {
	if chosen == 1 {
		return nil
	}
	return fault.Fail("name one with --table", "a digest file is of one table, and %d are chosen", chosen)
}

func (r *Run) digestState(ctx context.Context, capacity int) (*reconcile.Digest, error) {
	tables, err := r.selectStored(ctx)
	if err != nil {
		return nil, err
	}
	if err := oneTable(len(tables)); err != nil {
		return nil, err
	}
	t := tables[0]
	switch {
	case t.Err != nil:
		return nil, t.Err
	case t.task == nil:
		return nil, errNoBaseline
	case len(t.task.Key) == 0:
		return nil, fault.Fail("make the digest from --source", "the state keeps only the sum of a table without a key")
	}
	prints := &reconcile.Prints{Store: t.store, TaskVersion: t.task.Version}
	return prints.Digest(ctx, reconcile.TermsOf(t.task).Contract(t.Name, ""), capacity)
}

func (r *Run) digestSource(ctx context.Context, capacity int) (*reconcile.Digest, error) {
	h := &host{Run: r}
	offer, err := h.List(ctx, reconcile.Wish{})
	if err != nil {
		return nil, err
	}
	if err := oneTable(len(offer.Tables)); err != nil {
		return nil, err
	}
	table, contract, err := h.Open(ctx, offer.Tables[0])
	if err != nil {
		return nil, err
	}
	return table.Digest(ctx, contract, capacity)
}

// Serve offers the chosen tables of the source over a stream, until its input ends.
func (r *Run) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	r.init()
	return reconcile.Serve(ctx, in, out, &host{Run: r})
}

// host is a reconcile.Host. What it offers, and under which rules, is for this side's settings alone to say.
type host struct {
	*Run
	offered []*Subject
}

func (h *host) List(ctx context.Context, w reconcile.Wish) (offer reconcile.Offer, err error) {
	var s *selection
	if err := retry(ctx, h.Settings, h.Log, func() (err error) {
		s, err = h.selectTables(ctx, false)
		return err
	}); err != nil {
		return offer, err
	}
	offer = reconcile.Offer{Schema: s.Schema, Database: s.Database, Partial: len(h.Settings.Tables)+len(h.Settings.ExcludeTables) > 0 || h.Settings.Shard.Count > 0}
	h.offered = nil
	for _, sub := range s.subjects {
		if sub.Table == nil {
			return offer, sub.Err
		}
		if len(w.Tables) == 0 || slices.ContainsFunc(w.Tables, s.matcher(sub.Name)) {
			offer.Tables, h.offered = append(offer.Tables, sub.Name), append(h.offered, sub)
		}
	}
	return offer, nil
}

func (h *host) Open(ctx context.Context, name source.Name) (*reconcile.Table, reconcile.Contract, error) {
	i := slices.IndexFunc(h.offered, func(sub *Subject) bool { return sub.Name == name })
	if i < 0 {
		return nil, reconcile.Contract{}, fault.Fail("check its --table", "the table %s is not on offer", name)
	}
	sub := *h.offered[i]
	p := (&diffing{Run: h.Run}).newPair(h.load(ctx, &sub))
	if p.Err != nil {
		return nil, reconcile.Contract{}, p.Err
	}
	if p.forgetForeignTask(); p.task != nil {
		p.inheritRules()
	}
	p.meter.Limit = h.limit
	h.Progress.track(name.String(), &p.meter).begin("digest", p.Table.Rows)
	s, err := p.openSource(ctx, p.keyed(p.Settings.Choices.Key), false)
	if err != nil {
		return nil, reconcile.Contract{}, err
	}
	return p.sourceTable(ctx, s), s.terms.Contract(name, p.targetWhere), nil
}
