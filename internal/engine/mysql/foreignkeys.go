package mysql

import (
	"context"
	"maps"
	"slices"
	"strings"

	"etlctl/internal/source"
)

const keyColumns = "table_schema, table_name, constraint_name, column_name, referenced_table_schema, referenced_table_name, " +
	"referenced_column_name FROM information_schema.key_column_usage WHERE {} AND referenced_table_name IS NOT NULL"

const userDatabases = " AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')"

// name returns the Name of a table of the catalog.
func (e *Engine) name(database, table string) source.Name {
	if s := e.pool.server.Load(); s.fold(database) == s.fold(e.pool.config.DBName) {
		database = ""
	}
	return source.Name{Schema: database, Table: table}
}

// describeReferrers looks in other databases only for a target, and not at all for etlctl's own tables, to which nothing
// refers: to answer, MariaDB opens every table in reach.
func (e *Engine) describeReferrers(ctx context.Context, names []source.Name, tables map[source.Name]*source.Table) error {
	names = slices.DeleteFunc(slices.Clone(names), func(n source.Name) bool { return strings.HasPrefix(n.Table, source.OwnPrefix) })
	reach := userDatabases
	if !e.pool.writable && !slices.ContainsFunc(names, func(n source.Name) bool { return n.Schema != "" }) {
		reach = " AND table_schema = " + literal(e.pool.config.DBName)
	}
	parts, err := e.catalogRows(ctx, names, "referenced_table_schema", "referenced_table_name", keyColumns+reach+" ORDER BY ordinal_position")
	if err != nil {
		return err
	}
	var children []source.Name
	for _, records := range parts {
		for _, r := range records {
			children = append(children, e.name(r["table_schema"], r["table_name"]))
		}
	}
	rules, err := e.rules(ctx, children)
	for n, records := range parts {
		keys := groupBy(records, "table_schema", "table_name", "constraint_name")
		for _, id := range slices.Sorted(maps.Keys(keys)) {
			first := keys[id][0]
			fk := source.ForeignKey{Child: e.name(first["table_schema"], first["table_name"])}
			// MariaDB shows the rule only to an account that may write the child. Unseen, it may cascade.
			fk.Cascades = !slices.ContainsFunc(rules[fk.Child], func(r record) bool {
				return r["constraint_name"] == first["constraint_name"] && !cascades(r["delete_rule"])
			})
			for _, r := range keys[id] {
				fk.Columns, fk.Referenced = append(fk.Columns, r["column_name"]), append(fk.Referenced, r["referenced_column_name"])
			}
			tables[n].Referrers = append(tables[n].Referrers, fk)
		}
	}
	return err
}

func (e *Engine) rules(ctx context.Context, children []source.Name) (map[source.Name][]record, error) {
	return e.catalogRows(ctx, children, "constraint_schema", "table_name",
		"constraint_name, delete_rule, update_rule FROM information_schema.referential_constraints WHERE {}")
}

func cascades(rule string) bool { return rule != "RESTRICT" && rule != "NO ACTION" }
