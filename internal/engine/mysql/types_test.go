package mysql

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/target"
	"etlctl/internal/testdb"
)

func (f *fixture) shows(t *source.Table, got *row.Chunk, want [][]string) {
	f.Helper()
	if got.Len() != len(want) {
		f.Fatalf("%d rows, want %d", got.Len(), len(want))
	}
	for r := range want {
		for col, c := range t.Columns {
			if text := got.At(r, col).String(); text != want[r][col] {
				f.Errorf("%.60s: got %.200q, want %.200q", c.Type, text, want[r][col])
			}
		}
	}
}

// create makes a table for the columns as Declare chooses.
func (f *fixture) create(name string, columns row.Columns, key ...int) *source.Table {
	f.Helper()
	definitions, err := f.Declare(f.ctx, columns, key)
	f.must(err)
	f.must(f.Create(f.ctx, target.Layout{Name: source.Name{Table: name}, Columns: definitions, Key: columns.Pick(key).Names()}))
	return f.table(name)
}

func TestEveryTypeIsReadAndWrittenExactly(t *testing.T) {
	each(t, func(from *fixture) {
		want := from.fillSamples("t")
		table := from.table("t")
		from.shows(table, from.all(table), want)
		testdb.Each(from.T, func(t *testing.T, s *testdb.Server) {
			to := newFixture(t, s)
			copied := to.create("t", table.Columns, 0)
			chunk := from.all(table)
			if misfits := chunk.Fit(table.Columns, copied.Columns); misfits != nil {
				t.Fatal(misfits)
			}
			for _, how := range []func(target.Tx, context.Context, target.Rows) error{target.Tx.Insert, target.Tx.Upsert} {
				to.exec("DELETE FROM t")
				to.must(to.write(how, target.Rows{Table: copied, Columns: copied.Columns, Key: []int{0}, Chunk: chunk}))
				got := to.all(copied)
				got.ReadAs(copied.Columns, table.Columns)
				to.shows(table, got, want)
			}
			to.exec("DELETE FROM t WHERE id > 2", "ALTER TABLE t ADD other int UNIQUE")
			to.must(to.write(target.Tx.Upsert, target.Rows{Table: copied, Columns: copied.Columns, Key: []int{0}, Chunk: chunk}))
			to.shows(table, to.all(copied), want)
		}, testdb.MySQL)
	})
}

func TestEveryTypePagesAndIsFound(t *testing.T) {
	each(t, func(f *fixture) {
		f.fillSamples("t")
		table := f.table("t")
		for _, c := range table.Columns {
			if c.Type.Kind == row.JSON || c.Type.Limits.MaxBytes > 0 || baseType(&c.Type) == "geometry" {
				continue
			}
			q := source.Query{Table: table, Columns: row.Columns{c}, By: row.Columns{c}, Order: source.Ascending, Nulls: source.NoNulls}
			all, found := f.read(q), 0
			f.must(f.Find(f.ctx, q, all, func(rows *row.Chunk) error {
				found += rows.Len()
				return nil
			}))
			if found != all.Len() {
				f.Errorf("%.60s: found %d of %d", c.Type, found, all.Len())
			}
			for r := range all.Len() {
				q.After = all.Tuple(r, nil)
				if rest := f.read(q).Len(); hasRanges(&c.Type) && rest != all.Len()-r-1 {
					f.Errorf("%.60s: %d rows after %s, want %d", c.Type, rest, q.After, all.Len()-r-1)
				}
				if r > 0 && !c.Type.Collated && c.Type.Kind != row.Decimal && c.Type.Kind != row.Float &&
					bytes.Compare(all.Tuple(r-1, nil).Key(), q.After.Key()) >= 0 {
					f.Errorf("%.60s is not Collated, but %s is out of order", c.Type, q.After)
				}
			}
		}
	})
}

