package mysql

import (
	"fmt"
	"strings"
	"testing"

	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
)

func TestBytesThatAreNoCharactersAreReported(t *testing.T) {
	each(t, func(f *fixture) {
		for _, c := range []struct{ charset, good, text, bad string }{
			{"cp1250", "3F8A", "?Š", "81"}, {"sjis", "3F5C955C", `?\表`, "8540"}, {"cp932", "ED40FA5C", "纊纊", "81AD"},
			{"tis620", "A13F", "ก?", "DB"}, {"big5", "A440", "一", "A2CE"}, {"gbk", "D6D0", "中", "A140"}, {"ascii", "3F41", "?A", "C3A9"},
		} {
			if c.charset == "ascii" && !f.maria {
				continue // MySQL does not store such a value
			}
			f.exec(fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, v varchar(9) CHARSET %[1]s)", c.charset),
				fmt.Sprintf("INSERT INTO %s VALUES (1, x'%s'), (2, ''), (3, NULL)", c.charset, c.good))
			table := f.table(c.charset)
			if got := f.all(table); string(got.At(0, 1).Bytes) != c.text || got.At(1, 1).String() != row.TextValue("").String() || !got.At(2, 1).IsNull() {
				f.Errorf("%s: read %s, %s and %s", c.charset, got.At(0, 1), got.At(1, 1), got.At(2, 1))
			}
			f.exec(fmt.Sprintf("INSERT INTO %s VALUES (4, x'3F%s41')", c.charset, c.bad))
			err := f.Read(f.ctx, source.Query{Table: table, Columns: table.Columns}, func(*row.Chunk) error { return nil })
			if fault.ClassOf(err) != fault.Decision {
				f.Fatalf("%s: %v", c.charset, err)
			}
			_, condition, _ := strings.Cut(fault.RemedyOf(err), "WHERE")
			condition, _, _ = strings.Cut(condition, ", or leave")
			f.holds("SELECT id FROM "+c.charset+" WHERE"+condition, "4")

			cs, err := f.charset(f.ctx, c.charset)
			f.must(err)
			if text, ok := cs.appendUTF8(nil, row.Parse(row.Bytes, []byte(`\x`+c.bad)).Bytes); ok {
				f.Errorf("%s: the log's %s is decoded as %q", c.charset, c.bad, text)
			}
		}
	})
}
