package run

import (
	"context"
	"slices"

	"etlctl/internal/source"
	"etlctl/probe"
)

// inspectNew asks the source about all the tables that are about to get their first task, in a few statements for each
// worker. Where that fails, each table asks for itself and so gets its own error.
func (w *work) inspectNew(ctx context.Context) {
	if _, unbound := w.Source.(source.Binder); unbound || w.Command != Sync && w.Command != Snapshot {
		return
	}
	jobs := slices.DeleteFunc(slices.Clone(w.jobs), func(j *job) bool { return j.Err != nil || j.prior() != nil })
	const fewest = 16
	groups := slices.Collect(slices.Chunk(jobs, max(fewest, len(jobs)/int(w.Settings.Workers)+1)))
	w.each(ctx, len(groups), func(i int) {
		var asking []*job
		var all []*probe.Inspection
		for _, j := range groups[i] {
			subject := w.probeSubject(j.Subject, nil)
			if draft, err := probe.Draft(subject); err == nil {
				asking, all = append(asking, j), append(all, &probe.Inspection{Subject: subject, Task: draft})
			}
		}
		if len(all) < 2 || probe.Inspect(ctx, w.Source, all) != nil {
			return
		}
		for n, j := range asking {
			j.facts = &all[n].Facts
		}
	})
}

// inspect gives a draft its facts.
func (j *job) inspect(ctx context.Context, in *probe.Inspection) error {
	known := j.facts
	if j.facts = nil; known == nil || in.Prior != nil {
		return probe.Inspect(ctx, j.w.Source, []*probe.Inspection{in})
	}
	in.Facts = *known
	return nil
}
