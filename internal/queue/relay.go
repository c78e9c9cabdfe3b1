package queue

import (
	"context"
	"time"

	"etlctl/batch"
)

// slowTarget is how long a sealer waits for the target before it leaves a batch to be read back from disk.
const slowTarget = 2 * time.Second

type relay struct {
	sealed chan *batch.Batch
	ended  chan struct{}
	err    error // set before ended is closed
}

// Relay hands each batch that is sealed from now on to apply, from memory, while the next is being read. apply must
// first apply any earlier ones, and all when given nil; it may use the batch until it returns again.
// finish ends the relay, and returns once the queue is applied.
func (q *Queue) Relay(ctx context.Context, apply func(context.Context, *batch.Batch) error) (finish func() error) {
	r := &relay{sealed: make(chan *batch.Batch), ended: make(chan struct{})}
	q.relay = r
	passed := false
	go func() {
		defer close(r.ended)
		var earlier *batch.Batch
		for b := range r.sealed {
			if passed, r.err = true, apply(ctx, b); r.err != nil {
				return
			}
			if earlier != nil {
				q.batches.put(earlier)
			}
			earlier = b
		}
	}()
	return func() error {
		close(r.sealed)
		<-r.ended
		if q.relay = nil; r.err != nil || !passed {
			return r.err
		}
		return apply(ctx, nil)
	}
}

// pass gives a sealed batch to the relay, if there is one. With a crowded queue it waits for as long as that takes.
func (q *Queue) pass(ctx context.Context, b *batch.Batch, crowded bool) error {
	if q.relay != nil {
		var patience <-chan time.Time
		if !crowded {
			patience = time.After(slowTarget)
		}
		select {
		case q.relay.sealed <- b:
			return nil
		case <-q.relay.ended:
			return q.relay.err
		case <-ctx.Done():
			return ctx.Err()
		case <-patience:
		}
	}
	q.batches.put(b)
	return nil
}
