package onboardtest

import (
	"fmt"
	"strings"
	"testing"

	"etlctl/internal/engine/mysql"
	"etlctl/internal/engine/postgres"
	"etlctl/internal/engine/sqlite"
	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/target"
	"etlctl/internal/testdb"
)

var declaredTypes = map[testdb.Family]string{
	testdb.Postgres: `boolean;int2;integer;bigint;real;float8;numeric;numeric(9,2);date;timestamp(3);timestamptz;time(0);interval;bytea;uuid;json;jsonb;text;` +
		`varchar(7);char(3);name;int[];public.mood;public.short`,
	testdb.MySQL: `tinyint(1);boolean;smallint unsigned;mediumint;INTEGER;bigint unsigned;bit(1);bit(9);year;decimal;numeric(9, 2);decimal(5,1) unsigned;float;float(30);` +
		`float(5,2);double;date;datetime;datetime(6);timestamp(3);time(2);json;char(36) CHARACTER SET ascii;char;varchar(7);varchar(7) CHARACTER SET latin1;` +
		`tinytext;text CHARACTER SET latin1;longtext CHARACTER SET utf8mb4;binary(3);varbinary(9);blob;longblob;enum('a','it''s','(');set('a','b');point`,
	testdb.SQLite: `INTEGER;REAL;TEXT;BLOB;DECIMAL(9,2);DATETIME;BOOLEAN`,
}

func TestForeseenTypesAreThoseOfTheRealTable(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, s *testdb.Server) {
		db, options := s.NewDB(t), source.Options{Connections: 1, Writable: true}
		layout := target.Layout{Name: source.Name{Table: "t"}}
		var to interface {
			target.Target
			target.Previewer
		}
		var err error
		switch s.Family {
		case testdb.Postgres:
			db.Exec(t, "CREATE TYPE mood AS ENUM ('a'); CREATE DOMAIN short AS varchar(2) NOT NULL")
			layout.Name.Schema = "public"
			to, err = postgres.Open(db.URL, options)
		case testdb.MySQL:
			to, err = mysql.Open(db.URL, options)
		default:
			to, err = sqlite.Open(db.URL, options)
		}
		must(t, err)
		defer to.Close()
		for i, declared := range strings.Split(declaredTypes[s.Family], ";") {
			layout.Columns = append(layout.Columns, target.Definition{Name: fmt.Sprint("c", i), Type: declared})
		}
		foreseen, err := to.Foresee(t.Context(), layout)
		must(t, err)
		must(t, to.Create(t.Context(), layout))
		tables, err := to.Describe(t.Context(), []source.Name{layout.Name})
		must(t, err)
		for i, c := range tables[layout.Name].Columns {
			if got, want := bounds(foreseen[i].Type), bounds(c.Type); got != want {
				t.Errorf("%s:\n got %s\nwant %s", layout.Columns[i].Type, got, want)
			}
		}
	})
}

// bounds spells all that decides which values a type holds.
func bounds(t row.Type) string {
	check, odd := t.Limits.Check != nil, t.Limits.Odd != nil
	t.Native, t.Limits.Check, t.Limits.Odd = "", nil, nil
	return fmt.Sprintf("%#v %t %t", t, check, odd)
}
