package sqlite

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/target"
)

var (
	declaredTypes = []string{"", "INT", "INTEGER", "REAL", "TEXT", "BLOB", "BOOLEAN", "NUMERIC(10,2)", "DATE", "DATETIME", "TIMESTAMPTZ", "TIME", "JSON", "UUID", "STRING"}
	storedValues  = []string{"0", "1", "-9223372036854775808", "9007199254740993", "0.1 + 0.2", "1.5", "2.0", "1e300", "5e-324", "9e999", "4611686018427387904.0",
		"''", "'007'", "' 12 '", "'1e3'", "'word'", "'true'", "'NaN'", "'Infinity'", "'it''s \\'", "'a' || char(0) || '\\b'", "CAST(x'ff' AS TEXT)",
		"x''", "x'3334'", "x'00fe'", "zeroblob(16)", `'{"a": 1.0}'`, "'10:00'", "'10:00:01'", "'-100:00:00'", "'2024-02-29'", "'2024-03-01 10:00:00'",
		"'2024-03-02T10:00:00Z'", "'2024-03-03 10:00:00.500'", "'2024-03-04 10:00:00+02:00'", "'0000-00-00'",
		"'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "'B0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'"}
)

// everyValue makes a table for each declared type, whose column k has all the stored values that it can tell apart.
func everyValue(t *testing.T, key string) (*Engine, []*source.Table, func(string) [][]string) {
	db := newFile(t)
	e := open(t, db.URL, false)
	var all []*source.Table
	for i, declared := range declaredTypes {
		db.Exec(t, fmt.Sprintf("CREATE TABLE t%d (k %s %s); INSERT OR IGNORE INTO t%[1]d VALUES (%[4]s)", i, declared, key, strings.Join(storedValues, "), (")))
		all = append(all, describe(t, e, fmt.Sprint("t", i)))
	}
	return e, all, func(sql string) [][]string { return db.Rows(t, sql) }
}

func surveyed(t *testing.T, e *Engine, table *source.Table, like bool) row.Columns {
	columns, err := e.Survey(t.Context(), table, like)
	must(t, err)
	return columns
}

func TestEveryKeyFindsItsRow(t *testing.T) {
	for _, key := range []string{"UNIQUE", ""} {
		e, all, _ := everyValue(t, key)
		for _, table := range all {
			parsed := slices.Clone(table.Columns)
			parsed[0].Type.Parsed = true
			for _, columns := range []row.Columns{table.Columns, parsed, surveyed(t, e, table, true), surveyed(t, e, table, false)} {
				q := source.Query{Table: table, Columns: columns, By: columns}
				rows := read(t, e, q)
				for r := range rows.Len() {
					want, found := rows.Tuple(r, nil).Key(), false
					keys, err := row.KeyRows([]row.Key{want}, 1)
					must(t, err)
					must(t, e.Find(t.Context(), q, keys, func(rows *row.Chunk) error {
						for r := range rows.Len() {
							found = found || slices.Equal(rows.Tuple(r, nil).Key(), want)
						}
						return nil
					}))
					if typ := columns[0].Type; !found {
						t.Errorf("%q %s as %s (parsed %t): %s is not found", typ.Native, key, typ.Kind, typ.Parsed, want)
					}
				}
			}
		}
	}
}

func TestLikeCopyStoresTheSame(t *testing.T) {
	from, all, fromRows := everyValue(t, "UNIQUE")
	for _, foreseen := range []bool{true, false} {
		db := newFile(t)
		to := open(t, db.URL, true)
		for _, table := range all {
			// The described columns stand for a survey that was made before the values came.
			columns, layout := table.Columns, target.Layout{Name: table.Name}
			if foreseen {
				columns, layout.Key = surveyed(t, from, table, true), []string{"k"}
			}
			var err error
			layout.Columns, err = to.Declare(t.Context(), columns, columns.Indexes(layout.Key))
			must(t, err)
			must(t, to.Create(t.Context(), layout))
			made, rows := describe(t, to, table.Name.Table), read(t, from, source.Query{Table: table, Columns: columns})
			for _, m := range rows.Fit(columns, made.Columns) {
				t.Errorf("%s refuses %s: %s", columns[0].Type, rows.Tuple(m.Row, nil), m.Reason)
			}
			must(t, insert(t.Context(), to, made, rows))
			dump := fmt.Sprintf("SELECT typeof(k), quote(k), hex(k), (SELECT type FROM pragma_table_info('%s')) FROM %[1]s ORDER BY k", table.Name)
			if got, want := db.Rows(t, dump), fromRows(dump); !reflect.DeepEqual(got, want) {
				t.Errorf("%s:\ngot  %q\nwant %q", columns[0].Type, got, want)
			}
		}
	}
}

func TestEveryKeyPages(t *testing.T) {
	e, all, _ := everyValue(t, "UNIQUE")
	for _, table := range all {
		q := source.Query{Table: table, Columns: table.Columns, By: table.Columns, Order: source.Ascending}
		whole := read(t, e, q)
		q.Limit = 1
		for r := range whole.Len() {
			page := read(t, e, q)
			if page.Len() != 1 || !same(page.At(0, 0), whole.At(r, 0)) {
				t.Fatalf("%s: the page after %s is not %s", table.Columns[0].Type, q.After, whole.Tuple(r, nil))
			}
			q.After = page.Tuple(0, nil)
		}
	}
}

// SQLite itself is the judge: a cell must be accepted exactly when it reads back the same.
func TestLimitsAreWhatAffinityKeeps(t *testing.T) {
	_, all, _ := everyValue(t, "")
	db := newFile(t)
	e := open(t, db.URL, true)
	texts := []string{"007", "12", " 12", "1.5", "1.50", "1e3", ".5", "5.", "+1", "0x10", "1e", "12\x00", "18446744073709551615", "9007199254740993",
		"12345678901234567890.0123456789", "0.30000000000000004", "1e999", "NaN", "-Infinity", "word", "", "2024-03-02T10:00:00Z"}
	for _, table := range all {
		name, declared := table.Name.Table, table.Columns[0].Type.Native
		db.Exec(t, fmt.Sprintf("CREATE TABLE %s (k %s)", name, declared))
		table = describe(t, e, name)
		column := &table.Columns[0]
		for _, text := range texts {
			_, err := db.SQL.Exec("INSERT INTO "+name+" VALUES (?)", text)
			must(t, err)
		}
		stored := read(t, e, source.Query{Table: table, Columns: row.Columns{{Name: "k", Type: row.Type{Kind: row.Mixed}}}})
		cells := read(t, e, source.Query{Table: table, Columns: table.Columns})
		for r, text := range texts {
			v := row.TextValue(text)
			if got := codecOf(&column.Type).stored(v); !same(got, stored.At(r, 0)) {
				t.Errorf("%q: %q is stored as %s %s, not as %s", declared, text, stored.At(r, 0).Kind, stored.At(r, 0), got.Kind)
			}
			if accepted := column.Refuses(v) == ""; accepted != same(cells.At(r, 0), v) {
				t.Errorf("%q: %q accepted: %t, but reads back as %s", declared, text, accepted, cells.Tuple(r, nil))
			}
			if reason := column.Refuses(cells.At(r, 0)); reason != "" {
				t.Errorf("%q holds %s, yet: %s", declared, cells.Tuple(r, nil), reason)
			}
		}
	}
	decimal := describe(t, e, fmt.Sprint("t", slices.Index(declaredTypes, "NUMERIC(10,2)"))).Columns[0]
	for text, kept := range map[string]bool{"1.50": true, "9007199254740993": true, "9007199254740993.00": true, "0.30000000000000004": true,
		"12345678901234567890.0123456789": false, "18446744073709551615": false, "0.10000000000000000001": false} {
		if (decimal.Refuses(row.Parse(row.Decimal, []byte(text))) == "") != kept {
			t.Errorf("decimal %s: want kept = %t", text, kept)
		}
	}
}

func TestSurveyWidensToWhatIsThere(t *testing.T) {
	for _, c := range []struct{ declared, values, foreign, like string }{
		{"DECIMAL(10,2)", "1.5, 2", "decimal(10) 1.50 2.00", "decimal 1.5 2"},
		{"DECIMAL(10,2)", "0.1 + 0.2", "decimal 0.30000000000000004", ""},
		{"NUMERIC(2)", "1, 99, 100", "decimal 1 99 100", ""},
		{"INTEGER", "1, 'two'", "text 1 two", "integer 1 two"},
		{"INTEGER", "1, 1.5", "decimal 1 1.5", "integer 1 1.5"},
		{"BOOLEAN", "1, 'f'", "boolean 1 0", "boolean 1 f"},
		{"BOOLEAN", "0, 2", "integer 0 2", "boolean 0 2"},
		{"DATETIME", "'2024-01-02T03:04'", "timestamp 2024-01-02 03:04:00", "timestamp 2024-01-02T03:04"},
		{"DATETIME", "'2024-01-02 03:04:05+01:00'", "instant 2024-01-02 02:04:05+00:00", "timestamp 2024-01-02 03:04:05+01:00"},
		{"DATETIME", "1700000000", "integer 1700000000", "timestamp 1700000000"},
		{"DATETIME", "'2024-01-02 03:04:05.123456789'", "text 2024-01-02 03:04:05.123456789", "timestamp 2024-01-02 03:04:05.123456789"},
		{"DATETIME PRIMARY KEY", "'2024-01-02 03:04:05'", "timestamp 2024-01-02 03:04:05", ""},
		{"DATETIME PRIMARY KEY", "'2024-01-02T03:04'", "text 2024-01-02T03:04", "timestamp 2024-01-02T03:04"},
		{"DATE", "'2024-01-02', '2024-01-02 10:00:00'", "timestamp 2024-01-02 00:00:00 2024-01-02 10:00:00", "date 2024-01-02 2024-01-02 10:00:00"},
		{"TIME", "'25:00:00'", "duration 25:00:00", ""},
		{"JSON", "'{'", "text {", "json {"},
		{"TEXT", "'a', x'62'", "text a b", `mixed a \x62`},
		{"TEXT", "'a', x'ff'", `bytes \x61 \xff`, `mixed a \xff`},
		{"", "1, 2", "integer 1 2", "mixed 1 2"},
		{"", "1, 2.5", "float 1 2.5", "mixed 1 2.5"},
		{"", "1, '2'", "text 1 2", "mixed 1 2"},
		{"", "x'61'", `bytes \x61`, `mixed \x61`},
		{"", "NULL", "text NULL", "mixed NULL"},
	} {
		db := newFile(t, fmt.Sprintf("CREATE TABLE t (c %s); INSERT INTO t VALUES (%s)", c.declared, strings.ReplaceAll(c.values, ", ", "), (")))
		e := open(t, db.URL, false)
		table := describe(t, e, "t")
		if c.like == "" {
			c.like = c.foreign
		}
		for like, want := range map[bool]string{false: c.foreign, true: c.like} {
			columns := surveyed(t, e, table, like)
			got := columns[0].Type.Kind.String()
			if p := columns[0].Type.Precision; p > 0 {
				got += fmt.Sprintf("(%d)", p)
			}
			for rows, r := read(t, e, source.Query{Table: table, Columns: columns}), 0; r < rows.Len(); r++ {
				got += " " + rows.At(r, 0).String()
			}
			if got != want {
				t.Errorf("%s with %s, like %t: got %q, want %q", c.declared, c.values, like, got, want)
			}
		}
	}
}

func TestCursorOrdersTimesHoweverSpelled(t *testing.T) {
	db := newFile(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, at DATETIME, gone BOOLEAN); CREATE INDEX i ON t (at);
		INSERT INTO t VALUES (1, '2024-03-02T09:00:00', 0), (2, '2024-03-02 10:00', 'f'), (3, '2024-03-02T10:00:00Z', NULL), (4, '2024-03-02 10:00:00', 0),
		(5, '2024-03-01 23:30:00-11:00', 'false'), (6, '2024-03-02T10:45:00.000001', 0), (7, '2024-03-03 01:00:00+14:00', 0), (8, '2024-03-02 11:30:00', 0),
		(9, '2024-03-02 12:00:01', 0), (10, NULL, 0), (11, 'soon', 0), (12, '2024-03-02 11:30:00', 't')`)
	e := open(t, db.URL, false)
	table := describe(t, e, "t")
	for _, columns := range []row.Columns{table.Columns, surveyed(t, e, table, true)} {
		at := func(text string, id int64) row.Tuple {
			return row.Tuple{row.Parse(row.Timestamp, []byte(text)), row.IntValue(id)}
		}
		by := columns.Pick([]int{1, 0})
		q := source.Query{Table: table, Columns: by, By: by, Filter: source.Filter{SoftDelete: &columns[2]}, Order: source.Ascending, Limit: 1,
			From: at("2024-03-02 10:00", 0), Through: at("2024-03-02 12:00", 0)}
		var got []int64
		for rows := read(t, e, q); rows.Len() > 0 && len(got) < 20; rows = read(t, e, q) {
			got, q.From, q.After = append(got, rows.At(0, 1).Int), nil, rows.Tuple(0, nil)
		}
		if !slices.Equal(got, []int64{2, 3, 4, 5, 6, 7, 8}) {
			t.Errorf("got %v", got)
		}
	}
}

func TestLookupsAndCursorsUseIndexes(t *testing.T) {
	e := open(t, newFile(t, "CREATE TABLE t (a TEXT, b INT, at DATETIME, PRIMARY KEY (a, b)); CREATE INDEX i ON t (at)").URL, false)
	table, keys := describe(t, e, "t"), row.NewChunk(2)
	for i := range int64(3) {
		keys.Add(row.TextValue("x"))
		keys.AddInt(row.Int, i)
	}
	q := source.Query{Table: table, Columns: table.Columns, By: table.Columns[2:], From: row.Tuple{{Kind: row.Timestamp}}}
	base, ranks := reader{}.rewrite(q, ranked(q, false))
	q.By = nil
	for sql, want := range map[string]string{
		base.SQL.SelectSQL(ranks): "(at>?)",
		queries.SelectSQL(q, match(table.Columns[:2], keys, []int{0, 1, 2})): "(a=? AND b=?)",
	} {
		plan, err := e.Strings(t.Context(), "EXPLAIN QUERY PLAN "+sql, 4)
		if must(t, err); !strings.Contains(fmt.Sprint(plan), want) {
			t.Errorf("%s: %v", sql, plan)
		}
	}
}
