package mysql

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"etlctl/internal/row"
	"etlctl/internal/source"
)

// inspect gives the facts of a table as a new session of the account sees them. Its Page starts near the end.
func (f *fixture) inspect(url, name, updateTime string, key ...string) source.Facts {
	f.Helper()
	f = f.as(url, false)
	s := source.Subject{Table: f.table(name), Key: key, UpdateTime: updateTime}
	if by := s.Table.Columns.Pick(s.Table.Columns.Indexes(key)); by != nil {
		after, err := source.Nth(f.ctx, f, source.Query{Table: s.Table, By: by}, source.Descending, 20)
		f.must(err)
		s.Page = &source.Query{Table: s.Table, Columns: s.Table.Columns, By: by, After: after, Order: source.Ascending, Limit: 10}
	}
	facts, err := f.Inspect(f.ctx, []source.Subject{s})
	f.must(err)
	return facts[0]
}

func verdicts(f source.Facts) string {
	return strings.Join([]string{string(f.Log.Verdict), string(f.Snapshot.Verdict), string(f.Paging.Verdict), string(f.Upkeep.Verdict), string(f.Alter.Verdict)}, " ")
}

func TestEachRemedyLiftsItsFinding(t *testing.T) {
	each(t, func(f *fixture) {
		f.exec("CREATE TABLE t (a int NOT NULL, b char(2) NOT NULL, u datetime(3) NULL COMMENT 'kept') ENGINE=MyISAM",
			"INSERT INTO t (a, b) WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50) SELECT x.i, y.i FROM n x, n y")
		url := f.db.ReaderURL(f.T)
		before := f.inspect(url, "t", "u", "a", "b")
		if got := verdicts(before); got != "no no no unknown no" {
			f.Fatalf("%s: %+v", got, before)
		}
		f.exec(before.Log.Remedy, before.Snapshot.Remedy, before.Paging.Remedy, before.Upkeep.Remedy, before.Alter.Remedy,
			before.DDL.AddBucket, before.DDL.IndexUpdateTime, before.DDL.AddUpdateTime, before.DDL.AddKey, "ANALYZE TABLE t")
		after := f.inspect(url, "t", "u", "a", "b")
		if got := verdicts(after); got != "yes yes yes yes yes" || !strings.Contains(after.Paging.Detail, "seeks") {
			f.Errorf("%s: %+v", got, after)
		}
		f.holds("SELECT count(DISTINCT etl_bucket), max(etl_bucket), count(DISTINCT etl_id) FROM t", "128,127,2500")
		table := f.table("t")
		if !slices.Equal(table.AutoUpdated, []string{"u", "updated_at"}) || !table.Indexed([]string{"etl_bucket"}) || !table.Indexed([]string{"u"}) {
			f.Errorf("%+v", table)
		}
	})
}

func TestInspectSeesTriggersAndCascades(t *testing.T) {
	each(t, func(f *fixture) {
		f.exec("CREATE TABLE p (id int AUTO_INCREMENT PRIMARY KEY, u datetime)", "CREATE VIEW v AS SELECT * FROM p",
			"CREATE TABLE c (id int PRIMARY KEY, u datetime, FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE)",
			"CREATE TABLE firm (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES p (id))",
			"CREATE TRIGGER stamp BEFORE UPDATE ON c FOR EACH ROW SET new.`u` = NOW()")
		url := f.db.Account(f.T, "SELECT, TRIGGER ON *").URL
		if facts := f.inspect(url, "c", "u", "id"); facts.Upkeep.Detail != "set by trigger stamp" || facts.Paging.Verdict != source.Yes {
			f.Errorf("%+v", facts)
		}
		if facts := f.inspect(url, "p", "u", "id"); facts.Upkeep.Verdict != source.No || facts.DDL.AddBucket != "" {
			f.Errorf("%+v", facts)
		}
		url = f.db.ReaderURL(f.T)
		for name, want := range map[string]int{"c": 1, "firm": 0, "v": 0} {
			if got := f.inspect(url, name, "", "id").Warnings; len(got) != want {
				f.Errorf("%s: %q", name, got)
			}
		}
		key := func(child string, cascades bool) source.ForeignKey {
			return source.ForeignKey{Child: source.Name{Table: child}, Columns: []string{"id"}, Referenced: []string{"id"}, Cascades: cascades}
		}
		if got := f.table("p").Referrers; !reflect.DeepEqual(got, []source.ForeignKey{key("c", true), key("firm", false)}) {
			f.Errorf("%+v", got)
		}
	})
}

func TestDescribeLeavesOutWhatCannotServe(t *testing.T) {
	each(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, s varchar(9), h int INVISIBLE, UNIQUE prefix (s(2)), FULLTEXT words (s), INDEX pair (h, s), "+
			f.either("INDEX computed ((h + 1)), INDEX off (s) INVISIBLE)", "INDEX off (s) IGNORED)"), "CREATE TABLE T (other int)")
		table := f.table("t")
		want := []source.Index{{Name: "PRIMARY", Columns: []string{"id"}, Unique: true, Primary: true}, {Name: "pair", Columns: []string{"h", "s"}}}
		if !reflect.DeepEqual(table.Indexes, want) || !slices.Equal(table.Columns.Names(), []string{"id", "s", "h"}) || !table.Columns[1].Type.Loose {
			f.Errorf("%+v", table)
		}
	})
}

func TestZeroDateIsNotASoftDelete(t *testing.T) {
	each(t, func(f *fixture) {
		f.db.Conn(f.T).Exec(f.T, "SET sql_mode = ''", "CREATE TABLE t (d date, u datetime(3))", "INSERT INTO t VALUES (0, 0), (NOW(), NOW())")
		table := f.table("t")
		for _, c := range table.Columns {
			if live := f.read(source.Query{Table: table, Columns: row.Columns{c}, Filter: source.Filter{SoftDelete: &c}}); live.Len() != 1 {
				f.Errorf("%s leaves %d rows", c.Type, live.Len())
			}
		}
	})
}

func TestClockIsInUTC(t *testing.T) {
	each(t, func(f *fixture) {
		before := time.Now().Truncate(time.Microsecond)
		now, err := f.as(f.db.ReaderURL(f.T), false).Now(f.ctx)
		if err != nil || now.Time.Before(before) || now.Time.After(time.Now()) {
			f.Errorf("got %v, %v", now.Time, err)
		}
	})
}
