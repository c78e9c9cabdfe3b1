package sqlbase

import (
	"etlctl/internal/source"
	"etlctl/internal/target"
)

// AddColumnSQL implements target.Previewer.
func (db DB) AddColumnSQL(table source.Name, column target.Definition) string {
	column.NotNull = false
	return "ALTER TABLE " + db.SQL.Table(table) + " ADD COLUMN " + db.SQL.ColumnSQL(column)
}
