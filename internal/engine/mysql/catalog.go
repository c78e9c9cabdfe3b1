package mysql

import (
	"context"
	"maps"
	"slices"
	"strings"

	"etlctl/internal/fault"
	"etlctl/internal/source"
)

// List implements source.Source, for the URL's database.
func (e *Engine) List(ctx context.Context) (source.Listing, error) {
	listing := source.Listing{Database: e.pool.config.DBName}
	tables, err := e.records(ctx, "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = DATABASE()")
	slices.SortFunc(tables, func(a, b record) int { return strings.Compare(a["table_name"], b["table_name"]) })
	for _, t := range tables {
		if name := (source.Name{Table: t["table_name"]}); storesRows(t) {
			listing.Tables = append(listing.Tables, name)
		} else {
			listing.Others = append(listing.Others, name)
		}
	}
	return listing, err
}

func storesRows(t record) bool {
	return t["table_type"] == "BASE TABLE" || t["table_type"] == "SYSTEM VERSIONED"
}

// catalogRows reads a view of information_schema for some tables, with one query for each database. The query is what
// follows SELECT, and has {} where the condition goes.
func (e *Engine) catalogRows(ctx context.Context, names []source.Name, schemaColumn, tableColumn, query string) (map[source.Name][]record, error) {
	s, err := e.pool.meet(ctx)
	if err != nil {
		return nil, err
	}
	// The catalog compares names loosely, so its answers are matched again here.
	wanted := map[string]map[string][]source.Name{}
	for _, n := range names {
		if !inBasicPlane(n.Schema + n.Table) {
			continue
		}
		database := e.pool.database(n.Schema)
		if wanted[database] == nil {
			wanted[database] = map[string][]source.Name{}
		}
		if same := wanted[database][s.fold(n.Table)]; !slices.Contains(same, n) {
			wanted[database][s.fold(n.Table)] = append(same, n)
		}
	}
	found := map[source.Name][]record{}
	for database, tables := range wanted {
		condition := schemaColumn + " = " + literal(database) + " AND " + tableColumn + " IN (" + literals(slices.Collect(maps.Keys(tables))) + ")"
		records, err := e.records(ctx, "SELECT "+schemaColumn+" AS of_database, "+tableColumn+" AS of_table, "+strings.Replace(query, "{}", condition, 1))
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			for _, n := range tables[s.fold(r["of_table"])] {
				if s.fold(r["of_database"]) == s.fold(database) {
					found[n] = append(found[n], r)
				}
			}
		}
	}
	return found, nil
}

// tableRows is catalogRows for the views that have table_schema and table_name.
func (e *Engine) tableRows(ctx context.Context, names []source.Name, query string) (map[source.Name][]record, error) {
	return e.catalogRows(ctx, names, "table_schema", "table_name", query)
}

// Describe implements source.Source. The server hides a table on which the account has no privilege at all.
func (e *Engine) Describe(ctx context.Context, names []source.Name) (map[source.Name]*source.Table, error) {
	found, err := e.tableRows(ctx, names, "table_type, table_rows, create_options FROM information_schema.tables WHERE {}")
	tables := map[source.Name]*source.Table{}
	if err != nil || len(found) == 0 {
		return tables, err
	}
	for n, records := range found {
		r := records[0]
		tables[n] = &source.Table{Name: n, Rows: int64(r.number("table_rows")), View: !storesRows(r),
			Partitioned: strings.Contains(r["create_options"], "partitioned"), Place: e.pool.server.Load().place(r["of_database"], r["of_table"])}
	}
	names = slices.Collect(maps.Keys(tables))
	for _, describe := range []func(context.Context, []source.Name, map[source.Name]*source.Table) error{
		e.describeColumns, e.describeIndexes, e.describeReferrers, e.describeAccess} {
		if err := describe(ctx, names, tables); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

func (e *Engine) describeIndexes(ctx context.Context, names []source.Name, tables map[source.Name]*source.Table) error {
	parts, err := e.tableRows(ctx, names, "s.* FROM information_schema.statistics s WHERE {} ORDER BY seq_in_index")
	for n, records := range parts {
		t, byName := tables[n], groupBy(records, "index_name")
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			ix, usable := source.Index{Name: name, Primary: name == "PRIMARY"}, true
			for _, p := range byName[name] {
				ix.Columns, ix.Unique = append(ix.Columns, p["column_name"]), p["non_unique"] == "0"
				at := t.Columns.Index(p["column_name"])
				// Values that differ in a prefix differ as wholes too, so such a primary key still identifies rows.
				ordered := p["index_type"] == "BTREE" && p["sub_part"] == "" && p["is_visible"] != "NO" && p["ignored"] != "YES"
				usable = usable && at >= 0 && hasRanges(&t.Columns[at].Type) && (ordered || ix.Primary)
			}
			if usable {
				t.Indexes = append(t.Indexes, ix)
			}
		}
	}
	return err
}

func groupBy(records []record, names ...string) map[string][]record {
	groups := map[string][]record{}
	for _, r := range records {
		key := r[names[0]]
		for _, name := range names[1:] {
			key += "\x00" + r[name]
		}
		groups[key] = append(groups[key], r)
	}
	return groups
}

// describeAccess tries to read each table that no grant covers whole, since the catalog leaves out without a word the
// columns that the account may not read.
func (e *Engine) describeAccess(ctx context.Context, names []source.Name, tables map[source.Name]*source.Table) error {
	granted, err := e.grants(ctx)
	if err != nil {
		return err
	}
	for _, n := range names {
		t := tables[n]
		if len(t.Columns) > 0 && granted.allow("SELECT", e.pool.database(n.Schema), n.Table) {
			continue
		}
		const brokenView = 1356
		switch _, err := e.records(ctx, "SELECT * FROM "+build.Table(n)+" LIMIT 0"); {
		case isDenied(err):
			t.Unreadable = fault.Fail(e.pool.grant("SELECT", e.pool.qualified(n)), "the account may not read all of %s", n)
		case isError(err, brokenView), len(t.Columns) == 0 && fault.ClassOf(err) != fault.Transient:
			t.Unreadable = err
		case err != nil:
			return err
		}
	}
	return nil
}
