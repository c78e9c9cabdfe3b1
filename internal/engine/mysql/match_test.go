package mysql

import (
	"fmt"
	"testing"

	"etlctl/internal/row"
	"etlctl/internal/source"
)

// findsAll checks that each key that is read from a table finds its row.
func (f *fixture) findsAll(name string) {
	f.Helper()
	table := f.table(name)
	q := source.Query{Table: table, Columns: table.Columns[:1], By: table.Columns[:1]}
	keys, found := f.read(q), 0
	for r := range keys.Len() {
		hit := false
		f.must(f.Find(f.ctx, q, keys.Pick([]int{r}, nil), func(*row.Chunk) error {
			hit = true
			return nil
		}))
		if hit {
			found++
		} else {
			f.Errorf("%s: the key %q is not found", name, keys.At(r, 0).Bytes)
		}
	}
	if found == 0 {
		f.Errorf("%s has no rows", name)
	}
}

func TestKeysThatDoNotConvertBackAreFound(t *testing.T) {
	each(t, func(f *fixture) {
		f.exec("CREATE TABLE b (i int)", "INSERT INTO b WITH RECURSIVE r (i) AS (SELECT 33 UNION ALL SELECT i + 1 FROM r WHERE i < 255) SELECT i FROM r",
			"CREATE TABLE codes (c varbinary(3)) SELECT CHAR(i) AS c FROM b UNION ALL SELECT CHAR(x.i, y.i) FROM b x, b y WHERE x.i > 127 "+
				"UNION ALL SELECT CHAR(143, x.i, y.i) FROM b x, b y WHERE x.i > 160 AND y.i > 160")
		for _, charset := range []string{"sjis", "ujis", "cp932", "eucjpms", "armscii8"} {
			// The server itself says which codes are characters that it would write as another code.
			f.exec(fmt.Sprintf("CREATE TABLE %s (k varchar(9) CHARSET %[1]s COLLATE %[1]s_bin PRIMARY KEY)", charset),
				fmt.Sprintf("INSERT IGNORE INTO %s SELECT CONCAT('a_', c, 'z') FROM (SELECT c, CONVERT(CONVERT(c USING %[1]s) USING utf8mb4) AS u FROM codes) x "+
					"WHERE CHAR_LENGTH(u) = 1 AND HEX(u) <> '3F' AND HEX(CONVERT(c USING %[1]s)) = HEX(c) AND HEX(CONVERT(u USING %[1]s)) <> HEX(c)", charset))
			f.findsAll(charset)
		}
		f.exec("CREATE TABLE halves (k varchar(2) CHARSET ucs2 PRIMARY KEY)", "INSERT INTO halves VALUES (x'20ACD83D'), ('a')")
		if f.findsAll("halves"); f.maria {
			f.exec("ALTER TABLE halves MODIFY k varchar(2) CHARSET utf8mb4")
			f.findsAll("halves")
		}
	})
}
