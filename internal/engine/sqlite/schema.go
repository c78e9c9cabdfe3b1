package sqlite

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"etlctl/internal/engine/sqlbase"
	"etlctl/internal/fault"
	"etlctl/internal/source"
	"etlctl/internal/target"
)

// Statements implements target.Schema.
func (e *Engine) Statements(l target.Layout) []string {
	sql := tables.CreateSQL(l)
	for _, d := range l.Columns {
		// A key of one INTEGER column would be the rowid, which holds nothing else.
		if slices.Equal(l.Key, []string{d.Name}) && d.Type == mixedMark+" integer" {
			return []string{sql + " WITHOUT ROWID"}
		}
	}
	if !slices.ContainsFunc(l.Columns, func(d target.Definition) bool { return !slices.Contains(strictTypes, d.Type) }) {
		sql += " STRICT"
	}
	return []string{sql}
}

// Create implements target.Schema.
func (e *Engine) Create(ctx context.Context, l target.Layout) error {
	if l.Name.Schema != "" && l.Name.Schema != "main" {
		return fault.Fail("leave out --target-schema", "a SQLite file has no schema %q", l.Name.Schema)
	}
	return e.Run(ctx, e.Statements(l)...)
}

// AddKey implements target.Schema. SQLite cannot add a primary key, so Create has declared it.
func (e *Engine) AddKey(context.Context, target.Layout) error { return nil }

// restructure runs change in a transaction with foreign keys off, since dropping a table would cascade through them.
func (e *Engine) restructure(ctx context.Context, change func(*conn) error) error {
	return e.InSession(ctx, func(s sqlbase.Session) error {
		c := s.(*session).conn
		c.enforceForeignKeys(false)
		defer c.enforceForeignKeys(true)
		return change(c)
	})
}

// Drop implements target.Schema.
func (e *Engine) Drop(ctx context.Context, name source.Name) error {
	return e.restructure(ctx, func(c *conn) error {
		sql, err := c.definition(ctx, name.Table)
		if sql == "" {
			return err
		}
		referrers, err := c.referrers(ctx)
		if err != nil {
			return err
		}
		for _, fk := range referrers[fold(name.Table)] {
			if fold(fk.Child.Table) != fold(name.Table) {
				return fmt.Errorf("cannot drop %q, since a foreign key of %q refers to it", name.Table, fk.Child.Table)
			}
		}
		return c.execAll(ctx, "DROP TABLE IF EXISTS "+queries.Table(name))
	})
}

// Alter implements target.Schema.
func (e *Engine) Alter(ctx context.Context, t *source.Table, change target.Change, column target.Definition) error {
	return e.restructure(ctx, func(c *conn) error {
		en, err := c.entry(ctx, t.Name)
		if err != nil {
			return err
		}
		if en.strict && !slices.ContainsFunc(strictTypes, func(s string) bool { return strings.EqualFold(s, column.Type) }) {
			column.Type = "ANY"
		} else if !en.strict && column.Type == "ANY" {
			column.Type = "" // outside a STRICT table, ANY turns text into numbers
		}
		switch change {
		case target.AddColumn:
			return c.execAll(ctx, e.AddColumnSQL(t.Name, column))
		case target.AllowNull:
			return c.execAll(ctx, "ALTER TABLE "+tables.Table(t.Name)+" ALTER COLUMN "+tables.Quote(column.Name)+" DROP NOT NULL")
		}
		return c.retype(ctx, en, column)
	})
}

// retype rebuilds a table from its own definition with one type changed, and then its indexes and triggers.
func (c *conn) retype(ctx context.Context, en entry, column target.Definition) error {
	const old = source.OwnPrefix + "retyped"
	t := &source.Table{Name: source.Name{Table: en.name}}
	if err := c.describe(ctx, t, en, false); err != nil {
		return err
	}
	at, texts := t.Columns.Index(column.Name), columnTexts(en.sql)
	if at < 0 || en.class != "table" {
		return fmt.Errorf("%q has no column %q whose type can change", en.name, column.Name)
	}
	var names, values []string
	if !en.withoutRowid && t.Columns.Index("_rowid_") < 0 {
		names, values = []string{"_rowid_"}, []string{"_rowid_"}
	}
	for i, col := range t.Columns {
		value := queries.Quote(col.Name)
		if i == at && affinityOf(column.Type) == textAffinity {
			value = asTextSQL(value)
		}
		if !col.Generated {
			names, values = append(names, col.Name), append(values, value)
		}
	}
	statements := []string{
		"ALTER TABLE " + queries.Table(t.Name) + " RENAME TO " + old,
		en.sql[:texts[at].typeStart] + " " + column.Type + " " + strings.TrimPrefix(en.sql[texts[at].typeEnd:], " "),
	}
	if hasWord(tokenize(en.sql), "AUTOINCREMENT") {
		statements = append(statements, fmt.Sprintf("UPDATE sqlite_sequence SET name = %s WHERE name = '%s'", queries.Text(en.name), old))
	}
	statements = append(statements, fmt.Sprintf("INSERT OR ABORT INTO %s (%s) SELECT %s FROM %s",
		queries.Table(t.Name), queries.Names(names), strings.Join(values, ", "), old), "DROP TABLE "+old)
	attached, err := c.strings(ctx, 1, `SELECT sql FROM sqlite_schema
		WHERE tbl_name = %s COLLATE NOCASE AND type IN ('index', 'trigger') AND sql IS NOT NULL ORDER BY rowid`, en.name)
	if err != nil {
		return err
	}
	return c.execAll(ctx, append(statements, slices.Concat(attached...)...)...)
}

// Attachments implements target.Schema.
func (e *Engine) Attachments(ctx context.Context, t *source.Table) ([]string, error) {
	var all []string
	err := e.frozen(ctx, func(c *conn) error {
		objects, err := c.strings(ctx, 4, "SELECT type, name, tbl_name, sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY 1, 2")
		if err != nil {
			return err
		}
		for _, o := range objects {
			class, name, own, sql := o[0], o[1], fold(o[2]) == fold(t.Name.Table), o[3]
			switch {
			case class == "table" && own:
				tokens := tokenize(sql)
				for _, word := range []string{"CHECK", "DEFAULT", "UNIQUE", "REFERENCES", "COLLATE", "AS", "AUTOINCREMENT", "CONFLICT", "VIRTUAL"} {
					if hasWord(tokens, word) {
						all = append(all, "its "+word+" clause")
					}
				}
			case own, (class == "view" || class == "trigger") && mentions(sql, t.Name.Table):
				all = append(all, class+" "+name)
			}
		}
		referrers, err := c.referrers(ctx)
		for _, fk := range referrers[fold(t.Name.Table)] {
			all = append(all, "a foreign key of "+fk.Child.String())
		}
		return err
	})
	return all, err
}
