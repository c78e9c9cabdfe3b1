package incr

import (
	"context"

	"etlctl/internal/queue"
	"etlctl/internal/state"
)

// Take queues a table that holds only changes: rows that its filter leaves out are deletes, and absent keys are
// nothing. checkpoint, which may be nil, is stored with the last of them.
func Take(ctx context.Context, q *queue.Queue, name string, checkpoint func(*state.Table)) error {
	// Counting reads it through, so that nothing is sent of a file that goes wrong near its end.
	if _, err := q.Origin.Source.Count(ctx, q.Origin.Query()); err != nil {
		return err
	}
	return readChanges(ctx, q, queue.Label{Channel: "delta", Partition: name}, q.Origin.Query(), checkpoint)
}
