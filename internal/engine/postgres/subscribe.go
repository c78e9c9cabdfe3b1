package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"etlctl/internal/fault"
	"etlctl/internal/source"
)

func publicationTables(names []source.Name) string {
	list := make([]string, len(names))
	for i, name := range names {
		list[i] = "ONLY " + shownTable(name)
	}
	return "TABLE " + strings.Join(list, ", ")
}

func createPublication(name string, tables []source.Name) string {
	sql := "CREATE PUBLICATION " + shown(name)
	if len(tables) > 0 {
		sql += " FOR " + publicationTables(tables)
	}
	return sql + " WITH (publish_via_partition_root = true)"
}

// tie is a table's place in the publication.
type tie struct {
	At        int
	Published bool
	Text      string
}

// tiesSQL has, for each table, all that changes when rows do without an event: a rewrite or TRUNCATE gives a new file,
// a partition that comes back a new row in pg_inherits, and a change of what is published a new row or xmin.
func (s subscription) tiesSQL(names []source.Name) string {
	return `SELECT w.at, ` + member("c") + ` AS published, md5(concat_ws(' ', p.oid, p.xmin, pr.oid, ` + underRoot + `,
		(SELECT oid FROM pg_publication_namespace WHERE pnpubid = p.oid AND pnnspid = n.oid),
		(SELECT count(*) FROM pg_attribute WHERE attrelid = c.oid AND attisdropped),
		(SELECT string_agg(concat_ws('/', f.oid, f.relfilenode, f.relreplident,
			(SELECT xmin FROM pg_inherits WHERE inhrelid = f.oid AND f.oid <> c.oid)), ',' ORDER BY f.oid) FROM ` + family + `))) AS text
	FROM ` + s.published(names)
}

// Subscribe implements source.Log.
func (e *Engine) Subscribe(ctx context.Context, given source.Subscription) (source.Standing, error) {
	e.subscribing.Lock()
	defer e.subscribing.Unlock()
	s := subscriptionOf(given)
	var state logState
	var ties []tie
	var writers []writer
	survey := func(changed bool) error {
		state, ties, writers = logState{}, nil, nil
		return e.look(ctx, rowInto(&state, s.stateSQL()), rowsInto(&ties, s.tiesSQL(s.tables())), rowsInto(&writers, s.writersSQL(changed)))
	}
	if err := survey(false); err != nil {
		return source.Standing{}, err
	}
	changed, err := e.provide(ctx, s, state, ties)
	if err == nil && changed {
		err = survey(true)
	}
	if err == nil {
		err = e.awaitWriters(ctx, writers)
	}
	if err != nil {
		return source.Standing{}, err
	}
	if state.Confirmed == 0 {
		return source.Standing{}, s.busy(state)
	}
	standing := source.Standing{Start: source.Position{Offset: state.Confirmed, Token: state.history()}, Ties: make([]string, len(s.Feeds)),
		Boot: state.Boot, Retained: state.Retained}
	for _, t := range ties {
		standing.Ties[t.At] = t.Text
	}
	return standing, nil
}

// provide makes what is missing. A slot cannot decode what was written before its publication existed, so the old slot
// goes before a publication is made and the new one comes after: a crash at any point leaves no such pair.
func (e *Engine) provide(ctx context.Context, s subscription, state logState, ties []tie) (changed bool, err error) {
	var missing []source.Name
	for _, t := range ties {
		if !t.Published {
			missing = append(missing, s.Feeds[t.At].Table.Name)
		}
	}
	fresh := state.Publication == 0
	needsSlot := !state.HasSlot || state.Lost || fresh && s.Slot == ""
	if !fresh && !needsSlot && state.Fits && missing == nil {
		return false, nil
	}
	// Publishing a table that has lost its replica identity since it was checked would break the application.
	findings, err := e.CheckLog(ctx, s.Subscription)
	if err != nil {
		return false, err
	}
	for i, f := range findings {
		if name := s.Feeds[i].Table.Name; f.Verdict != source.Yes && (needsSlot || !state.Fits || slices.Contains(missing, name)) {
			return false, fault.Fail(f.Remedy, "the log of %s cannot be followed: %s", shownTable(name), f.Detail)
		}
	}
	if needsSlot && s.Slot != "" || (fresh || missing != nil) && s.Publication != "" {
		return false, fault.Fail("create it, or let etlctl make its own", "the slot or publication that was named does not exist")
	}
	if needsSlot && state.HasSlot {
		err = e.dropSlot(ctx, s)
	}
	if err == nil && fresh {
		err = e.publish(ctx, createPublication(s.publication, missing))
	} else if err == nil && missing != nil {
		err = e.publish(ctx, "ALTER PUBLICATION "+quote(s.publication)+" ADD "+publicationTables(missing))
	}
	if err == nil && needsSlot {
		if err = e.look(ctx, lookup{sql: s.createSlot()}); codeOf(err) == "55P03" {
			err = fault.New(fault.Transient, fmt.Errorf("create the slot: %w", err), "run again when the server's open transactions have ended")
		}
	} else if err == nil && fresh {
		err = e.skipToEnd(ctx, s)
	}
	return true, err
}

