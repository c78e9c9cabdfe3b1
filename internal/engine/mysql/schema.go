package mysql

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"etlctl/internal/fault"
	"etlctl/internal/source"
	"etlctl/internal/target"
)

// Statements implements target.Schema.
func (e *Engine) Statements(l target.Layout) []string {
	return []string{build.CreateSQL(l) + " ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4"}
}

// define runs DDL, which commits by itself.
func (e *Engine) define(ctx context.Context, sql string) error {
	s, err := e.pool.begin(ctx)
	if err != nil {
		return err
	}
	defer s.release()
	_, err = s.conn.Exec(ctx, sql)
	return err
}

// Create implements target.Schema. It makes the key at once: InnoDB stores the rows in it, and would copy them all to
// add it later.
func (e *Engine) Create(ctx context.Context, l target.Layout) error {
	if err := checkName("table", l.Name.Table, "choose another with --target-table"); err != nil {
		return err
	}
	err := e.define(ctx, e.Statements(l)[0])
	if isError(err, errNoDatabase) && l.Name.Schema != "" {
		if err = e.define(ctx, "CREATE DATABASE IF NOT EXISTS "+quote(l.Name.Schema)); err == nil {
			err = e.define(ctx, e.Statements(l)[0])
		}
	}
	const rowTooLarge, tooManyColumns, needsKey, mariaNeedsKey = 1118, 1117, 3750, 1173
	switch {
	case isError(err, rowTooLarge, tooManyColumns):
		return fault.New(fault.Failed, err, "sync fewer columns of the table")
	case isError(err, needsKey, mariaNeedsKey):
		return fault.New(fault.Failed, err, "name a key with --key")
	}
	return err
}

// Drop implements target.Schema.
func (e *Engine) Drop(ctx context.Context, name source.Name) error {
	return e.define(ctx, "DROP TABLE IF EXISTS "+build.Table(name))
}

// AddKey implements target.Schema.
func (e *Engine) AddKey(ctx context.Context, l target.Layout) error {
	if len(l.Key) == 0 {
		return nil
	}
	key, err := e.records(ctx, "SHOW INDEX FROM "+build.Table(l.Name)+" WHERE Key_name = 'PRIMARY'")
	if err != nil || len(key) > 0 {
		return err
	}
	return rejected(e.define(ctx, "ALTER TABLE "+build.Table(l.Name)+" ADD PRIMARY KEY ("+build.Names(l.Key)+")"))
}

// Alter implements target.Schema.
func (e *Engine) Alter(ctx context.Context, t *source.Table, change target.Change, column target.Definition) error {
	alter := "ALTER TABLE " + build.Table(t.Name)
	if change == target.AddColumn {
		column.NotNull = false
		return e.define(ctx, alter+" ADD COLUMN "+build.ColumnSQL(column))
	}
	// MODIFY forgets whatever it does not repeat.
	declared, attributes, err := e.columnSQL(ctx, t, column.Name)
	if err != nil {
		return err
	}
	if change == target.AllowNull {
		attributes = sqlToken.ReplaceAllStringFunc(attributes, func(token string) string {
			if token == " NOT NULL" {
				return " NULL"
			}
			return token
		})
	} else {
		_, charset, collation := splitNative(declared)
		_, newCharset, newCollation := splitNative(column.Type)
		if declared = column.Type; charset == newCharset && collation != "" && newCollation == "" {
			declared += " COLLATE " + collation
		}
	}
	return e.define(ctx, alter+" MODIFY COLUMN "+quote(column.Name)+" "+declared+attributes)
}

const quotedText = `'(?:[^'\\]|''|\\.)*'`

var (
	// sqlToken steps over quoted names and text, so that nothing within them is taken for a keyword.
	sqlToken = regexp.MustCompile(`(?s)` + quotedName + `|` + quotedText + `| NOT NULL`)
	// definitionLine is one column, index or constraint of SHOW CREATE TABLE.
	definitionLine = regexp.MustCompile(`(?s)\n  ((?:` + quotedName + `|` + quotedText + `|[^\n])*)`)
	leadingType    = regexp.MustCompile(`(?s)^\w+(?:\((?:` + quotedText + `|[^)])*\))?(?: unsigned| zerofill| CHARACTER SET \w+| COLLATE \w+)*`)
)

// definitions returns the columns, indexes and constraints of a table, as the server would write them.
func (e *Engine) definitions(ctx context.Context, name source.Name) ([]string, error) {
	shown, err := e.records(ctx, "SHOW CREATE TABLE "+build.Table(name))
	if err != nil {
		return nil, err
	}
	var lines []string
	body := strings.TrimPrefix(shown[0]["create table"], "CREATE TABLE "+quote(shown[0]["table"]))
	for _, m := range definitionLine.FindAllStringSubmatch(body, -1) {
		lines = append(lines, strings.TrimSuffix(m[1], ","))
	}
	return lines, nil
}

// columnSQL returns a column's type, with its collation, and the rest of its definition.
func (e *Engine) columnSQL(ctx context.Context, t *source.Table, column string) (declared, attributes string, err error) {
	lines, err := e.definitions(ctx, t.Name)
	if err != nil {
		return "", "", err
	}
	for _, line := range lines {
		rest, ok := strings.CutPrefix(line, quote(column)+" ")
		if !ok {
			continue
		}
		declared = leadingType.FindString(rest)
		attributes = rest[len(declared):]
		if at := t.Columns.Index(column); at >= 0 && labelsUnknown(&t.Columns[at].Type) {
			return "", "", fault.Ask("alter the column yourself", "the server does not show all labels of column %q exactly", column)
		} else if at >= 0 && !strings.Contains(declared, " CHARACTER SET ") {
			if _, charset, collation := splitNative(t.Columns[at].Type.Native); collation != "" {
				declared = strings.TrimSuffix(declared, " COLLATE "+collation) + " CHARACTER SET " + charset + " COLLATE " + collation
			}
		}
		return declared, attributes, nil
	}
	return "", "", fmt.Errorf("%s has no column %q", t.Name, column)
}
