package sqlite

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"etlctl/internal/engine/sqlbase"
	"etlctl/internal/source"
)

// Inspect implements source.Inspector.
func (e *Engine) Inspect(ctx context.Context, subjects []source.Subject) ([]source.Facts, error) {
	all := make([]source.Facts, len(subjects))
	err := e.frozen(ctx, func(c *conn) error {
		mode, err := c.strings(ctx, 1, "PRAGMA journal_mode")
		if err != nil {
			return err
		}
		for i, s := range subjects {
			f := e.fileFacts(mode[0][0])
			if s.Page != nil {
				f.Paging = c.paging(ctx, *s.Page)
			}
			if s.UpdateTime != "" {
				f.Upkeep = c.upkeep(ctx, s)
			}
			if len(s.Key) > 0 && !s.Table.NotNull(s.Key) {
				f.Warnings = append(f.Warnings, "The key is not declared NOT NULL, and SQLite lets even a primary key hold NULLs.")
			}
			if !s.Table.View {
				f.DDL = suggestions(s)
			}
			all[i] = f
		}
		return ctx.Err()
	})
	return all, err
}

func (e *Engine) fileFacts(journalMode string) source.Facts {
	f := source.Facts{
		Log:         source.Finding{Verdict: source.No, Detail: "SQLite keeps no change log"},
		Snapshot:    source.Finding{Verdict: source.Yes, Detail: "one read transaction"},
		LateCommits: source.Finding{Verdict: source.No, Detail: "SQLite does not show open transactions"},
		Alter:       source.Finding{Verdict: source.Yes, Detail: "the file is writable"},
	}
	if journalMode != "wal" {
		f.Snapshot.Detail, f.Snapshot.Remedy = "one read transaction, for which writers wait", "PRAGMA journal_mode = WAL;"
	}
	if unix.Access(e.path, unix.W_OK) != nil {
		f.Alter = source.Finding{Verdict: source.No, Detail: "the file is read-only"}
	}
	return f
}

func (c *conn) paging(ctx context.Context, q source.Query) source.Finding {
	base, q := reader{c}.rewrite(q, ranked(q, false))
	plan, err := sqlbase.Reader{Querier: c}.Strings(ctx, "EXPLAIN QUERY PLAN "+base.SQL.SelectSQL(q), 4)
	if err != nil {
		return source.Finding{Verdict: source.Unknown, Detail: err.Error()}
	}
	for _, step := range plan {
		if strings.HasPrefix(step[3], "SCAN") || strings.Contains(step[3], "TEMP B-TREE") {
			return source.Finding{Verdict: source.No, Detail: "each page scans or sorts the table"}
		}
	}
	return source.Finding{Verdict: source.Yes, Detail: "each page seeks in an index"}
}

func (c *conn) upkeep(ctx context.Context, s source.Subject) source.Finding {
	triggers, err := c.strings(ctx, 2, "SELECT name, sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = %s COLLATE NOCASE", s.Table.Name.Table)
	if err != nil {
		return source.Finding{Verdict: source.Unknown, Detail: err.Error()}
	}
	for _, trigger := range triggers {
		tokens := tokenize(trigger[1])
		event := slices.IndexFunc(tokens, func(t token) bool { return t.is("INSERT", "UPDATE", "DELETE") })
		for i := event + 1; tokens[event].is("UPDATE") && i+1 < len(tokens); i++ {
			if tokens[i-1].is("SET", ",") && tokens[i].name() == fold(s.UpdateTime) && tokens[i+1].text == "=" {
				return source.Finding{Verdict: source.Yes, Detail: fmt.Sprintf("set by the trigger %q", trigger[0])}
			}
		}
	}
	return source.Finding{Verdict: source.No, Detail: "only the application sets it", Remedy: stampSQL(s, s.UpdateTime, "UPDATE")}
}

// stampSQL returns a trigger that sets a column to the time of each such event, or "" if the table has no key.
func stampSQL(s source.Subject, column, event string) string {
	if len(s.Key) == 0 || s.Table.View {
		return ""
	}
	table := s.Table.Name.Table
	return fmt.Sprintf("CREATE TRIGGER %s AFTER %s ON %s BEGIN UPDATE %[3]s SET %s = strftime('%%Y-%%m-%%d %%H:%%M:%%f') WHERE %s; END;",
		tables.Quote(table+"_"+column+"_"+strings.ToLower(event)), event, tables.Quote(table), tables.Quote(column), tables.List(s.Key, "{} = NEW.{}", " AND "))
}

// suggestions has no AddKey, since SQLite cannot add one, and no AddBucket, since it has no hash function.
func suggestions(s source.Subject) source.DDL {
	table := s.Table.Name.Table
	index := func(class string, columns ...string) string {
		return fmt.Sprintf("CREATE %s %s ON %s (%s);", class, tables.Quote(table+"_"+strings.Join(columns, "_")), tables.Quote(table), tables.Names(columns))
	}
	var ddl source.DDL
	if len(s.Key) > 0 {
		ddl.IndexKey = index("UNIQUE INDEX", s.Key...)
	}
	if s.UpdateTime != "" {
		ddl.IndexUpdateTime = index("INDEX", s.UpdateTime)
	}
	if column := "updated_at"; len(s.Key) > 0 && s.Table.Columns.Index(column) < 0 {
		ddl.AddUpdateTime = strings.Join([]string{fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s DATETIME;", tables.Quote(table), column),
			// Each run reads the rows whose cursor is NULL.
			fmt.Sprintf("UPDATE %s SET %s = datetime('now');", tables.Quote(table), column), index("INDEX", column), stampSQL(s, column, "INSERT"), stampSQL(s, column, "UPDATE")}, " ")
	}
	return ddl
}
