package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"etlctl/internal/fault"
	"etlctl/internal/source"
	"etlctl/internal/task"
	"etlctl/reconcile"
)

// gatherDigest pairs a digest file's table with the target's.
func (d *diffing) gatherDigest(ctx context.Context) ([]*pair, error) {
	name := d.Digest.Contract.Dataset
	from := newCatalog(source.Listing{Schema: name.Schema, Tables: []source.Name{name}})
	if names, _ := from.choose(d.Settings); names == nil {
		return nil, reconcile.Mismatch("dataset", "name that table with --table, and the target's with --target-table",
			"the digest is of %s, which is not among the chosen tables", name)
	}
	return d.gatherNames(ctx, from, nil, from.Tables, nil)
}

// gatherRemote pairs the tables that the other end of the link offers with the target's.
func (d *diffing) gatherRemote(ctx context.Context) ([]*pair, error) {
	offer, err := d.Link.List(reconcile.Wish{Tables: d.Settings.Tables})
	if err != nil {
		return nil, err
	}
	from := newCatalog(source.Listing{Schema: offer.Schema, Database: offer.Database, Tables: offer.Tables})
	names, unmatched := from.choose(d.Settings)
	if len(names)+len(unmatched) == 0 {
		return nil, fault.Fail("check its --source and --table, and --exclude-table", "the source command has no table to compare")
	}
	if offer.Partial {
		return d.gatherNames(ctx, from, nil, names, unmatched)
	}
	return d.gatherNames(ctx, from, from, names, unmatched)
}

// gatherNames is gather for a source that is known only by its tables' names. whole is nil unless those are all.
func (d *diffing) gatherNames(ctx context.Context, from, whole *catalog, names []source.Name, unmatched []string) ([]*pair, error) {
	listing, err := d.to.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("target: %w", err)
	}
	var pairs []*pair
	for _, name := range names {
		pairs = append(pairs, d.newPair(&stored{Subject: &Subject{Name: name, Settings: d.Config.Table(from.matcher(name))}}))
	}
	for _, pattern := range unmatched {
		pairs = append(pairs, d.newPair(&stored{Subject: &Subject{Name: source.Name{Table: pattern}, Err: from.missing("the source", pattern)}}))
	}
	if pairs, err = d.locate(ctx, listing, whole, pairs); err != nil {
		return nil, err
	}
	return pairs, checkTolerances(pairs)
}

// readContract returns the other host's side, once this one agrees with its contract.
func (p *pair) readContract(ctx context.Context) (*sides, error) {
	s, rules := &sides{}, p.Settings.Rules
	var c reconcile.Contract
	if file := p.d.Digest; file != nil {
		c, s.source, s.count = file.Contract, file, func(context.Context) (int64, error) { return file.Rows(), nil }
	} else {
		remote, err := p.d.Link.Open(p.Name)
		if err != nil {
			return nil, err
		}
		remote.Fetch = p.d.Rows != nil || p.d.Repair || len(p.Settings.Comparison.Tolerances) > 0 || p.Settings.Choices.TimeZone != ""
		c, s.source, s.count = remote.Contract, remote, remote.Count
	}
	s.terms = c.Terms()
	s.task = &task.Task{Key: c.Key, Read: s.terms.Columns}
	var err error
	if s.task.Rules, err = (task.Rules{Rename: rules.Rename, MarkDeleted: rules.MarkDeleted}).For(s.task.Read, c.Key); err != nil {
		return nil, err
	}
	if err := s.task.Shape(); err != nil {
		return nil, err
	}
	if err := p.d.bindTarget(ctx, p, s.task.Read); err != nil {
		return nil, err
	}
	return s, p.agree(c, s.task)
}

func (p *pair) agree(c reconcile.Contract, t *task.Task) error {
	asked, at := p.Settings, c.Boundary
	key := make([]string, len(asked.Choices.Key))
	for i, name := range asked.Choices.Key {
		if key[i] = name; t.Read.Match(name) >= 0 {
			key[i] = t.Read[t.Read.Match(name)].Name
		}
	}
	if len(key) > 0 && !slices.Equal(slices.Sorted(slices.Values(key)), slices.Sorted(slices.Values(c.Key))) {
		return reconcile.Mismatch("key", "give both sides the same --key", "the source's is (%s), and this side's (%s)", strings.Join(c.Key, ", "), strings.Join(key, ", "))
	}
	if asked.Rules.Where != at.Where && !asked.Given("target-where") {
		return reconcile.Mismatch("boundary", "give both sides the same --where, or the target its own with --target-where",
			"the source's rows are those where %q, and this side's where %q", at.Where, asked.Rules.Where)
	}
	for _, name := range t.Read.Names() {
		if (task.Rules{Masks: asked.Rules.Masks}).Hides(t.Read, name) && !slices.Contains(c.Masked, name) {
			return reconcile.Mismatch("masked", "give the --mask to etlctl digest", "the source's side does not mask the column %s", name)
		}
	}
	if p.Live == nil {
		return nil
	}
	var lone Compared
	p.matchColumns(t, &lone)
	for _, column := range t.Read {
		if name := column.Name; (task.Rules{Include: asked.Rules.Include, Exclude: asked.Rules.Exclude}).Hides(t.Read, name) && !slices.Contains(lone.MissingColumns, name) {
			lone.MissingColumns = append(lone.MissingColumns, name)
		}
	}
	const remedy = "leave it out on that side with --exclude-column, or pair it with --column"
	if len(lone.MissingColumns) > 0 {
		return reconcile.Mismatch("schema", remedy, "only the source's side has the column %s", strings.Join(lone.MissingColumns, ", "))
	}
	if len(lone.ExtraColumns) > 0 {
		return reconcile.Mismatch("schema", remedy, "only the target has the column %s", strings.Join(lone.ExtraColumns, ", "))
	}
	if l := p.ledger; at.State != "" && l.Owner == at.State && (l.Epoch != at.Epoch || l.Sequence != at.Sequence) {
		p.note("the digest is as of epoch %d, sequence %d, and the target is at epoch %d, sequence %d", at.Epoch, at.Sequence, l.Epoch, l.Sequence)
	}
	return nil
}
