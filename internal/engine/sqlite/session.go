package sqlite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"etlctl/internal/engine/sqlbase"
	"etlctl/internal/row"
	"etlctl/internal/target"
)

// session is the transaction that writes.
type session struct {
	*conn
	engine *Engine
}

// Begin implements sqlbase.Driver.
func (d driver) Begin(ctx context.Context) (sqlbase.Session, error) {
	e := d.Engine
	if !e.options.Writable {
		return nil, fmt.Errorf("%q is open only for reading", e.path)
	}
	if err := e.enterWAL(ctx); err != nil {
		return nil, err
	}
	if err := e.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if err := e.slots.Acquire(ctx, 1); err != nil {
		e.turn.Release(1)
		return nil, err
	}
	c, err := e.take(true)
	s := &session{c, e}
	if err == nil && !c.tuned {
		err = c.execAll(ctx, "PRAGMA synchronous = FULL", "PRAGMA cache_size = -8192", "PRAGMA journal_size_limit = 67108864",
			"PRAGMA legacy_alter_table = ON")
		c.tuned = err == nil
	}
	if err == nil {
		// Foreign keys are judged after each set of rows, so that a child may come before its parent in one.
		err = c.execAll(ctx, "BEGIN IMMEDIATE", "PRAGMA defer_foreign_keys = ON")
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *session) Close() {
	if s.conn != nil {
		s.engine.give(s.conn)
	}
	s.engine.slots.Release(1)
	s.engine.turn.Release(1)
}

func (s *session) Commit(ctx context.Context) error { return s.execAll(ctx, "COMMIT") }

func (c *conn) execAll(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if _, err := c.Exec(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

// judged gives the outcome of a write that ended with err.
func (s *session) judged(err error) error {
	if err == nil && s.breaksForeignKey() {
		return &target.Rejection{Cause: target.Reference, Reason: "FOREIGN KEY constraint failed"}
	}
	return err
}

// errUndone stops writes after SQLite has ended the transaction, since each would commit by itself.
var errUndone = errors.New("the transaction was rolled back by an earlier error")

func (s *session) Exec(ctx context.Context, sql string) (int64, error) {
	if !s.inTransaction() {
		return 0, errUndone
	}
	if rest, ok := strings.CutPrefix(sql, "INSERT INTO "); ok {
		table := token{text: tokenPattern.FindString(strings.TrimPrefix(rest, "`main`."))}
		or, err := s.conflictRule(ctx, table.name())
		if err != nil {
			return 0, err
		}
		sql = "INSERT" + or + " INTO " + rest
	}
	n, err := s.conn.Exec(ctx, sql)
	return n, s.judged(err)
}

func (s *session) Insert(ctx context.Context, r target.Rows) error { return s.write(ctx, r, false) }
func (s *session) Upsert(ctx context.Context, r target.Rows) error { return s.write(ctx, r, true) }

// write inserts rows or, with upsert, first tries to update each by its key.
func (s *session) write(ctx context.Context, r target.Rows, upsert bool) error {
	if !s.inTransaction() {
		return errUndone
	}
	or, err := s.conflictRule(ctx, r.Table.Name.Table)
	if err != nil {
		return err
	}
	texts := []string{fmt.Sprintf("INSERT%s INTO %s (%s) VALUES (?%s)",
		or, queries.Table(r.Table.Name), queries.Names(r.Columns.Names()), strings.Repeat(", ?", len(r.Columns)-1))}
	if upsert {
		texts = slices.Insert(texts, 0, updateSQL(or, r))
	}
	var attempts []statement
	for _, sql := range texts {
		attempt, err := s.prepare(ctx, sql)
		if err != nil {
			return err
		}
		defer attempt.close()
		attempts = append(attempts, attempt)
	}
	codecs, values := codecsOf(r.Columns), make([]row.Value, len(r.Columns))
	for i := 0; i < r.Chunk.Len() && err == nil; i++ {
		for col := range codecs {
			values[col] = codecs[col].stored(r.Chunk.At(i, col))
		}
		err = firstToChange(attempts, values)
	}
	if rejected, ok := errors.AsType[*target.Rejection](err); ok {
		nameColumn(rejected, r)
	}
	return s.judged(err)
}

func firstToChange(attempts []statement, values []row.Value) error {
	for _, attempt := range attempts {
		if changed, err := attempt.run(values); changed > 0 || err != nil {
			return err
		}
	}
	return &target.Rejection{Cause: target.BadValue, Reason: "a trigger discarded the row"}
}

func updateSQL(or string, r target.Rows) string {
	var set, where []string
	for i, c := range r.Columns {
		pair, inKey := fmt.Sprintf("%s = ?%d", queries.Quote(c.Name), i+1), slices.Contains(r.Key, i)
		if inKey {
			where = append(where, pair)
		}
		if !inKey || c.Type.Loose || len(r.Key) == len(r.Columns) {
			set = append(set, pair)
		}
	}
	return fmt.Sprintf("UPDATE%s %s SET %s WHERE %s", or, queries.Table(r.Table.Name), strings.Join(set, ", "), strings.Join(where, " AND "))
}

// conflictRule overrides a table's own ON CONFLICT, which could evict or skip rows. Other tables get no rule, since it
// would override those in their triggers too.
func (c *conn) conflictRule(ctx context.Context, table string) (string, error) {
	sql, err := c.definition(ctx, table)
	if strings.Contains(fold(sql), "conflict") && hasWord(tokenize(sql), "CONFLICT") {
		return " OR ABORT", err
	}
	return "", err
}

// Rename leaves views and foreign keys with the name, not the table: that takes legacy_alter_table, and foreign keys off.
func (s *session) Rename(ctx context.Context, renames []target.Rename) error {
	s.enforceForeignKeys(false)
	defer s.enforceForeignKeys(true)
	statements := []string{"SAVEPOINT etlctl_rename"}
	for _, r := range renames {
		statements = append(statements, "ALTER TABLE "+queries.Table(r.From)+" RENAME TO "+queries.Quote(r.To.Table))
	}
	if err := sqlbase.ExecAll(ctx, s, statements...); err != nil {
		_ = s.execAll(ctx, "ROLLBACK TO etlctl_rename")
		return err
	}
	return s.execAll(ctx, "RELEASE etlctl_rename")
}