func TestLimitsRefuseWhatTheServerWouldAlter(t *testing.T) {
	cases := [][3]string{
		{"timestamp NULL", "2038-01-19 03:14:08"}, {"timestamp NULL", "1970-01-01 00:00:00"}, {"timestamp NULL", "2024-05-00 00:00:00"},
		{"datetime", "10000-01-01 00:00:00"}, {"datetime", "2024-05-00 00:00:00.5"}, {"date", "0001-01-01 BC"}, {"date", "2024-13-00"},
		{"date", "0000-00-00 00:00:00"}, {"time", "839:00:00"}, {"year", "24"}, {"bit(3)", "8"}, {"float(5,2)", "0.125"},
		{"double(5,2)", "1000.5"}, {"double unsigned", "-1"}, {"decimal(5,2) unsigned", "-0.01"}, {"double", "NaN"},
		{"tinytext", strings.Repeat("é", 128)}, {"tinytext CHARSET utf16", strings.Repeat("a", 128)}, {"tinyblob", `\x` + strings.Repeat("00", 256)},
		{"varchar(9) CHARSET utf8mb3", "🙂"}, {"varchar(9) CHARSET latin1", "Ж"}, {"varchar(9) CHARSET cp1251", "é"},
		{"varchar(9) CHARSET sjis", "한"}, {"char(3)", "a "}, {"varchar(1)", "a "}, {"binary(3)", `\x01`}, {"enum('a','b')", "A"},
		{"enum('a','b')", "1"}, {"set('a','b')", "b,a"}, {"set('a','b')", "a,a"}, {"json", "[0.12345678901234567890123]", "mysql"},
		{"json", "18446744073709551617", "mysql"}, {"json", "1e999", "mysql"}, {"json", "{", "mysql"}, {"inet6", "::0001", "mariadb"},
	}
	each(t, func(f *fixture) {
		var columns, values []string
		for i, c := range cases {
			if c[2] == "" || c[2] == f.db.Server.Name {
				columns, values = append(columns, fmt.Sprintf("c%d %s", i, c[0])), append(values, c[1])
			}
		}
		f.exec("CREATE TABLE t (" + strings.Join(columns, ", ") + ")")
		for i, c := range f.table("t").Columns {
			if c.Refuses(row.Parse(c.Type.Kind, []byte(values[i]))) == "" {
				f.Errorf("%s takes %q", c.Type, values[i])
			}
		}
	})
}

// randomDoubles returns doubles of every size, as JSON.
func randomDoubles(n int) []string {
	random := rand.New(rand.NewPCG(1, 2))
	numbers := []string{"0.9999999999999999", "123456789.12345679", "1e15", "1e16", "1e-5", "1e-15", "1e-16", "1.7976931348623157e308", "5e-324"}
	for len(numbers) < n {
		f := random.NormFloat64() * math.Pow10(random.IntN(50)-25)
		switch len(numbers) % 3 {
		case 0:
			f = math.Float64frombits(random.Uint64N(0x7ff << 52))
		case 1:
			f, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'e', random.IntN(16), 64), 64)
		}
		numbers = append(numbers, strconv.FormatFloat(f, "eg"[len(numbers)%2], -1, 64))
	}
	return numbers
}

func TestJSONDoublesArriveExactly(t *testing.T) {
	f := newFixture(t, testdb.Get(t, "mysql"))
	f.exec("CREATE TABLE t (id int PRIMARY KEY, j json)")
	table := f.table("t")
	numbers := slices.DeleteFunc(randomDoubles(20000), func(number string) bool {
		return table.Columns[1].Refuses(row.Parse(row.JSON, []byte(number))) != ""
	})
	if len(numbers) < 19990 {
		t.Errorf("only %d of 20000 doubles can be written", len(numbers))
	}
	f.must(f.write(target.Tx.Insert, rows(table, "1", "["+strings.Join(numbers, ",")+"]")))
	for i, stored := range strings.Split(strings.Trim(f.db.Value(t, "SELECT j FROM t"), "[]"), ", ") {
		if !bytes.Equal(canonicalNumber([]byte(stored)), canonicalNumber([]byte(numbers[i]))) {
			t.Fatalf("%s became %s", numbers[i], stored)
		}
	}
}

func TestCivilDaysAgreeWithTheCalendar(t *testing.T) {
	for _, year := range []int64{1, 4, 100, 400, 1900, 1999, 2000, 2023, 2024, 9999} {
		for i := range int64(12 * 31) {
			c := civil{year: year, month: i/31 + 1, day: i%31 + 1}
			days, exists := c.days()
			want := time.Date(int(year), time.Month(c.month), int(c.day), 0, 0, 0, 0, time.UTC)
			if exists != (want.Day() == int(c.day)) || exists && days*row.Day != row.Micros(want) {
				t.Fatalf("%v: got %d, %t", c, days, exists)
			}
		}
	}
}

func TestLabelsThatTheCatalogCannotShow(t *testing.T) {
	each(t, func(f *fixture) {
		f.exec("CREATE TABLE t (k enum('🙂','a') PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
		table := f.table("t")
		if len(table.Indexes) > 0 {
			f.Error("an index whose order is unknown is offered for paging")
		}
		copied := f.create("u", table.Columns, 0)
		f.must(f.write(target.Tx.Insert, target.Rows{Table: copied, Columns: copied.Columns, Chunk: f.all(table)}))
		f.holds("SELECT k FROM u ORDER BY k", "a", f.db.Value(f.T, "SELECT k FROM t WHERE k = 1"))
	})
}
