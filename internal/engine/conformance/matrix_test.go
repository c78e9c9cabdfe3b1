package conformance

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/target"
	"etlctl/internal/testdb"
)

// eachPairing fills a source on each server once, and tests it against a target on each.
func eachPairing(t *testing.T, fill func(from rig), test func(from, to rig)) {
	each(t, func(from rig) {
		fill(from)
		from = from.reader()
		each(from.T, func(to rig) { test(rig{to.T, from.ctx, from.db, from.e}, to) })
	})
}

var (
	utcOffset     = regexp.MustCompile(`\+00(:00)?$`)
	trailingZeros = regexp.MustCompile(`(\.\d*[1-9])0+$|\.0+$`)
)

// printed returns a column of a table as the server's own SQL prints it, in the manner of Value.Text. was is the kind
// that the column has at the source.
func (r rig) printed(table string, c row.Column, was row.Kind) []string {
	sql, kind := c.Name, c.Type.Kind
	switch {
	case r.is(testdb.SQLite):
		sql = fmt.Sprintf(`iif(typeof(%s) = 'blob', '\x' || lower(hex(%[1]s)), %[1]s)`, c.Name)
	case r.is(testdb.Postgres) && kind == row.Float:
		sql += "::float8"
	case r.is(testdb.Postgres) && kind == row.Bool:
		sql += "::int"
	case r.is(testdb.Postgres):
	case kind == row.Bytes:
		sql = `CONCAT('\\x', LOWER(HEX(` + sql + ")))"
	case kind == row.Float:
		sql = "CAST(" + sql + " AS DOUBLE)"
	case kind == row.Bool, kind == row.Uint, kind == row.Int:
		sql += " + 0"
	}
	var texts []string
	for _, cells := range r.db.Rows(r, "SELECT "+sql+" FROM "+table+" ORDER BY id") {
		text := cells[0]
		if f, err := strconv.ParseFloat(text, 64); err == nil && kind == row.Float {
			text = strconv.FormatFloat(f+0, 'g', -1, 64)
		} else if was == row.Decimal || was == row.Duration || was.IsTime() {
			text = trailingZeros.ReplaceAllString(utcOffset.ReplaceAllString(text, ""), "$1")
		}
		texts = append(texts, text)
	}
	return texts
}

func TestEveryTypeArrivesOrIsRefusedInEveryPairing(t *testing.T) {
	eachPairing(t, func(from rig) {
		Create(from, from.db, "samples", Samples(from.db.Server))
		Fill(from, from.db, "samples", Samples(from.db.Server), 0)
	}, func(from, to rig) {
		q := from.towards(to, "samples", "id")
		q.Order = source.Ascending
		made := to.create("copy", q.Columns, 0)
		original, sent := from.read(q), from.read(q)
		refused := map[row.Misfit]bool{}
		for _, m := range sent.Fit(q.Columns, made.Columns) {
			refused[row.Misfit{Row: m.Row, Column: m.Column}] = true
			original.Set(m.Row, q.Columns.Index(m.Column), row.Value{})
			sent.Set(m.Row, q.Columns.Index(m.Column), row.Value{})
		}
		rows := target.Rows{Table: made, Columns: made.Columns, Key: []int{0}, Chunk: sent}
		judge := func(after string) {
			for i, s := range Samples(from.db.Server) {
				texts := to.printed("copy", made.Columns[i+1], q.Columns[i+1].Type.Kind)
				to.equal("rows", len(texts), sent.Len())
				for r, got := range texts {
					want := testdb.Null
					if r < len(s.Values) {
						want = s.Values[r].Text(to.db.Server)
					}
					if refused[row.Misfit{Row: r, Column: Column(i)}] {
						got = Refused
					}
					to.equal(fmt.Sprintf("after %s, %s as %s", after, s.Type, made.Columns[i+1].Type), got, want)
				}
			}
			back := to.read(source.Query{Table: made, Columns: made.Columns, By: made.Columns[:1], Order: source.Ascending})
			back.ReadAs(made.Columns, q.Columns)
			to.sameFingerprints(q.Columns, back, original)
		}
		to.must(to.commit(insert, rows))
		judge("insert")
		// Upserts take another path: half of them as updates of emptied rows, half as inserts.
		to.exec("DELETE FROM copy", "INSERT INTO copy (id) VALUES (0), (2), (4)")
		to.must(to.commit(upsert, rows))
		judge("upsert")
	})
}

func (r rig) sameFingerprints(columns row.Columns, got, want *row.Chunk) {
	r.Helper()
	h := row.NewHasher(columns, nil)
	for i := range want.Len() {
		if h.Fingerprint(got, i) == h.Fingerprint(want, i) {
			continue
		}
		for col, c := range columns {
			if g, w := got.At(i, col), want.At(i, col); !slices.Equal(row.AppendCanonical(nil, g), row.AppendCanonical(nil, w)) {
				r.Errorf("%s reads back as %s %.99q, not as %s %.99q", c.Type, g.Kind, g, w.Kind, w)
			}
		}
		r.Fatalf("row %d has another fingerprint", i)
	}
}

func createKeyTables(r rig) {
	for i, k := range Keys(r.db.Server) {
		k.Create(r, r.db, fmt.Sprint("t", i))
	}
}

// keysOf returns the first width columns of rows after a trip through their stored form.
func (r rig) keysOf(rows *row.Chunk, width int) ([]row.Key, *row.Chunk) {
	var keys []row.Key
	for i := range rows.Len() {
		keys = append(keys, rows.Tuple(i, nil)[:width].Key())
	}
	chunk, err := row.KeyRows(keys, width)
	r.must(err)
	return keys, chunk
}

func TestEveryKeyKeepsItsIdentityInEveryPairing(t *testing.T) {
	eachPairing(t, createKeyTables, func(from, to rig) {
		for i, k := range Keys(from.db.Server) {
			to.run(k.String(), func(to rig) {
				table, width := fmt.Sprint("t", i), len(k.Types)
				q := from.towards(to, table, k.Columns()...)
				key, rows := q.Columns.Indexes(k.Columns()), from.read(q)
				want, keys := to.keysOf(rows, width)
				made := to.create(table, q.Columns, key...)
				to.equal("misfits", append(rows.Fit(q.Columns, made.Columns), keys.Fit(q.By, made.Columns[:width])...), "[]")
				all := target.Rows{Table: made, Columns: made.Columns, Key: key, Chunk: rows}
				to.must(to.commit(insert, all))
				to.exec("UPDATE " + table + " SET n = NULL")
				to.must(to.commit(upsert, all))
				to.holds("SELECT count(*), count(DISTINCT n) FROM "+table, fmt.Sprint(len(k.Rows), len(k.Rows)))

				found := to.find(to.all(table, k.Columns()...), keys)
				found.ReadAs(made.Columns, q.Columns)
				got, _ := to.keysOf(found, width)
				for _, list := range [][]row.Key{got, want} {
					slices.SortFunc(list, func(a, b row.Key) int { return strings.Compare(string(a), string(b)) })
				}
				if !reflect.DeepEqual(got, want) {
					to.Errorf("found the keys %v, want %v", got, want)
				}

				doomed := target.Rows{Table: made, Columns: made.Columns[:width], Key: key, Chunk: keys.Pick([]int{0}, nil)}
				to.must(to.commit(remove, doomed))
				to.holds("SELECT count(*) FROM "+table, fmt.Sprint(len(k.Rows)-1))
				doomed.Chunk = keys
				to.must(to.commit(remove, doomed))
				to.holds("SELECT count(*) FROM "+table, "0")
			})
		}
	})
}
