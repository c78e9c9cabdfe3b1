package run

import (
	"context"

	"etlctl/internal/config"
	"etlctl/probe"
)

// Probed is probe's result for a table. Report is nil after an error.
type Probed struct {
	Outcome
	*probe.Report
}

// Probe reports what the source offers for each table. It creates nothing, anywhere.
func (r *Run) Probe(ctx context.Context) ([]Probed, error) {
	s, err := r.selectTables(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.checkLogs(ctx, s.sound()); err != nil {
		return nil, err
	}
	inspections := make([]*probe.Inspection, len(s.subjects))
	var drafted []*probe.Inspection
	for i, sub := range s.subjects {
		if sub.Err != nil {
			continue
		}
		inspections[i] = &probe.Inspection{Subject: r.probeSubject(sub, nil)}
		if inspections[i].Task, sub.Err = probe.Draft(inspections[i].Subject); sub.Err == nil {
			drafted = append(drafted, inspections[i])
		}
	}
	if err := probe.Inspect(ctx, r.Source, drafted); err != nil {
		return nil, err
	}
	results := make([]Probed, len(s.subjects))
	r.each(ctx, len(results), func(i int) {
		sub, err := s.subjects[i], s.subjects[i].Err
		if err == nil {
			err = inspections[i].Complete(ctx, r.Source)
		}
		if err == nil {
			results[i].Report, err = inspections[i].Report(ctx, r.Source, paceOf(sub.Settings))
		}
		results[i].Outcome = Conclude(ctx, sub.Name.String(), err)
	})
	return results, nil
}

func paceOf(s config.Settings) probe.Pace {
	return probe.Pace{Cycle: s.Cycle, Overlap: s.Overlap, RowsPerSecond: s.MaxRowsPerSecond}
}
