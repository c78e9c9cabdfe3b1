// Package conformance holds every engine to the contracts of the source and target packages. It exports its awkward
// types and values for other tests, and is no part of the product.
package conformance

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"etlctl/internal/testdb"
)

// Sample is a declared type with awkward values of it.
type Sample struct {
	Type   string
	Values []Value
	// Only names the one server that has the type, or is "".
	Only string
}

// Value is one value of a Sample.
type Value struct {
	// SQL is the expression that makes it.
	SQL string
	// text is how any target prints it, except those in others, which is by family or by server name.
	text   string
	others map[string]string
}

// Refused is the Text of a value that a target cannot hold exactly.
const Refused = "<refused>"

// Text is how a target's own SQL prints the value once it has arrived: in UTC without an offset, without zeros at the end
// of a fraction, true as 1, bytes as \x and hex digits, and floats as Go prints a float64.
func (v Value) Text(target *testdb.Server) string {
	for _, name := range []string{target.Name, string(target.Family)} {
		if text, ok := v.others[name]; ok {
			return text
		}
	}
	return v.text
}

// Names for Value.on and Value.not.
const (
	pg   = string(testdb.Postgres)
	my   = string(testdb.MySQL)
	lite = string(testdb.SQLite)
)

func as(sql, text string) Value { return Value{SQL: sql, text: text} }

// is makes a value that is printed as it is written. It must hold no backslash.
func is(text string) Value { return as("'"+strings.ReplaceAll(text, "'", "''")+"'", text) }

func (v Value) on(target, text string) Value {
	others := map[string]string{target: text}
	maps.Copy(others, v.others)
	v.others = others
	return v
}

func (v Value) not(targets ...string) Value {
	for _, target := range targets {
		v = v.on(target, Refused)
	}
	return v
}

func of(declared string, values ...Value) Sample { return Sample{Type: declared, Values: values} }

func plain(declared string, texts ...string) Sample {
	s := Sample{Type: declared}
	for _, text := range texts {
		s.Values = append(s.Values, is(text))
	}
	return s
}

func (s Sample) only(server string) Sample {
	s.Only = server
	return s
}

func available(samples []Sample, s *testdb.Server) []Sample {
	return slices.DeleteFunc(slices.Clone(samples), func(sample Sample) bool { return sample.Only != "" && sample.Only != s.Name })
}

// Samples returns the built-in types of a server.
func Samples(s *testdb.Server) []Sample {
	return available(map[testdb.Family][]Sample{testdb.Postgres: postgresSamples, testdb.MySQL: mysqlSamples, testdb.SQLite: sqliteSamples}[s.Family], s)
}

// Portable returns the samples without the values that a target refuses.
func Portable(samples []Sample, target *testdb.Server) []Sample {
	samples = slices.Clone(samples)
	for i := range samples {
		samples[i].Values = slices.DeleteFunc(slices.Clone(samples[i].Values), func(v Value) bool { return v.Text(target) == Refused })
	}
	return samples
}

// Column is the name of the column that Create gives sample i.
func Column(i int) string { return fmt.Sprint("c", i) }

// Create makes an empty table with the integer key id, and a column for each sample.
func Create(t testing.TB, db *testdb.DB, table string, samples []Sample) {
	t.Helper()
	columns := []string{"id integer PRIMARY KEY"}
	for i, s := range samples {
		columns = append(columns, Column(i)+" "+s.Type)
	}
	run(t, db, "CREATE TABLE "+table+" ("+strings.Join(columns, ", ")+")")
}

// Fill inserts into a table made by Create, with ids from first on. Row r has value r of each sample, or else NULL, and
// the last row has only NULLs. It returns the number of rows.
func Fill(t testing.TB, db *testdb.DB, table string, samples []Sample, first int) int {
	t.Helper()
	var rows []string
	for r, more := 0, true; more; r++ {
		cells := []string{fmt.Sprint(first + r)}
		more = false
		for _, s := range samples {
			if r < len(s.Values) {
				cells, more = append(cells, s.Values[r].SQL), true
			} else {
				cells = append(cells, "NULL")
			}
		}
		rows = append(rows, "INSERT INTO "+table+" VALUES ("+strings.Join(cells, ", ")+")")
	}
	run(t, db, rows...)
	return len(rows)
}

// run executes statements in a session that takes zero dates, and knows the types that the samples need.
func run(t testing.TB, db *testdb.DB, statements ...string) {
	t.Helper()
	c := db.Conn(t)
	defer c.Close()
	switch db.Server.Family {
	case testdb.MySQL:
		c.Exec(t, "SET sql_mode = 'ALLOW_INVALID_DATES'")
	case testdb.Postgres:
		if c.Value(t, "SELECT to_regtype('mood') IS NULL") == "t" {
			c.Exec(t, postgresTypes)
		}
	}
	c.Exec(t, statements...)
}