// skipToEnd moves a slot past WAL that it cannot decode. Reaches then refuses every earlier position.
func (e *Engine) skipToEnd(ctx context.Context, s subscription) error {
	state, err := e.awaitSlot(ctx, s)
	if err != nil || !state.HasSlot || !state.Fits || state.Lost {
		return err
	}
	return e.advance(ctx, s, state.Flushed)
}

// publish changes a publication, which is the only thing that is written to a source.
func (e *Engine) publish(ctx context.Context, sql string) error {
	c, err := e.pool.acquire(ctx)
	if err != nil {
		return err
	}
	defer c.release()
	_, err = c.exec(ctx, append(c.beginWrite(), sql, "COMMIT")...)
	return err
}

func (e *Engine) dropSlot(ctx context.Context, s subscription) error {
	state, err := e.awaitSlot(ctx, s)
	if err != nil || !state.HasSlot {
		return err
	}
	return e.look(ctx, lookup{sql: s.dropSlot() + " AND database = current_database()"})
}

// writer is an open transaction that has written to a feed. PID is 0 if it is prepared.
type writer struct {
	XID string
	PID int
	source.Name
}

// writersSQL lists the transactions whose changes to a feed the log may lack. Right after a table or slot has joined,
// that is all that have written to it. Later it is those older than the table's entry, which an earlier run may have
// given up waiting for.
func (s subscription) writersSQL(all bool) string {
	return fmt.Sprintf(`WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted),
		writing AS MATERIALIZED (SELECT l.relation, l.pid, x.transactionid FROM locks l JOIN locks x USING (virtualtransaction)
			WHERE l.mode = 'RowExclusiveLock' AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
				AND x.locktype = 'transactionid' AND x.mode = 'ExclusiveLock')
		SELECT transactionid AS xid, pid, w.s AS schema, w.t AS table FROM %s, writing
		WHERE (relation = c.oid OR c.relkind = 'p' AND c.oid IN (SELECT pg_partition_ancestors(relation)))
			AND (%t OR age(coalesce(pr.xmin, p.xmin)) BETWEEN 0 AND age(transactionid))`, s.published(s.tables()), all)
}

// awaitWriters waits as long as for a lock, without taking one that the application would queue behind.
func (e *Engine) awaitWriters(ctx context.Context, writers []writer) error {
	if len(writers) == 0 {
		return nil
	}
	var limit struct{ Milliseconds int64 }
	if err := e.look(ctx, rowInto(&limit, "SELECT setting::bigint AS milliseconds FROM pg_settings WHERE name = 'lock_timeout'")); err != nil {
		return err
	}
	ended, err := poll(ctx, time.Duration(limit.Milliseconds)*time.Millisecond, func() (bool, error) {
		var open struct{ XIDs []string }
		err := e.look(ctx, rowInto(&open, "SELECT array_agg(transactionid) AS xids FROM pg_locks WHERE locktype = 'transactionid' AND granted"))
		if err == nil {
			writers = slices.DeleteFunc(writers, func(w writer) bool { return !slices.Contains(open.XIDs, w.XID) })
		}
		return len(writers) == 0, err
	})
	if err != nil || ended {
		return err
	}
	return fault.New(fault.Transient, fmt.Errorf("transaction %s of server process %d wrote to %s before it was published, and is still open",
		writers[0].XID, writers[0].PID, shownTable(writers[0].Name)), "run again when it has ended")
}

// Unsubscribe implements source.Log.
func (e *Engine) Unsubscribe(ctx context.Context, given source.Subscription, tables []source.Name, last bool) error {
	e.subscribing.Lock()
	defer e.subscribing.Unlock()
	s := subscriptionOf(given)
	var err error
	if last && s.Slot == "" {
		err = e.dropSlot(ctx, s)
	} else if last {
		err = e.skipToEnd(ctx, s)
	}
	if err != nil || s.Publication != "" {
		return err
	}
	if last {
		return e.publish(ctx, "DROP PUBLICATION IF EXISTS "+quote(s.publication))
	}
	var members []source.Name
	err = e.look(ctx, rowsInto(&members, "SELECT DISTINCT w.s AS schema, w.t AS table FROM "+s.published(tables)+" WHERE pr.oid IS NOT NULL"))
	if err != nil || len(members) == 0 {
		return err
	}
	return e.publish(ctx, "ALTER PUBLICATION "+quote(s.publication)+" DROP "+publicationTables(members))
}
