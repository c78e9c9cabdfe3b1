package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"etlctl/internal/row"
	"etlctl/internal/target"
)

// planner returns the statement that makes MERGE look each row up in the key's index, or undoes that. Left alone, the
// planner reads the whole table once a batch is a fiftieth of it.
func planner(lookups bool) string {
	value := "on"
	if lookups {
		value = "off"
	}
	return setLocal([2]string{"enable_seqscan", value}, [2]string{"enable_hashjoin", value}, [2]string{"enable_mergejoin", value})
}

// Upsert is one MERGE from an array for each column. That leaves nothing in the catalog as a temporary table would,
// and unlike ON CONFLICT it takes deferrable keys and runs no default or insert trigger for a row that exists.
func (s *session) Upsert(ctx context.Context, r target.Rows) error {
	if r.Chunk.Len() == 0 {
		return nil
	}
	arrays, types := make([][]byte, len(r.Columns)), make([]uint32, len(r.Columns))
	buf := slices.Grow(s.scratch[:0], r.Chunk.Size()+20*len(r.Columns))
	for col := range r.Columns {
		start := len(buf)
		var wire uint32
		wire, types[col] = wireType(&r.Columns[col].Type)
		buf = appendArray(buf, wire, r.Chunk, col)
		arrays[col] = buf[start:]
	}
	sql, updates := mergeSQL(r)
	batch := newBatch(append(s.opening(), planner(true)))
	batch.ExecParams(sql, arrays, types, []int16{pgtype.BinaryFormatCode}, nil)
	batch.ExecParams(planner(false), nil, nil, nil, nil)
	results, err := s.pg.ExecBatch(ctx, batch).ReadAll()
	if err := s.writeFailure(ctx, sql, err); err != nil {
		return err
	}
	if updates && results[len(results)-2].CommandTag.RowsAffected() != int64(r.Chunk.Len()) {
		return &target.Rejection{Cause: target.BadValue, Reason: "a trigger skipped the row, or it would change a GENERATED ALWAYS identity"}
	}
	return nil
}

// mergeSQL also reports whether the statement writes the rows that exist, and so counts them.
func mergeSQL(r target.Rows) (sql string, updates bool) {
	var arrays, values, on, set []string
	unchanged := "true"
	for i, c := range r.Columns {
		name, value, key := quote(c.Name), fmt.Sprintf("s.c%d", i), slices.Contains(r.Key, i)
		if wire, _ := wireType(&c.Type); wire == pgtype.TextOID {
			value += "::" + bareType(&c.Type)
		}
		arrays, values = append(arrays, fmt.Sprintf("unnest($%d) AS c%d", i+1, i)), append(values, value)
		if key {
			on = append(on, "t."+name+" = "+value)
		}
		switch {
		case c.Identity && !key:
			unchanged += " AND t." + name + " = " + value
		// Keys that the server takes for equal may still differ, as Bob and bob or 1.0 and 1.00.
		case !key, c.Type.Loose, c.Type.Kind == row.Decimal, c.Type.Kind == row.Opaque:
			set = append(set, name+" = "+value)
		}
	}
	if key := r.Columns[r.Key[0]]; len(set) == 0 && unchanged != "true" && !key.Identity {
		// Only an update is counted, and only the count shows an identity that differs.
		set = append(set, quote(key.Name)+" = t."+quote(key.Name))
	}
	sql = "MERGE INTO " + build.From(r.Table) + " t USING (SELECT " + strings.Join(arrays, ", ") + ") s ON " + strings.Join(on, " AND ")
	if len(set) > 0 {
		sql += " WHEN MATCHED AND " + unchanged + " THEN UPDATE SET " + strings.Join(set, ", ")
	}
	return sql + " WHEN NOT MATCHED THEN INSERT (" + build.Names(r.Columns.Names()) + ") OVERRIDING SYSTEM VALUE VALUES (" +
		strings.Join(values, ", ") + ")", len(set) > 0
}
