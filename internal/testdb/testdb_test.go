package testdb

import (
	"reflect"
	"strings"
	"testing"
)

func TestMain(m *testing.M) { Main(m) }

func TestRowsAndClientShowTheSameCells(t *testing.T) {
	Each(t, func(t *testing.T, s *Server) {
		db := s.NewDB(t)
		table := db.Quote("a \"b\" `c`")
		db.Exec(t, "CREATE TABLE "+table+" (id int, v text); INSERT INTO "+table+" VALUES (1, NULL), (2, ''), (3, '🙂')")
		query := "SELECT id, v FROM " + table + " ORDER BY id;"
		if got, want := db.Rows(t, query), [][]string{{"1", Null}, {"2", ""}, {"3", "🙂"}}; !reflect.DeepEqual(got, want) {
			t.Errorf("Rows gave %q, want %q", got, want)
		}
		client := db.Client(t)
		client.Stdin = strings.NewReader(query)
		out, err := client.CombinedOutput()
		if want := "1\tNULL\n2\t\n3\t🙂\n"; err != nil || string(out) != want {
			t.Errorf("client gave %q, %v; want %q", out, err, want)
		}
	})
}

func TestConnKeepsItsTransactionApart(t *testing.T) {
	Each(t, func(t *testing.T, s *Server) {
		db := s.NewDB(t)
		db.Exec(t, "CREATE TABLE t (id int)")
		c := db.Conn(t)
		c.Exec(t, "BEGIN", "INSERT INTO t VALUES (1)")
		const count = "SELECT count(*) FROM t"
		inside, outside := c.Value(t, count), db.Value(t, count)
		c.Close()
		if after := db.Value(t, count); inside != "1" || outside != "0" || after != "0" {
			t.Errorf("rows inside %s, outside %s, after Close %s; want 1, 0, 0", inside, outside, after)
		}
	})
}
