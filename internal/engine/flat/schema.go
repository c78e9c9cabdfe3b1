package flat

import (
	"cmp"
	"slices"
	"strings"

	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
)

// Schema is a table's columns, and how their fields are read.
type Schema struct {
	Columns row.Columns
	// Rows is how many records were looked at: the table has at least that many.
	Rows     int64
	binding  source.Binding
	readings []reading
	hidden   []bool
	// final says that every record has had its say, so that a field which does not fit is odd.
	final bool
}

// Closed returns the schema for records that have no say in it: their other fields are ignored.
func (s *Schema) Closed() *Schema {
	closed := *s
	closed.final, closed.binding.Synced = true, func(string) bool { return false }
	return &closed
}

func (s *survey) settle(final bool) (*Schema, error) {
	for _, g := range s.guesses {
		g.show(&s.marks)
	}
	return s.schema(final, func(g *guess) (reading, error) {
		r, err := g.settle(s.marks)
		switch {
		case err != nil && s.Hidden(g.name):
			return r, nil // the question would quote the value
		case r.kind == row.Decimal && g.fresh() && g.untyped && row.MatchName(s.Key, g.name) >= 0:
			return reading{kind: row.Text}, nil // 1.1 and 1.10 are different keys
		}
		return r, err
	})
}

func (s *survey) schema(final bool, choose func(*guess) (reading, error)) (*Schema, error) {
	schema := &Schema{binding: s.Binding, final: final, Rows: int64(s.rows)}
	rowless := s.rows == 0 && len(s.Given) == 0 && (len(s.Stored) == 0 || slices.ContainsFunc(s.Stored, unseen))
	for _, g := range s.guesses {
		r, err := choose(g)
		if err != nil {
			return nil, err
		}
		t := r.columnType()
		if native, typed := s.declared[g.name]; typed && native.Kind == r.kind {
			t = native
		} else if g.fresh() && rowless {
			t.Native = source.Unseen
		}
		schema.Columns, schema.readings = append(schema.Columns, row.Column{Name: g.name, Type: t}), append(schema.readings, r)
		schema.hidden = append(schema.hidden, s.Hidden(g.name))
	}
	if len(schema.Columns) == 0 {
		return nil, fault.Fail("run again when it has one", "%s has no record to take the columns from", s.Name)
	}
	for _, name := range s.Key {
		if schema.Columns.Match(name) >= 0 {
			continue
		}
		remedy := "its columns are " + strings.Join(s.names, ", ")
		if s.Hides {
			remedy = "check its spelling, and that there is a header" // without one, the names are a row's values
		}
		return nil, fault.Fail(remedy, "--key: the table has no column %s", name)
	}
	return schema, s.checkMaskedFields()
}

// checkMaskedFields fails if a masked field's value would still be sent, within the column that it is taken from.
func (s *survey) checkMaskedFields() error {
	for _, field := range FieldNames(s.Format.Fields) {
		if !s.Hidden(field) || !s.Synced(field) {
			continue
		}
		for _, name := range s.names {
			if !s.Hidden(name) && strings.HasPrefix(s.Format.Fields[field]+".", cmp.Or(s.Format.Fields[name], name)+".") {
				return fault.Fail("give --exclude-column "+name+", and take what you need of it with --field",
					"the value of the masked column %s is also in the column %s", field, name)
			}
		}
	}
	return nil
}
