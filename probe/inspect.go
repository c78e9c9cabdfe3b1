package probe

import (
	"cmp"
	"context"
	"slices"

	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/task"
)

// Survey gives a draft the types under which its values are read, where a source's declared types do not bind them.
// Columns that are as the prior task had them keep its types, unless afresh.
func Survey(ctx context.Context, from source.Source, s Subject, t *task.Task, likeTarget, afresh bool) error {
	surveyor, ok := from.(source.Surveyor)
	if !ok {
		return nil
	}
	var surveyed row.Columns
	for i, c := range t.Declared {
		if p := s.Prior; p != nil && !afresh && p.Declared.Index(c.Name) >= 0 && p.Declared[p.Declared.Index(c.Name)].Type.Same(c.Type) {
			t.Read[i].Type = p.Read[p.Declared.Index(c.Name)].Type
			continue
		}
		if surveyed == nil {
			var err error
			if surveyed, err = surveyor.Survey(ctx, s.Table, likeTarget); err != nil {
				return err
			}
		}
		t.Read[i].Type = surveyed[surveyed.Index(c.Name)].Type
	}
	return t.Shape()
}

// Inspection is a draft, with what the source says of its table beyond the catalog.
type Inspection struct {
	Subject
	Task  *task.Task
	Facts source.Facts
}

// Inspect fills in the facts of many tables at once.
func Inspect(ctx context.Context, from source.Source, all []*Inspection) error {
	inspector, ok := from.(source.Inspector)
	if !ok || len(all) == 0 {
		return nil
	}
	subjects := make([]source.Subject, len(all))
	for i, in := range all {
		subjects[i] = source.Subject{Table: in.Table, Key: in.Task.Key, UpdateTime: in.timeColumn()}
		if key := in.Table.Columns.Pick(in.Table.Columns.Indexes(in.Task.Key)); in.Table.Indexed(in.Task.Key) {
			page := source.Query{Table: in.Table, Columns: in.Task.Declared, By: key, Order: source.Ascending, Limit: 10}
			var err error
			if page.After, err = source.Nth(ctx, from, page, source.Descending, 0); err != nil {
				return err
			}
			if page.After != nil && !slices.ContainsFunc(page.After, row.Value.IsNull) {
				subjects[i].Page = &page
			}
		}
	}
	facts, err := inspector.Inspect(ctx, subjects)
	for i := range facts {
		makePasteable(&facts[i])
		all[i].Facts = facts[i]
	}
	return err
}

// timeColumn is the update time that is followed, or else the one that is evident.
func (in *Inspection) timeColumn() string {
	if in.Task.Mode == task.Watermark {
		return in.Task.Cursor
	}
	return in.updateTime()
}

// Complete gives the task its capabilities, and its fallbacks their remedies. It makes a few small reads of the table.
func (in *Inspection) Complete(ctx context.Context, from source.Keyed) error {
	t := in.Task
	t.Fallbacks, t.Capabilities = in.fallbacks(t, in.Facts), nil
	for _, c := range checks {
		finding, err := c.run(ctx, from, in)
		if err != nil {
			return err
		}
		finding = cmp.Or(finding, source.Finding{Verdict: source.Unknown, Detail: "this source does not tell"})
		if !in.helps(c.name) {
			finding.Remedy = ""
		}
		t.Capabilities = append(t.Capabilities, task.Capability{Name: c.name, Finding: finding})
	}
	return nil
}

// helps reports whether bettering a capability would change how the table is synced. etlctl never alters the source,
// and without a key it can follow neither a log nor a cursor.
func (in *Inspection) helps(capability string) bool {
	return capability != alterCheck && (len(in.Task.Key) > 0 || capability == keyCheck || capability == snapshotCheck)
}
