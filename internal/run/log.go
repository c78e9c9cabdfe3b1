package run

import (
	"context"
	"errors"
	"slices"
	"time"

	"etlctl/internal/fault"
	"etlctl/internal/queue"
	"etlctl/internal/source"
	"etlctl/internal/state"
	"etlctl/internal/task"
)

// followLog reads the source's log once for all the tables that follow it. It comes before all else, so that no
// snapshot keeps it waiting. Whatever goes wrong for a table is left for that table's own run to mend or report.
func (w *work) followLog(ctx context.Context) {
	following := func(j *job) bool {
		return j.Err == nil && j.task != nil && j.task.Mode == task.CDC && !j.record.Rejoin &&
			(j.record.Phase == state.Live || j.record.Phase == state.Loading)
	}
	jobs := slices.DeleteFunc(slices.Clone(w.jobs), func(j *job) bool { return !following(j) })
	leases := make([]state.Lease, len(jobs))
	defer func() {
		for _, lease := range leases {
			lease.Release()
		}
	}()
	w.each(ctx, len(jobs), func(i int) {
		j := jobs[i]
		err := retry(ctx, j.Settings, j.log, func() error { return j.prepare(ctx) })
		if err == nil && following(j) && w.Command != Incr {
			leases[i], err = j.store.Try(state.IncrLease)
		}
		if err == nil && following(j) {
			err = j.open(ctx)
		}
		j.setback = err
	})
	jobs = slices.DeleteFunc(jobs, func(j *job) bool { return j.setback != nil || !following(j) })
	_ = retry(ctx, w.Settings, w.Log, func() error { // each table keeps its own error
		w.followOnce(ctx, jobs)
		jobs = slices.DeleteFunc(jobs, func(j *job) bool { return fault.ClassOf(j.setback) != fault.Transient })
		if len(jobs) == 0 {
			return nil
		}
		return jobs[0].setback
	})
}

func (w *work) followOnce(ctx context.Context, jobs []*job) {
	if len(jobs) == 0 {
		return
	}
	queues, finish := make([]*queue.Queue, len(jobs)), make([]func() error, len(jobs))
	for i, j := range jobs {
		j.progress.begin("log", 0)
		if queues[i], finish[i] = j.q, func() error { return nil }; j.sink != nil {
			finish[i] = j.q.Relay(ctx, j.sink.Drain)
		}
	}
	start := time.Now()
	errs := w.follower.Follow(ctx, queues)
	for i, j := range jobs {
		// What the target refused is still queued, and the table's own run meets it again.
		j.setback = errs[i]
		if applyErr := finish[i](); errors.Is(errs[i], source.ErrGap) {
			j.setback = j.void(ctx, errs[i].Error())
		} else if applyErr != nil {
			j.prepared = false
		}
		j.result.Seconds += time.Since(start).Seconds()
		if fault.ClassOf(j.setback) == fault.Decision && j.prepared {
			j.Err = j.setback
		}
	}
}
