package sink

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/oklog/ulid/v2"

	"etlctl/internal/failpoint"
	"etlctl/internal/fault"
	"etlctl/internal/source"
	"etlctl/internal/target"
	"etlctl/internal/task"
)

// commit makes a change to the ledger and runs write, which may change it further, in one transaction and only if the
// ledger is still as it was read. Either may be nil.
func (s *Sink) commit(ctx context.Context, change func(next *target.Ledger), write func(tx target.Tx, next *target.Ledger) error) error {
	next := s.ledger
	if next.Revision, next.Trash = next.Revision+1, slices.Clone(next.Trash); change != nil {
		change(&next)
	}
	s.confirmed = false
	err := s.Target.Transact(ctx, func(tx target.Tx) error {
		claimed := next
		if err := tx.Claim(ctx, s.Name, s.ledger, next); err != nil || write == nil {
			return err
		}
		if err := write(tx, &next); err != nil || reflect.DeepEqual(next, claimed) {
			return err
		}
		return tx.Record(ctx, s.Name, next)
	})
	if errors.Is(err, target.ErrStale) {
		return fault.New(fault.Transient, err, "make sure that only one state syncs this table")
	}
	if err == nil {
		s.ledger, s.confirmed = next, true
	}
	return err
}

// amend changes the ledger alone.
func (s *Sink) amend(ctx context.Context, change func(next *target.Ledger)) error {
	return s.commit(ctx, change, nil)
}

// claim raises the fence, and sets the ledger to the start of the state's lineage.
func (s *Sink) claim(ctx context.Context, change func(next *target.Ledger)) error {
	if s.ledger.Revision == 0 {
		if err := s.Target.PrepareLedger(ctx, s.Name.Schema); err != nil {
			return err
		}
	}
	foreign := !s.owned()
	return s.amend(ctx, func(next *target.Ledger) {
		next.Owner, next.Fence = s.state.ID, max(next.Fence, s.state.Fence)+1
		next.Epoch, next.Sequence, next.BatchID = s.state.Epoch, s.state.Applied.Sequence, s.state.Lineage
		was := next.Detail
		next.Detail = target.Detail{Shard: s.Shard, Created: was.Created, Previous: was.Previous, Trash: discard(was.Trash, was.Stage)}
		if !foreign {
			next.LiveEpoch, next.TaskVersion, next.Vacant = was.LiveEpoch, was.TaskVersion, was.Vacant
		} else if was.Swap != nil {
			next.Trash = discard(next.Trash, was.Swap.Keep)
		}
		change(next)
	})
}

// Fence is the target's part of a rebuild: it shuts out earlier writers, and returns the table for reading. The state
// must be Rebuilding, under this lineage.
func (s *Sink) Fence(ctx context.Context, lineage string) (m *task.Mirror, err error) {
	err = s.locked(ctx, func() error {
		if s.state.Lineage != lineage {
			return ErrDiverged
		}
		if !s.owned() {
			if err := s.mayTake(ctx); err != nil {
				return err
			}
		}
		t, err := s.taskVersion(ctx, s.state.TaskVersion)
		if err != nil {
			return err
		}
		live, err := s.describe(ctx, s.Name.Table)
		if err != nil {
			return err
		}
		if live == nil {
			return fmt.Errorf("%w: the table is gone", ErrDiverged)
		}
		if err := checkKey(t, live); err != nil {
			return err
		}
		if err := s.claim(ctx, func(next *target.Ledger) { next.LiveEpoch, next.Vacant = next.Epoch, false }); err != nil {
			return err
		}
		failpoint.Hit(failpoint.FenceRaised)
		if err := s.acknowledge(ctx); err != nil {
			return err
		}
		m, err = s.destination(ctx, s.state.TaskVersion)
		return err
	})
	return m, err
}

// Mirror returns the live table, fitted to the current task, for reading.
func (s *Sink) Mirror(ctx context.Context) (m *task.Mirror, err error) {
	err = s.step(ctx, func() error {
		m, err = s.destination(ctx, s.state.TaskVersion)
		return err
	})
	return m, err
}

func (s *Sink) sibling(table string) source.Name {
	return source.Name{Schema: s.Name.Schema, Table: table}
}

// newName returns a name that no table has, and that tells which table ours serves.
func (s *Sink) newName() string {
	sum, id := sha256.Sum256([]byte(s.Name.Table)), strings.ToLower(ulid.Make().String())
	return fmt.Sprintf("%s%x_%s", source.OwnPrefix, sum[:4], id[2:10]+id[20:])
}

func discard(trash []string, tables ...string) []string {
	return slices.DeleteFunc(slices.Concat(trash, tables), func(name string) bool { return name == "" })
}

// tidy drops our tables that are no longer wanted. One that something depends on stays, and is tried again later.
func (s *Sink) tidy(ctx context.Context) {
	kept := slices.DeleteFunc(slices.Clone(s.ledger.Trash), func(name string) bool {
		if !strings.HasPrefix(name, source.OwnPrefix) {
			return true
		}
		err := s.Target.Drop(ctx, s.sibling(name))
		if err != nil && ctx.Err() == nil {
			s.Log.Warn("cannot drop "+name, "error", err)
		}
		return err == nil
	})
	if len(kept) == len(s.ledger.Trash) {
		return
	}
	failpoint.Hit(failpoint.CleanedUp)
	if err := s.amend(ctx, func(next *target.Ledger) { next.Trash = kept }); err != nil && ctx.Err() == nil {
		s.Log.Warn("cannot note a cleanup in the ledger", "error", err)
	}
}

// Exists reports whether the target has the table.
func (s *Sink) Exists(ctx context.Context) (bool, error) {
	live, err := s.describe(ctx, s.Name.Table)
	return live != nil, err
}
