package reconcile

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

// Source is what a target is compared with: a Table, a state's Prints, a Digest or a Remote.
type Source interface {
	// scan runs while the target is read.
	scan(context.Context) error
	// narrow gives the comparison its suspects, once both sides have been scanned.
	narrow(context.Context, *Comparison) error
	// look tells what there is under a batch's ids now.
	look(context.Context, *batch, *sightings) error
	// costly says that looks should be few and large.
	costly() bool
	// release frees what the scan left.
	release()
}

// Comparison compares one table. It is used once.
type Comparison struct {
	Source Source
	Target *Table
	// Tolerances are by column; nil is exact.
	Tolerances []Tolerance
	// Settle is how long a difference must last. Patience takes its place, if longer, once a row is seen to change.
	Settle, Patience time.Duration
	// Found, which may be nil, is told each difference. What it is given is valid during the call.
	Found func(*Difference) error

	report   Report
	suspects *suspects
	columns  []columnTally
	strip    *strip
	samples  [2]*spool
}

// Run returns an error unless every row of both sides was read.
func (c *Comparison) Run(ctx context.Context) (Report, error) {
	c.suspects, c.columns = &suspects{}, make([]columnTally, len(c.Target.Columns))
	if c.Tolerances == nil {
		c.Tolerances = make([]Tolerance, len(c.columns))
	}
	defer func() {
		c.Source.release()
		c.Target.release()
		c.suspects.reset()
	}()
	if err := both(ctx, c.Source.scan, c.Target.scan); err != nil {
		return Report{}, err
	}
	scanned := time.Now()
	c.report.terms, c.samples[inTarget] = c.Target.Terms, &c.Target.spool
	c.report.TargetRows, c.report.NullKeys.Target = c.Target.spool.rows, c.Target.spool.nullKeys
	err := c.Source.narrow(ctx, c)
	if err == nil && c.suspects.count > 0 && len(c.Target.Key) > 0 {
		c.strip, err = newStrip(c.samples)
	}
	if err == nil {
		c.Source.release()
		c.Target.release()
		err = c.settle(ctx, scanned)
	}
	if err != nil {
		return Report{}, err
	}
	c.explain()
	return c.report, nil
}

// scanned notes the scan of a source that was read here.
func (c *Comparison) scanned(s *spool) {
	c.report.SourceRows, c.report.NullKeys.Source, c.samples[inSource] = s.rows, s.nullKeys, s
}

// both does the same to the two sides at once.
func both(ctx context.Context, source, target func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for name, work := range map[string]func(context.Context) error{"source": source, "target": target} {
		group.Go(func() error {
			if err := work(ctx); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
	}
	return group.Wait()
}
