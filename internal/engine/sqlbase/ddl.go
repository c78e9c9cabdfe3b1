package sqlbase

import (
	"strings"

	"etlctl/internal/source"
	"etlctl/internal/target"
)

// columnSQL returns a column as CREATE TABLE and ADD COLUMN write it.
func (b Builder) columnSQL(d target.Definition) string {
	if d.NotNull {
		return b.Quote(d.Name) + " " + d.Type + " NOT NULL"
	}
	return b.Quote(d.Name) + " " + d.Type + " NULL"
}

// CreateSQL returns CREATE TABLE for a layout, with the primary key if it has one.
func (b Builder) CreateSQL(l target.Layout) string {
	var parts []string
	for _, d := range l.Columns {
		parts = append(parts, b.columnSQL(d))
	}
	if len(l.Key) > 0 {
		parts = append(parts, "PRIMARY KEY ("+b.Names(l.Key)+")")
	}
	return "CREATE TABLE " + b.Table(l.Name) + " (" + strings.Join(parts, ", ") + ")"
}

// AddColumnSQL returns the statement that adds a column, which allows NULL since the rows that exist have no value.
func (b Builder) AddColumnSQL(table source.Name, column target.Definition) string {
	column.NotNull = false
	return "ALTER TABLE " + b.Table(table) + " ADD COLUMN " + b.columnSQL(column)
}

// AddColumnSQL implements target.Previewer.
func (db DB) AddColumnSQL(table source.Name, column target.Definition) string {
	return db.SQL.AddColumnSQL(table, column)
}
