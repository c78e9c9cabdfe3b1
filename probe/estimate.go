package probe

import (
	"cmp"
	"math"

	"etlctl/batch"
	"etlctl/internal/digest"
	"etlctl/internal/row"
)

// Estimate is what syncing some tables would take, scaled up from their samples.
type Estimate struct {
	Rows int64 `json:"rows"`
	// StateBytes is for fingerprints. QueueBytes is for batches, if the target took none during the first load.
	StateBytes int64 `json:"stateBytes"`
	QueueBytes int64 `json:"queueBytes"`
	// TargetBytes is for one epoch.
	TargetBytes int64 `json:"targetBytes"`
	// ScanSeconds is how long the source takes to send every row once, and LoadSeconds how long the first sync takes.
	ScanSeconds float64 `json:"scanSeconds"`
	LoadSeconds float64 `json:"loadSeconds"`
	// CycleRowsPerSecond is the reading that keeps the cycle, and RunRows the least that each sync reads besides.
	CycleRowsPerSecond float64 `json:"cycleRowsPerSecond"`
	RunRows            int64   `json:"runRows"`
	// ShortestCycleSeconds is what the rate limit permits; 0 without one.
	ShortestCycleSeconds int64 `json:"shortestCycleSeconds"`
}

const (
	// stateFloor is the state of an empty table, and entryBytes what a fingerprint takes there besides its key's own part.
	stateFloor, entryBytes = 72 << 10, 20
	// The target cannot be timed without writing to it. A load takes about loadFactor times as long as a bare read of
	// its rows, and setupSeconds and setupTrips round trips besides.
	loadFactor, setupSeconds, setupTrips = 4, 0.02, 30
)

// Estimate scales a sample up to a table of this many rows. overhead is the target's for each row.
func (in *Inspection) Estimate(s *Sample, rows int64, overhead int, p Pace) (Estimate, error) {
	t, sampled := in.Task, s.Rows.Len()
	if s.Whole {
		rows = int64(sampled)
	}
	b := &batch.Batch{Columns: t.Columns, Rows: s.Rows, Ops: make([]batch.Op, sampled)}
	b.Entries.AddRows(t.Hasher(), s.Rows, t.KeyAt())
	encoded, err := batch.EncodedSize(b)
	state, stored := 0, overhead*sampled
	var previous row.Key
	for r := range sampled {
		if key := b.Entries.Key(r); len(key) > 0 {
			state, previous = state+entryBytes+len(key)-digest.SharedPrefix(previous, key), key
		}
		for col, c := range t.Columns {
			stored += storedBytes(s.Rows.At(r, col), c.Type)
		}
	}
	scale := float64(rows) / float64(max(sampled, 1))
	e := Estimate{Rows: rows, StateBytes: stateFloor + int64(scale*float64(state)), TargetBytes: int64(scale * float64(stored)),
		QueueBytes: min(int64(scale*float64(encoded)), p.QueueBytes), ScanSeconds: s.Delay.Seconds() + scale*s.Took.Seconds(),
		CycleRowsPerSecond: p.demand(rows), RunRows: min(rows, p.CheckRows)}
	e.LoadSeconds = setupSeconds + setupTrips*s.Delay.Seconds() + loadFactor*scale*s.Took.Seconds()
	return Total([]Estimate{e}, p.RowsPerSecond), err
}

func storedBytes(v row.Value, t row.Type) int {
	switch {
	case v.IsNull():
		return 0
	case v.Kind.HasBytes():
		return len(v.Bytes) + 1
	case v.Kind == row.Bool:
		return 1
	}
	return cmp.Or(t.Bits/8, 8)
}

// Total is the estimate for tables that are synced in one run, under one limit on rows a second, or 0 for none.
func Total(each []Estimate, rowsPerSecond int64) (e Estimate) {
	for _, one := range each {
		e.Rows, e.RunRows = e.Rows+one.Rows, e.RunRows+one.RunRows
		e.StateBytes, e.QueueBytes, e.TargetBytes = e.StateBytes+one.StateBytes, e.QueueBytes+one.QueueBytes, e.TargetBytes+one.TargetBytes
		e.ScanSeconds, e.LoadSeconds = e.ScanSeconds+one.ScanSeconds, e.LoadSeconds+one.LoadSeconds
		e.CycleRowsPerSecond += one.CycleRowsPerSecond
	}
	if rowsPerSecond > 0 {
		e.ShortestCycleSeconds = shortestCycle(e.Rows, rowsPerSecond)
		e.LoadSeconds = max(e.LoadSeconds, float64(e.Rows)/float64(rowsPerSecond))
	}
	for _, f := range []*float64{&e.ScanSeconds, &e.LoadSeconds, &e.CycleRowsPerSecond} {
		*f = math.Round(*f*1e4) / 1e4
	}
	return e
}
