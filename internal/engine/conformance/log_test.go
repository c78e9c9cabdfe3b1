package conformance

import (
	"crypto/rand"
	"fmt"
	"testing"

	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/testdb"
)

// lastEvents is a source.Handler that keeps the last event of each row, by its id.
type lastEvents map[int64]source.Event

func (l lastEvents) Event(e *source.Event) error {
	if e.Action == source.Rescan {
		return fmt.Errorf("a Rescan at offset %d", e.Offset)
	}
	l[e.Row.At(0, 0).Int] = source.Event{Action: e.Action, Row: e.Row.Pick([]int{0}, nil)}
	return nil
}

func (lastEvents) Commit(source.Position) error { return nil }

func TestLogGivesTheCellsOfARead(t *testing.T) {
	each(t, func(r rig) {
		log, samples := r.e.(source.Log), Samples(r.db.Server)
		Create(r, r.db, "samples", samples)
		q := r.all("samples", "id")
		q.Order = source.Ascending
		sub := source.Subscription{ID: rand.Text(), Feeds: []source.Feed{{Table: q.Table, Columns: q.Columns, Key: []int{0}}}}
		standing, err := log.Subscribe(r.ctx, sub)
		r.must(err)
		defer func() { r.must(log.Unsubscribe(r.ctx, sub, []source.Name{q.Table.Name}, true)) }()
		count := Fill(r, r.db, "samples", samples, 0)
		horizon, err := log.Horizon(r.ctx)
		r.must(err)
		events := lastEvents{}
		for at := standing.Start; at.Offset < horizon; r.must(err) {
			at, err = log.Follow(r.ctx, sub, at, events)
		}
		read := r.read(q)
		r.equal("rows", []int{len(events), read.Len()}, []int{count, count})
		for id, e := range events {
			if e.Action != source.Put {
				r.Errorf("row %d is not given whole", id)
				continue
			}
			for col, c := range q.Columns {
				show := func(v row.Value) string { return fmt.Sprintf("%s %q", v.Kind, v) }
				r.equal(c.Type.String(), show(e.Row.At(0, col)), show(read.At(int(id), col)))
			}
		}
	}, testdb.Postgres, testdb.MySQL)
}
