package mysql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
)

// inspection is what is read once for all subjects.
type inspection struct {
	*Engine
	granted           grants
	readOnly          bool
	storage, triggers map[source.Name][]record
	stored            map[source.Name][]column
	foreignKeys       map[source.Name][]link
}

// Inspect implements source.Inspector.
func (e *Engine) Inspect(ctx context.Context, subjects []source.Subject) ([]source.Facts, error) {
	var sub source.Subscription
	var names []source.Name
	for _, s := range subjects {
		names = append(names, s.Table.Name)
		sub.Feeds = append(sub.Feeds, source.Feed{Table: s.Table, Columns: s.Table.Columns, Key: s.Table.Columns.Indexes(s.Key)})
	}
	logs, err := e.CheckLog(ctx, sub)
	if err != nil {
		return nil, err
	}
	in, err := e.inspection(ctx, names)
	if err != nil {
		return nil, err
	}
	all := make([]source.Facts, len(subjects))
	for i, s := range subjects {
		f := &all[i]
		*f = source.Facts{Log: logs[i], Snapshot: in.snapshot(s.Table), Alter: in.alter(s.Table), Warnings: in.warnings(s.Table), DDL: in.ddl(s),
			LateCommits: source.Finding{Verdict: source.No, Detail: "the server does not show all open transactions"}}
		if s.Page != nil {
			if f.Paging, err = in.paging(ctx, s); err != nil {
				return nil, err
			}
		}
		if s.UpdateTime != "" {
			if f.Upkeep, err = in.upkeep(ctx, s); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

func (e *Engine) inspection(ctx context.Context, names []source.Name) (*inspection, error) {
	shown, err := e.records(ctx, showVariables("read_only"))
	if err != nil {
		return nil, err
	}
	in := &inspection{Engine: e, readOnly: byVariable(shown)["read_only"] != "OFF"}
	if in.granted, err = e.grants(ctx); err != nil {
		return nil, err
	}
	if in.storage, err = e.storage(ctx, names); err != nil {
		return nil, err
	}
	if in.stored, err = e.columns(ctx, names); err != nil {
		return nil, err
	}
	if in.triggers, err = e.catalogRows(ctx, names, "event_object_schema", "event_object_table", "trigger_name, action_statement "+
		"FROM information_schema.triggers WHERE {} AND event_manipulation = 'UPDATE' AND action_timing = 'BEFORE'"); err != nil {
		return nil, err
	}
	if in.foreignKeys, err = e.links(ctx, names); err != nil {
		return nil, err
	}
	return in, e.readRules(ctx, in.foreignKeys)
}

func (in *inspection) allowed(privilege string, t *source.Table) bool {
	return in.granted.allow(privilege, in.pool.database(t.Name.Schema), t.Name.Table)
}

func (in *inspection) snapshot(t *source.Table) source.Finding {
	storage := in.storage[t.Name]
	switch {
	case t.View || storage == nil:
		return source.Finding{Verdict: source.Unknown, Detail: "depends on the tables behind the view"}
	case storage[0]["engine"] == "InnoDB":
		return source.Finding{Verdict: source.Yes, Detail: "InnoDB, repeatable read"}
	}
	return source.Finding{Verdict: source.No, Detail: storage[0]["engine"] + " has no snapshots",
		Remedy: "ALTER TABLE " + in.pool.qualified(t.Name) + " ENGINE=InnoDB;"}
}

func (in *inspection) alter(t *source.Table) source.Finding {
	needed := []string{"ALTER", "CREATE", "INSERT", "INDEX", "TRIGGER"}
	missing := slices.DeleteFunc(slices.Clone(needed), func(p string) bool { return in.allowed(p, t) })
	f := source.Finding{Verdict: source.No, Detail: "the account may not alter the table"}
	switch {
	case t.View:
		return source.Finding{Verdict: source.No, Detail: "a view"}
	case in.readOnly:
		return source.Finding{Verdict: source.No, Detail: "the server is read-only"}
	case len(missing) == 0:
		return source.Finding{Verdict: source.Yes, Detail: "may add indexes, columns and triggers"}
	case in.allowed("ALTER", t) || in.allowed("INDEX", t) || in.allowed("TRIGGER", t):
		f = source.Finding{Verdict: source.Partly, Detail: "the account lacks " + strings.Join(missing, ", ")}
	}
	f.Remedy = in.pool.grant(strings.Join(missing, ", "), in.pool.qualified(t.Name))
	return f
}

func (in *inspection) warnings(t *source.Table) (warnings []string) {
	parents := map[string]bool{}
	for _, l := range in.foreignKeys[t.Name] {
		if l.onDelete || l.onUpdate {
			parents[l.parent.String()] = true
		}
	}
	if len(parents) > 0 {
		warnings = append(warnings, "Changes that cascade from "+strings.Join(slices.Sorted(maps.Keys(parents)), ", ")+
			" reach neither the binlog nor an update time: only a scan finds them.")
	}
	for _, c := range t.Columns {
		if labelsUnknown(&c.Type) {
			warnings = append(warnings, fmt.Sprintf("The catalog cannot show the labels of %q exactly, so it is synced as text and cannot be a key.", c.Name))
		}
	}
	return warnings
}

func (in *inspection) paging(ctx context.Context, s source.Subject) (source.Finding, error) {
	plan, err := in.records(ctx, "EXPLAIN /*!80000 FORMAT=TRADITIONAL */ "+build.SelectSQL(*s.Page))
	if _, refused := errors.AsType[*serverError](err); refused && fault.ClassOf(err) == fault.Failed {
		return source.Finding{Verdict: source.Unknown, Detail: "no plan: " + err.Error()}, nil
	} else if err != nil {
		return source.Finding{}, err
	}
	// The planner rightly scans a small table, or answers without a plan, whatever the indexes.
	const small = 1000
	step := plan[0]
	switch {
	case slices.Contains([]string{"range", "ref", "const"}, step["type"]) && !strings.Contains(step["extra"], "filesort"):
		return source.Finding{Verdict: source.Yes, Detail: "seeks in index " + step["key"]}, nil
	case step.number("rows") < small && s.Table.Indexed(s.Page.By.Names()) && (step["type"] == "" || step["key"]+step["possible_keys"] != ""):
		return source.Finding{Verdict: source.Yes, Detail: "indexed; too few rows for a seek to matter"}, nil
	case s.Table.Indexed(s.Page.By.Names()):
		return source.Finding{Verdict: source.Partly, Detail: "indexed, but a page is scanned for or sorted"}, nil
	}
	return source.Finding{Verdict: source.No, Detail: "each page scans the table", Remedy: in.ddl(s).IndexKey}, nil
}

func (in *inspection) upkeep(ctx context.Context, s source.Subject) (source.Finding, error) {
	t, name := s.Table, s.UpdateTime
	if slices.Contains(t.AutoUpdated, name) {
		return source.Finding{Verdict: source.Yes, Detail: "set by the server (ON UPDATE)"}, nil
	}
	assigns := regexp.MustCompile("(?i)\\bNEW`?\\s*\\.\\s*`?" + regexp.QuoteMeta(name) + "`?\\s*:?=")
	for _, trigger := range in.triggers[t.Name] {
		if assigns.MatchString(trigger["action_statement"]) {
			return source.Finding{Verdict: source.Yes, Detail: "set by trigger " + trigger["trigger_name"]}, nil
		}
	}
	f := source.Finding{Verdict: source.No, Detail: "set only by the application"}
	if t.View || !in.allowed("TRIGGER", t) {
		f = source.Finding{Verdict: source.Unknown, Detail: "no ON UPDATE, and the account cannot see triggers"}
	}
	at := t.Columns.Index(name)
	if t.View || at < 0 || t.Columns[at].Generated || t.Columns[at].Type.Kind != row.Timestamp && t.Columns[at].Type.Kind != row.Instant {
		return f, nil
	}
	declared, attributes, err := in.columnSQL(ctx, t, name)
	if isDenied(err) {
		return f, nil
	}
	f.Remedy = fmt.Sprintf("ALTER TABLE %s MODIFY %s %s ON UPDATE CURRENT_TIMESTAMP(%d)%s;",
		in.pool.qualified(t.Name), quote(name), declared, t.Columns[at].Type.Scale, attributes)
	return f, err
}

func (in *inspection) ddl(s source.Subject) (ddl source.DDL) {
	t := s.Table
	if t.View {
		return ddl
	}
	alter, columns := "ALTER TABLE "+in.pool.qualified(t.Name)+" ", in.stored[t.Name]
	lacks := func(name string) bool {
		return !slices.ContainsFunc(columns, func(c column) bool { return strings.EqualFold(c.Name, name) })
	}
	if _, keyed := t.Key(); !keyed && lacks("etl_id") && !slices.ContainsFunc(columns, func(c column) bool { return c.autoIncrement }) {
		ddl.AddKey = alter + "ADD etl_id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY;"
	}
	if lacks("updated_at") {
		ddl.AddUpdateTime = alter + "ADD updated_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6), ADD INDEX (updated_at);"
	}
	if s.UpdateTime != "" {
		ddl.IndexUpdateTime = alter + "ADD INDEX (" + quote(s.UpdateTime) + ");"
	}
	if len(s.Key) == 0 {
		return ddl
	}
	var parts []string
	indexable, hashable := true, lacks("etl_bucket")
	for _, c := range columns {
		if !slices.Contains(s.Key, c.Name) {
			continue
		}
		indexable = indexable && !isLong(&c.Type)
		// A generated column may depend on neither AUTO_INCREMENT, nor the time zone, nor the padding of CHAR.
		hashable = hashable && !c.autoIncrement && !c.Generated && c.Type.Kind != row.Instant
		if parts = append(parts, quote(c.Name)); c.Type.Limits.Trims {
			parts[len(parts)-1] = "RTRIM(" + quote(c.Name) + ")"
		}
	}
	if indexable {
		ddl.IndexKey = alter + "ADD UNIQUE (" + build.Names(s.Key) + ");"
	}
	if hashable {
		ddl.AddBucket = alter + "ADD etl_bucket TINYINT UNSIGNED AS (CRC32(CONCAT_WS(',', " + strings.Join(parts, ", ") + ")) % 128) STORED INVISIBLE, ADD INDEX (etl_bucket);"
	}
	return ddl
}
