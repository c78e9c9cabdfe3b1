package file

import (
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"etlctl/internal/engine/flat"
	"etlctl/internal/row"
)

// nest writes a list, map or group as JSON. The library's own way to untyped values loses the leaves' logical types.
type nest struct {
	parquet.Field
	value    func(parquet.Value) row.Value
	children []*nest
	// leaves is how many columns it has. defined and repeats are its own levels.
	leaves, defined, repeats int
	// isList and isMap say that it only wraps its repeated child.
	isList, isMap bool
}

func newNest(field parquet.Field, defined, repeats int) *nest {
	if field.Repeated() {
		repeats++
	}
	if !field.Required() {
		defined++
	}
	n := &nest{Field: field, defined: defined, repeats: repeats}
	if field.Leaf() {
		n.value, n.leaves = leafOf(field).value, 1
		return n
	}
	for _, child := range field.Fields() {
		n.children = append(n.children, newNest(child, defined, repeats))
		n.leaves += n.children[len(n.children)-1].leaves
	}
	if l := field.Type().LogicalType(); l != nil && len(n.children) == 1 && n.children[0].Repeated() {
		_, n.isList = l.Value.(*format.ListType)
		_, n.isMap = l.Value.(*format.MapType)
	}
	return n
}

// append writes the field, given the values of each of its columns.
func (n *nest) append(dst []byte, columns [][]parquet.Value) []byte {
	switch {
	case n.Repeated():
		return n.each(dst, "[]", columns, n.one)
	case columns[0][0].DefinitionLevel() < n.defined:
		return append(dst, "null"...)
	}
	return n.one(dst, columns)
}

// each writes the repetitions of a repeated field between brackets.
func (n *nest) each(dst []byte, brackets string, columns [][]parquet.Value, write func([]byte, [][]parquet.Value) []byte) []byte {
	dst, rest, element := append(dst, brackets[0]), slices.Clone(columns), slices.Clone(columns)
	for len(rest[0]) > 0 && columns[0][0].DefinitionLevel() >= n.defined {
		for i, values := range rest {
			end := 1
			for end < len(values) && values[end].RepetitionLevel() > n.repeats {
				end++
			}
			element[i], rest[i] = values[:end], values[end:]
		}
		if dst = write(dst, element); len(rest[0]) > 0 {
			dst = append(dst, ',')
		}
	}
	return append(dst, brackets[1])
}

// one writes a value that is there.
func (n *nest) one(dst []byte, columns [][]parquet.Value) []byte {
	if n.Leaf() {
		return append(dst, flat.AsJSON(n.value(columns[0][0])).Bytes...)
	}
	switch inner := n.children[0]; {
	case n.isList && len(inner.children) == 1 && inner.Name() != "array":
		return inner.each(dst, "[]", columns, inner.children[0].append)
	case n.isList:
		return inner.append(dst, columns)
	case n.isMap && len(inner.children) == 2 && inner.children[0].Leaf():
		return inner.each(dst, "{}", columns, func(dst []byte, pair [][]parquet.Value) []byte {
			return inner.children[1].append(appendName(dst, inner.children[0].value(pair[0][0]).String()), pair[1:])
		})
	}
	dst = append(dst, '{')
	for _, child := range n.children {
		dst, columns = append(child.append(appendName(dst, child.Name()), columns[:child.leaves]), ','), columns[child.leaves:]
	}
	return append(dst[:len(dst)-1], '}')
}

func appendName(dst []byte, name string) []byte {
	return append(append(dst, flat.AsJSON(row.TextValue(name)).Bytes...), ':')
}
