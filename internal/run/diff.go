package run

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"etlctl/internal/pace"
	"etlctl/internal/source"
	"etlctl/internal/target"
	"etlctl/reconcile"
)

// DiffOrder is what diff is to do.
type DiffOrder struct {
	// Target is the side that is checked. Run.Target is nil where that cannot be written, as with a file.
	Target source.Keyed
	// Rows, which may be nil, is told each difference, from any goroutine.
	Rows func(table string, r reconcile.Record) error
}

// Compared is diff's result for a table.
type Compared struct {
	Outcome
	// Report is nil if the comparison failed.
	*reconcile.Report
	TargetTable string `json:"targetTable,omitempty"`
	// OnlyIn is source or target for a table that the other side lacks.
	OnlyIn string `json:"onlyIn,omitempty"`
	// MissingColumns are those that only the source has, and ExtraColumns those that only the target has.
	MissingColumns []string `json:"missingColumns,omitempty"`
	ExtraColumns   []string `json:"extraColumns,omitempty"`
	Notes          []string `json:"notes,omitempty"`
	Seconds        float64  `json:"seconds"`
}

func (c *Compared) equal() bool {
	return c.Equal() && c.OnlyIn == "" && len(c.MissingColumns)+len(c.ExtraColumns) == 0
}

// diffing is one diff over many tables.
type diffing struct {
	*Run
	DiffOrder
	// to is DiffOrder.Target.
	to source.Keyed
}

// pair is a table and its counterpart in the target. Its task is nil unless this run's state syncs the one to the other.
type pair struct {
	*stored
	d *diffing
	// targetOnly says that the source has no such table.
	targetOnly bool
	// targetWhere is the condition for the target's rows.
	targetWhere string
	ledger      target.Ledger

	meter    pace.Meter
	progress tracker
	result   Compared
	failure  error
}

// Diff compares each table with the target's. Its own error is one that concerns them all.
func (r *Run) Diff(ctx context.Context, order DiffOrder) ([]Compared, error) {
	r.init()
	d := &diffing{Run: r, DiffOrder: order, to: order.Target}
	if d.to == nil {
		return nil, needs("target")
	}
	var pairs []*pair
	if err := retry(ctx, r.Settings, r.Log, func() (err error) {
		pairs, err = d.gather(ctx)
		return err
	}); err != nil {
		return nil, err
	}
	for _, p := range pairs {
		p.meter.Limit = r.limit
		p.progress = r.Progress.track(p.Name.String(), &p.meter)
	}
	r.each(ctx, len(pairs), func(i int) { pairs[i].run(ctx) })
	results := make([]Compared, len(pairs))
	for i, p := range pairs {
		results[i] = p.conclude(ctx)
	}
	return inOrder(results), nil
}

func (p *pair) run(ctx context.Context) {
	defer p.progress.end()
	defer func(start time.Time) { p.result.Seconds += time.Since(start).Seconds() }(time.Now())
	if p.failure = cmp.Or(p.Err, ctx.Err()); p.failure == nil {
		_, p.failure = p.compare(ctx, &p.result, p.stream)
	}
}

func (p *pair) conclude(ctx context.Context) Compared {
	c := p.result
	c.Outcome, c.Seconds = Conclude(ctx, p.Name.String(), p.failure), float64(int64(c.Seconds*1000))/1000
	if p.TargetName != (source.Name{}) {
		c.TargetTable = p.TargetName.String()
	}
	switch {
	case p.failure != nil:
	case c.equal():
		c.Status = StatusEqual
	default:
		c.Status = StatusDifferent
	}
	return c
}

func (p *pair) retry(ctx context.Context) func(try func() error) error {
	return func(try func() error) error {
		return retry(ctx, p.Settings, p.d.Log.With("table", p.Name.String()), try)
	}
}

// stream passes a difference on to --rows.
func (p *pair) stream(s *sides, d *reconcile.Difference) error {
	if p.d.Rows == nil {
		return nil
	}
	return p.d.Rows(p.Name.String(), s.terms.Record(d))
}

// compare fills in a result, and tells found of each difference. The sides are nil where no rows could be compared.
func (p *pair) compare(ctx context.Context, into *Compared, found func(*sides, *reconcile.Difference) error) (*sides, error) {
	var s *sides
	err := p.retry(ctx)(func() (err error) {
		*into = Compared{Seconds: into.Seconds}
		if s, err = p.prepare(ctx, into); err == nil && into.OnlyIn != "" {
			err = p.countLone(ctx, s, into)
		}
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case into.OnlyIn != "":
		return s, nil
	case s == nil:
		into.Report = &reconcile.Report{}
		into.Notes = append(into.Notes, "no rows were compared, since the target lacks the columns that identify them")
		return nil, nil
	}
	c := &reconcile.Comparison{Source: s.source, Target: s.target, Tolerances: s.tolerances,
		Found: func(d *reconcile.Difference) error { return found(s, d) }}
	c.Settle, c.Patience = p.settling()
	if p.Table != nil {
		p.progress.begin("diff", p.Table.Rows)
	}
	report, err := c.Run(ctx)
	if err == nil {
		into.Report = &report
	}
	return s, err
}

// settling waits only where there is a reason to: the table is synced, or its rows turn out to be changing.
func (p *pair) settling() (settle, patience time.Duration) {
	switch {
	case p.Settings.Given("settle"):
		return p.Settings.Comparison.Settle, 0
	case p.ledger.Revision > 0:
		settle = time.Second
	}
	return settle, 5 * time.Second
}

// countLone counts the rows of a table that only one side has.
func (p *pair) countLone(ctx context.Context, s *sides, into *Compared) (err error) {
	var r reconcile.Report
	side := "source"
	if p.targetOnly {
		side = "target"
		r.Extra, err = p.d.to.Count(ctx, source.Query{Table: p.Live})
	} else {
		r.Missing, err = s.count(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", side, err)
	}
	r.SourceRows, r.TargetRows, into.Report = r.Missing, r.Extra, &r
	return nil
}
