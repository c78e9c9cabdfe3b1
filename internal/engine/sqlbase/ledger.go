package sqlbase

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/target"
)

var ledgerColumns = func() row.Columns {
	text := func(name string, length int) row.Column {
		return row.Column{Name: name, NotNull: true, Type: row.Type{Kind: row.Text, Length: length}}
	}
	number := func(name string) row.Column {
		return row.Column{Name: name, NotNull: true, Type: row.Type{Kind: row.Int, Bits: 64}}
	}
	return row.Columns{text("table_name", 255), number("format_version"), number("revision"), text("owner", 26),
		number("fence"), number("epoch"), number("sequence"), text("batch_id", 26), text("detail", 0)}
}()

func ledgerName(schema string) source.Name {
	return source.Name{Schema: schema, Table: target.LedgerTable}
}

// Ledger implements target.Ledgers.
func (db DB) Ledger(ctx context.Context, table source.Name) (target.Ledger, error) {
	var l target.Ledger
	q := source.Query{Table: &source.Table{Name: ledgerName(table.Schema)}, Columns: ledgerColumns}
	err := db.Querier.Query(ctx, db.SQL.SelectSQL(q, db.SQL.ledgerRow(table)), ledgerColumns, func(rows *row.Chunk) error {
		if version := rows.At(0, 1).Int; version != target.LedgerVersion {
			return fault.Fail("upgrade etlctl", "the ledger of %s has format %d, and this etlctl knows %d", table, version, target.LedgerVersion)
		}
		l = target.Ledger{Revision: rows.At(0, 2).Int, Owner: string(rows.At(0, 3).Bytes), Fence: rows.At(0, 4).Int,
			Epoch: rows.At(0, 5).Int, Sequence: rows.At(0, 6).Int, BatchID: string(rows.At(0, 7).Bytes)}
		if err := json.Unmarshal(rows.At(0, 8).Bytes, &l.Detail); err != nil {
			return fault.Fail("delete its row from "+target.LedgerTable+" and run sync --adopt", "the ledger of %s is damaged: %w", table, err)
		}
		return nil
	})
	if errors.Is(err, source.ErrNoTable) {
		return target.Ledger{}, nil
	}
	return l, err
}

// PrepareLedger implements target.Ledgers.
func (db DB) PrepareLedger(ctx context.Context, schema string) error {
	db.ledgers.Lock()
	defer db.ledgers.Unlock()
	if db.ledgers.ready[schema] {
		return nil
	}
	err := db.createLedger(ctx, schema)
	db.ledgers.ready[schema] = err == nil
	return err
}

// ledgers has the schemas whose ledger is known to be there.
type ledgers struct {
	sync.Mutex
	ready map[string]bool
}

func (db DB) createLedger(ctx context.Context, schema string) error {
	layout := target.Layout{Name: ledgerName(schema), Key: []string{ledgerColumns[0].Name}}
	exists := func() bool {
		_, err := db.Count(ctx, source.Query{Table: &source.Table{Name: layout.Name}, Limit: 1})
		return err == nil
	}
	if !exists() {
		var err error
		if layout.Columns, err = db.driver.Declare(ctx, ledgerColumns, []int{0}); err != nil {
			return err
		}
		// Another process may be creating it at this moment.
		if err := db.driver.Create(ctx, layout); err != nil && !exists() {
			return err
		}
	}
	return db.driver.AddKey(ctx, layout)
}

func (b Builder) ledgerRow(table source.Name) string {
	return b.Quote("table_name") + " = " + b.Text(table.Table)
}

// ledgerValues returns the literals of ledgerColumns.
func (b Builder) ledgerValues(table source.Name, l target.Ledger) ([]string, error) {
	detail, err := json.Marshal(l.Detail)
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	return []string{b.Text(table.Table), number(target.LedgerVersion), number(l.Revision), b.Text(l.Owner),
		number(l.Fence), number(l.Epoch), number(l.Sequence), b.Text(l.BatchID), b.Text(string(detail))}, err
}

func (b Builder) ledgerPairs(values []string) []string {
	pairs := make([]string, len(values))
	for i, value := range values {
		pairs[i] = b.Quote(ledgerColumns[i].Name) + " = " + value
	}
	return pairs
}

func (t *tx) Claim(ctx context.Context, table source.Name, was, next target.Ledger) error {
	values, err := t.SQL.ledgerValues(table, next)
	if err != nil {
		return err
	}
	if was.Revision > 0 {
		was.Detail = target.Detail{} // not compared, and may be large
		old, _ := t.SQL.ledgerValues(table, was)
		return t.updateLedger(ctx, table, t.SQL.ledgerPairs(values)[2:], t.SQL.ledgerPairs(old)[:8])
	}
	_, err = t.Exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)",
		t.SQL.Table(ledgerName(table.Schema)), t.SQL.Names(ledgerColumns.Names()), strings.Join(values, ", ")))
	if r, ok := errors.AsType[*target.Rejection](err); ok && r.Cause == target.Duplicate {
		return target.ErrStale
	}
	return err
}

func (t *tx) Record(ctx context.Context, table source.Name, next target.Ledger) error {
	values, err := t.SQL.ledgerValues(table, next)
	if err != nil {
		return err
	}
	pairs := t.SQL.ledgerPairs(values)
	return t.updateLedger(ctx, table, pairs[3:], pairs[:3])
}

func (t *tx) updateLedger(ctx context.Context, table source.Name, set, where []string) error {
	matched, err := t.Exec(ctx, fmt.Sprintf("UPDATE %s SET %s WHERE %s",
		t.SQL.Table(ledgerName(table.Schema)), strings.Join(set, ", "), strings.Join(where, " AND ")))
	if err == nil && matched != 1 {
		return target.ErrStale
	}
	return err
}
