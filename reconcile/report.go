package reconcile

import (
	"cmp"
	"slices"
	"strings"

	"etlctl/internal/digest"
	"etlctl/internal/row"
)

// Kind is how a row differs.
type Kind string

// Kinds.
const (
	Missing Kind = "missing" // only the source has it
	Extra   Kind = "extra"   // only the target has it
	Changed Kind = "changed"
)

// Difference is one row that differs, or several that are alike.
type Difference struct {
	Kind Kind
	Rows int64
	// Key is empty for a table without one, and for a key that a digest file holds only the start of.
	Key row.Key
	// Ambiguous says that the key does not single the row out: there is none, it has a NULL, or it repeats.
	Ambiguous bool
	// Source and Target are the rows; empty where a side has none, or does not show its rows.
	Source, Target row.Tuple
	// Columns are the positions at which a changed row differs, where both rows are known.
	Columns []int
}

// Report is what a comparison found.
type Report struct {
	Missing int64 `json:"missing"`
	Extra   int64 `json:"extra"`
	Changed int64 `json:"changed"`
	// InFlight rows differed at first, and then caught up or kept changing. Tolerated rows differ within a tolerance.
	InFlight   int64 `json:"inFlight"`
	Tolerated  int64 `json:"tolerated"`
	SourceRows int64 `json:"sourceRows"`
	TargetRows int64 `json:"targetRows"`
	// DuplicateKeys counts the keys that more than one row has, and NullKeys the rows with NULL in their key.
	DuplicateKeys    PerSide `json:"duplicateKeys,omitzero"`
	DuplicateSamples []Cells `json:"duplicateSamples,omitempty"`
	NullKeys         PerSide `json:"nullKeys,omitzero"`
	// Columns has those in which changed rows differ, worst first.
	Columns []ColumnReport `json:"columns,omitempty"`
	Samples []Record       `json:"samples,omitempty"`
	Strip   *Strip         `json:"strip,omitempty"`
	// AtLeast says that the rows could not be named, and that the sum of the counts is a lower bound.
	AtLeast bool `json:"atLeast,omitempty"`
	// OverCapacity says that a digest file is the cause of that. Buckets are then the leaves of its tree that differ.
	OverCapacity bool  `json:"overCapacity,omitempty"`
	Buckets      []int `json:"buckets,omitempty"`

	terms   Terms
	sampled map[Kind]int
}

// PerSide is a count for each side.
type PerSide struct {
	Source int64 `json:"source"`
	Target int64 `json:"target"`
}

// ColumnReport is one column's differences.
type ColumnReport struct {
	Name string `json:"name"`
	Rows int64  `json:"rows"`
	// Hint names a cause that explains nearly all of them.
	Hint string `json:"hint,omitempty"`
}

// Equal reports whether no row differs.
func (r *Report) Equal() bool { return r.Missing+r.Extra+r.Changed == 0 && !r.AtLeast }

const samplesOfAKind = 5

func (r *Report) duplicate(key id, rows [2]int64) {
	if rows[inSource] > 1 {
		r.DuplicateKeys.Source++
	}
	if rows[inTarget] > 1 {
		r.DuplicateKeys.Target++
	}
	if len(r.DuplicateSamples) < samplesOfAKind {
		r.DuplicateSamples = append(r.DuplicateSamples, r.terms.keyCells(key.key()))
	}
}

// atLeast counts the fewest differences that two sums allow.
func (r *Report) atLeast(source, target digest.Sum) {
	switch r.AtLeast = r.AtLeast || source != target; {
	case source.Count > target.Count:
		r.Missing += source.Count - target.Count
	case source.Count < target.Count:
		r.Extra += target.Count - source.Count
	case source != target:
		r.Changed++
	}
}

// count records a difference that is real.
func (c *Comparison) count(d *Difference) error {
	r := &c.report
	switch d.Kind {
	case Missing:
		r.Missing += d.Rows
	case Extra:
		r.Extra += d.Rows
	case Changed:
		r.Changed += d.Rows
	}
	for _, col := range d.Columns {
		c.columns[col].add(d.Source[col], d.Target[col])
	}
	if r.sampled == nil {
		r.sampled = map[Kind]int{}
	}
	if r.sampled[d.Kind] < samplesOfAKind {
		r.sampled[d.Kind]++
		r.Samples = append(r.Samples, r.terms.Record(d))
	}
	if c.strip != nil && len(d.Key) > 0 {
		c.strip.add(d.Key, d.Rows)
	}
	if c.Found == nil {
		return nil
	}
	return c.Found(d)
}

func (c *Comparison) explain() {
	r := &c.report
	for col, tally := range c.columns {
		if tally.rows > 0 {
			r.Columns = append(r.Columns, ColumnReport{Name: r.terms.Columns[col].Name, Rows: tally.rows,
				Hint: strings.ReplaceAll(tally.hint(), "COLUMN", r.terms.Columns[col].Name)})
		}
	}
	slices.SortStableFunc(r.Columns, func(a, b ColumnReport) int { return cmp.Compare(b.Rows, a.Rows) })
	if c.strip != nil && !r.Equal() {
		r.Strip = c.strip.result(r.terms)
	}
}
