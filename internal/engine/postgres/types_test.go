package postgres

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/target"
	"etlctl/internal/testdb"
)

const userTypes = `CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('z', 'a b', ''); CREATE TYPE pair AS (a int, b text);
	CREATE DOMAIN code AS varchar(5); CREATE DOMAIN subcode AS code CHECK (VALUE <> 'x'); CREATE DOMAIN tally AS int`

type sample struct {
	declared string
	// key says that the type has an index, and that the values differ.
	key    bool
	values []string
}

// samples up to the first Opaque type travel in binary.
var samples = []sample{
	{"boolean", true, []string{"t", "f"}},
	{"smallint", true, []string{"-32768", "32767", "0"}},
	{"integer", true, []string{"-2147483648", "2147483647"}},
	{"bigint", true, []string{"-9223372036854775808", "9223372036854775807"}},
	{"real", true, []string{"0.1", "NaN", "-Infinity", "1e-45", "3.4028235e38", "-0"}},
	{"double precision", true, []string{"0.1", "NaN", "Infinity", "5e-324", "1e23", "-0"}},
	{"numeric", true, []string{"4", "0.1234567890123456789012345678901234567891", "NaN", "-Infinity", "Infinity", "-1e300", "1.500", "0.00", "0.00001", "10000", "1e-16383"}},
	{"numeric(12,2)", true, []string{"-9999999999.99", "0", "NaN", "0.05"}},
	{"numeric(3,-2)", true, []string{"99900", "0"}},
	{"numeric(2,5)", true, []string{"0.00099", "0"}},
	{"date", true, []string{"0100-01-01 BC", "12000-01-01", "infinity", "-infinity", "4714-11-24 BC", "5874897-12-31"}},
	{"timestamp", true, []string{"infinity", "4714-11-24 00:00 BC", "294276-12-31 23:59:59.999999", "1999-12-31 23:59:59.5"}},
	{"timestamptz(3)", true, []string{"-infinity", "0100-01-01 12:00+02 BC", "2026-06-01 08:00:00.123+08"}},
	{"time", true, []string{"24:00", "00:00", "12:34:56.000001"}},
	{"text", true, []string{"", "a\tb\nc\r\\N", "\\.", "🙂 '\"{,}", "NULL", " "}},
	{"char(3)", true, []string{"a", "", "äöü"}},
	{"bpchar", true, []string{"a ", "b"}},
	{"name", true, []string{strings.Repeat("n", 63)}},
	{"citext", true, []string{"Bob", "alice"}},
	{"mood", true, []string{"z", "a b", ""}},
	{"subcode", true, []string{"abcde"}},
	{"tally", true, []string{"3"}},
	{"bytea", true, []string{`\x`, `\x00ff5c27`}},
	{"uuid", true, []string{"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}},
	{"json", false, []string{`{"b":1.0, "b": "\u0000"}`, "null"}},
	{"jsonb", true, []string{`{"b":1.0,"a":9007199254740993,"c":1e20,"d":"\\u0000 \ud83d\ude42"}`, "null"}},
	{"int[]", true, []string{"[0:1][1:1]={{1},{NULL}}", "{}"}},
	{"mood[]", true, []string{`{z,"a b"}`}},
	{"tally[]", true, []string{"{1}"}},
	{"char(2)[]", true, []string{`{ab,"c"}`}},
	{"pair", true, []string{"(,)", `(1,"a\\b")`}},
	{"interval", true, []string{"1 year -2 days 03:00:00.5", "-100:30:00"}},
	{"interval day to second(2)", true, []string{"1 day 00:00:00.25"}},
	{"timetz(1)", true, []string{"12:00:00.5+05:45"}},
	{"tstzrange", true, []string{"[2026-01-01 00:00+01,infinity)", "empty"}},
	{"int4multirange", true, []string{"{[1,3),[5,7)}"}},
	{"inet", true, []string{"10.0.0.1", "::1/64"}},
	{"macaddr", true, []string{"08:00:2b:01:02:03"}},
	{"money", true, []string{"-1234.56"}},
	{"bit(3)", true, []string{"101", "100"}},
	{"varbit", true, []string{"", "1"}},
	{`"char"`, true, []string{"x"}},
	{"oid", true, []string{"4294967295"}},
	{"pg_lsn", true, []string{"16/B374D848"}},
	{"tsvector", true, []string{"a:1 'b c':2"}},
	{"regclass", true, []string{"pg_class"}},
	{"xml", false, []string{"<a>b</a>text"}},
	{"box[]", false, []string{"{(1,1),(0,0);(0.1,2),(0,0)}"}},
	{"jsonpath", false, []string{"$.a[*]"}},
}

// fillSamples makes a table with a key and a column of each sample. Each column ends in NULLs.
func fillSamples(t *testing.T, db *testdb.DB, table string, samples []sample) {
	t.Helper()
	columns, values := []string{"id int PRIMARY KEY"}, []string{"i"}
	for i, s := range samples {
		columns = append(columns, fmt.Sprintf("c%d %s", i, s.declared))
		values = append(values, fmt.Sprintf("(%s)[i]::%s", texts(s.values), s.declared))
	}
	db.Exec(t, "CREATE TABLE IF NOT EXISTS "+table+" ("+strings.Join(columns, ", ")+")",
		"INSERT INTO "+table+" SELECT "+strings.Join(values, ", ")+" FROM generate_series(1, 12) i")
}

// awkward gives a database's new sessions settings under which values would read and parse differently.
func awkward(t *testing.T, db *testdb.DB) {
	t.Helper()
	for _, setting := range []string{"DateStyle = 'German, DMY'", "IntervalStyle = sql_standard", "extra_float_digits = -3", "xmloption = document",
		"bytea_output = escape", "standard_conforming_strings = off", "client_encoding = LATIN1", "array_nulls = off"} {
		db.Exec(t, "ALTER ROLE "+testdb.Admin+" IN DATABASE "+db.Name+" SET "+setting)
	}
}

func TestEveryTypeArrivesExactly(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.Exec(t, userTypes)
		fillSamples(t, db, "in_binary", samples[:slices.IndexFunc(samples, func(s sample) bool { return s.declared == "int[]" })])
		fillSamples(t, db, "in_text", samples)
		judge := db.Conn(t)
		awkward(t, db)
		e := open(t, db.URL)
		for _, name := range []string{"in_binary", "in_text"} {
			from := describe(t, e, name)
			rows := read(t, e, from)
			layout := layoutOf(t, e, "copy."+name, from.Columns)
			must(t, e.Create(t.Context(), layout))
			must(t, e.AddKey(t.Context(), layout))
			to := describe(t, e, "copy."+name)
			equal(t, "misfits", rows.Fit(from.Columns, to.Columns), nil)
			r := target.Rows{Table: to, Columns: to.Columns, Key: []int{0}, Chunk: rows}
			check := func(how string, err error) {
				must(t, err)
				equal(t, name+" after "+how, judge.Rows(t, "TABLE copy."+name+" ORDER BY id"), judge.Rows(t, "TABLE "+name+" ORDER BY id"))
			}
			check("Insert", insert(t, e, r))
			judge.Exec(t, "DELETE FROM copy."+name, "INSERT INTO copy."+name+" (id) VALUES (1), (3)")
			check("Upsert", upsert(t, e, r))
		}
	})
}

