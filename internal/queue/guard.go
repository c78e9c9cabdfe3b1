package queue

import (
	"context"

	"etlctl/internal/state"
	"etlctl/internal/task"
)

// credit is the deletes that may still go out on the strength of the last count of the source.
type credit struct {
	counted bool
	left    int64
}

// cheapCount is the size up to which the source is counted before even one delete.
const cheapCount = 200_000

// judge returns an error unless the source's present size makes these deletes believable. It returns the baseline to
// store with them, which an approval lowers so that later runs need none.
func (q *Queue) judge(ctx context.Context, t *state.Table, deletes int64) (baseline int64, err error) {
	if !q.credit.counted && t.Sum.Count > cheapCount {
		q.credit = credit{counted: true, left: task.FreeDeletes}
	}
	if q.credit.left -= deletes; deletes == 0 || q.credit.left >= 0 {
		return t.Baseline, nil
	}
	size := t.Sum.Count - deletes
	if !q.Origin.Partial() {
		if size, err = q.Origin.Source.Count(ctx, q.Origin.Query()); err != nil {
			return 0, err
		}
	}
	before := t.Baseline
	if before == 0 && size == 0 {
		before = t.Sum.Count
	}
	if err := q.Guard.Judge(before, size); err != nil {
		return 0, err
	}
	// The source may be emptied at any moment, so one count vouches for a hundredth of it at most.
	q.credit = credit{counted: true, left: min(size-q.Guard.Floor(before), size/100)}
	if q.Guard.Allowed {
		q.credit.left = t.Sum.Count
		return min(size, before), nil
	}
	return t.Baseline, nil
}