func TestEveryTypeServesAsKey(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.Exec(t, userTypes)
		fillSamples(t, db, "t", samples)
		awkward(t, db)
		e := open(t, db.URL)
		table := describe(t, e, "t")
		for i, s := range samples {
			if !s.key {
				continue
			}
			for _, by := range [][]int{{i + 1}, {i + 1, 0}} {
				q := source.Query{Table: table, Columns: table.Columns.Pick(by), By: table.Columns.Pick(by), Order: source.Ascending, Limit: int64(len(s.values))}
				keys, found := row.NewChunk(len(by)), row.NewChunk(len(by))
				must(t, e.Read(t.Context(), q, collect(keys)))
				must(t, e.Find(t.Context(), q, keys, collect(found)))
				equal(t, s.declared+" found by key", found, keys)
				q.After, q.Through = keys.Tuple(0, nil), keys.Tuple(keys.Len()-1, nil)
				count, err := e.Count(t.Context(), q)
				must(t, err)
				equal(t, s.declared+" after the first", int(count), len(s.values)-1)
			}
		}
	})
}

func TestLimitsRefuseWhatWouldBeAltered(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.Exec(t, userTypes, `CREATE TABLE t (s text, j json, b jsonb, m mood, n name, d numeric(4,2), u numeric, c char(3),
			at timestamp(0), day date, sub subcode)`)
		columns := describe(t, open(t, db.URL), "t").Columns
		for _, refused := range []string{"s=a\x00b", "s=\xff", "j={", `b=["\u0000"]`, `b="\ud83d"`, `b="\ude42\ud83d"`, "b=", "m=Z",
			"n=" + strings.Repeat("n", 64), "d=1.234", "d=100", "d=Infinity", "u=0." + strings.Repeat("1", 16384), "c=a ",
			"at=2026-01-01 00:00:00.5", "day=4714-11-23 BC", "day=5874898-01-01", "day=0000-00-00", "sub=abcdef"} {
			name, value, _ := strings.Cut(refused, "=")
			if c := columns[columns.Index(name)]; c.Refuses(row.Parse(c.Type.Kind, []byte(value))) == "" {
				t.Errorf("%.40q is not refused", refused)
			}
		}
	})
}

func TestDeclare(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		db.Exec(t, "CREATE TYPE mood AS ENUM ('a', 'b')")
		e := open(t, db.URL)
		own := func(native string, labels ...string) row.Type {
			return row.Type{Kind: row.Opaque, Engine: engineName, Native: native, Labels: labels}
		}
		for _, c := range []struct {
			from row.Type
			want string
		}{
			{row.Type{Kind: row.Uint, Bits: 64, Engine: "mysql", Native: "bigint unsigned"}, "numeric(20,0)"},
			{row.Type{Kind: row.Uint, Bits: 32}, "bigint"},
			{row.Type{Kind: row.Uint, Bits: 8}, "smallint"},
			{row.Type{Kind: row.Duration, Scale: 6}, "interval"},
			{row.Type{Kind: row.Duration, TimeOfDay: true}, "time(0) without time zone"},
			{row.Type{Kind: row.JSON}, "jsonb"},
			{row.Type{Kind: row.Mixed}, "text"},
			{own("public.mood", "a"), "public.mood"},
			{own("public.mood", "a", "c"), "text"},
			{own("public.mood[]"), "public.mood[]"},
			{own("gis.geometry(Point,4326)"), "text"},
			{own(`"a b"."c.d"[]`), "text[]"},
			{own("int); DROP TABLE t; --"), "text"},
		} {
			definitions, err := e.Declare(t.Context(), row.Columns{{Name: "c", Type: c.from}}, nil)
			must(t, err)
			equal(t, c.from.String(), definitions[0].Type, c.want)
		}
	})
}
