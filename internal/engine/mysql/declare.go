package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"etlctl/internal/row"
	"etlctl/internal/target"
)

// Limits of InnoDB with 16 KB pages, in bytes, less room for a row's own fields.
const (
	mostKeyBytes  = 3072
	mostRowBytes  = 65535 - 200
	mostPageBytes = 8126 - 200
)

const unicodeText = " CHARACTER SET utf8mb4"

// choice is the type chosen for a column.
type choice struct {
	sql string
	// size is the most bytes that it takes in a row or a key.
	size int
	// long is the type that holds the same values outside the row; "" for a type that has none or is one.
	long string
}

func longChoice(sql string) choice { return choice{sql: sql, size: 12} }

// inPage returns the most bytes that the column needs in the row's own page. A long value leaves only a pointer there.
func (c choice) inPage() int {
	const pointer = 41
	if c.size > 255 || c.long == "" && c.size == longChoice("").size {
		return pointer
	}
	return c.size + 1
}

// Declare implements target.Schema.
func (e *Engine) Declare(ctx context.Context, columns row.Columns, key []int) ([]target.Definition, error) {
	if err := checkColumnNames(columns.Names()); err != nil {
		return nil, err
	}
	s, err := e.meetCollations(ctx)
	if err != nil {
		return nil, err
	}
	choices := make([]choice, len(columns))
	for i := range columns {
		choices[i] = s.choose(&columns[i].Type)
	}
	s.fitKey(columns, key, choices)
	fitRow(choices, key, mostRowBytes, func(c choice) int { return c.size + 2 })
	fitRow(choices, key, mostPageBytes, choice.inPage)
	definitions := make([]target.Definition, len(columns))
	for i, c := range columns {
		definitions[i] = target.Definition{Name: c.Name, Type: choices[i].sql, NotNull: c.NotNull || slices.Contains(key, i)}
	}
	return definitions, nil
}

func (e *Engine) meetCollations(ctx context.Context) (*server, error) {
	s, err := e.pool.meet(ctx)
	if err != nil || s.collations.Load() != nil {
		return s, err
	}
	records, err := e.records(ctx, "SELECT collation_name FROM information_schema.collations")
	if err != nil {
		return nil, err
	}
	collations := map[string]bool{}
	for _, r := range records {
		collations[r["collation_name"]] = true
	}
	s.collations.Store(&collations)
	return s, nil
}

func (s *server) choose(t *row.Type) choice {
	c := chooseByKind(t)
	base := baseType(t)
	lacking := !s.maria && slices.Contains([]string{"uuid", "inet4", "inet6"}, base)
	if t.Engine != engineName || t.Native == "" || t.Kind == row.JSON || labelsUnknown(t) || lacking {
		return c
	}
	declared, charset, collation := splitNative(t.Native)
	c.sql = strings.Replace(declared, "geomcollection", "geometrycollection", 1)
	if t.Labels != nil {
		c = choice{sql: base + "(" + literals(t.Labels) + ")", size: 8}
	}
	switch known := *s.collations.Load(); {
	case base == "decimal" && t.Scale > 30 && !s.maria:
		return chooseByKind(t)
	case charset == "":
	case known[collation]:
		c.sql += " CHARACTER SET " + charset + " COLLATE " + collation
	case known[charset+"_bin"] && (t.Labels != nil || strings.HasSuffix(collation, "_bin")):
		c.sql += " CHARACTER SET " + charset + " COLLATE " + charset + "_bin"
	case known[charset+"_bin"]:
		c.sql += " CHARACTER SET " + charset
	case t.Labels != nil:
		c.sql += unicodeText + " COLLATE utf8mb4_bin"
	default:
		return chooseByKind(t)
	}
	if t.Kind == row.Text && t.Length > 0 {
		c.size, c.long = t.Length*charsetWidth(charset), "longtext"+c.sql[len(declared):]
	}
	return c
}

// splitNative returns the parts of a Type.Native; the last two are "" for a type that holds no text.
func splitNative(native string) (declared, charset, collation string) {
	const mark = " CHARACTER SET "
	at := strings.LastIndex(native, mark)
	if at < 0 {
		return native, "", ""
	}
	charset, collation, _ = strings.Cut(native[at+len(mark):], " COLLATE ")
	return native[:at], charset, collation
}

// charsetWidth returns the most bytes of a character.
func charsetWidth(name string) int {
	switch name {
	case "utf8mb4", "utf16", "utf16le", "utf32", "gb18030":
		return 4
	case "utf8mb3", "utf8", "ujis", "eucjpms":
		return 3
	case "ucs2", "big5", "sjis", "cp932", "euckr", "gb2312", "gbk":
		return 2
	}
	return 1
}

func chooseByKind(t *row.Type) choice {
	const longText = "longtext" + unicodeText
	switch t.Kind {
	case row.Bool:
		return choice{sql: "tinyint(1)", size: 1}
	case row.Int, row.Uint:
		c := choice{sql: "bigint", size: 8}
		for name, bits := range integerBits {
			if t.Bits > 0 && bits >= t.Bits && bits < c.size*8 {
				c = choice{sql: name, size: bits / 8}
			}
		}
		if t.Kind == row.Uint {
			c.sql += " unsigned"
		}
		return c
	case row.Float:
		if t.Bits == 32 {
			return choice{sql: "float", size: 4}
		}
		return choice{sql: "double", size: 8}
	case row.Decimal:
		// PostgreSQL allows a negative scale, and one above the precision.
		precision, scale := max(t.Precision-min(t.Scale, 0), t.Scale), max(t.Scale, 0)
		if t.Precision == 0 {
			precision, scale = 65, 30
		}
		if precision <= 65 && scale <= 30 {
			return choice{sql: fmt.Sprintf("decimal(%d,%d)", precision, scale), size: precision/2 + 2}
		}
	case row.Date:
		return choice{sql: "date", size: 3}
	case row.Timestamp:
		return choice{sql: fmt.Sprintf("datetime(%d)", min(t.Scale, 6)), size: 8}
	case row.Instant:
		return choice{sql: "datetime(6)", size: 8}
	case row.Duration:
		return choice{sql: fmt.Sprintf("time(%d)", min(t.Scale, 6)), size: 6}
	case row.UUID:
		return choice{sql: "char(36) CHARACTER SET ascii", size: 36}
	case row.JSON:
		return longChoice("json")
	case row.Bytes:
		if t.Length > 0 {
			return choice{sql: fmt.Sprintf("varbinary(%d)", t.Length), size: t.Length, long: "longblob"}
		}
		return longChoice("longblob")
	case row.Text:
		if t.Padded && t.Length <= 255 {
			return choice{sql: fmt.Sprintf("char(%d)%s", t.Length, unicodeText), size: 4 * t.Length, long: longText}
		}
		if t.Length > 0 {
			return choice{sql: fmt.Sprintf("varchar(%d)%s", t.Length, unicodeText), size: 4 * t.Length, long: longText}
		}
	}
	return longChoice(longText)
}

// fitKey gives the key's text an exact collation, and shares the bytes of an index between its columns of varying
// length. Those that want least are served first. A longer value is refused when it is written.
func (s *server) fitKey(columns row.Columns, key []int, choices []choice) {
	exact := unicodeText + " COLLATE utf8mb4_0900_bin"
	if s.maria {
		exact = unicodeText + " COLLATE utf8mb4_nopad_bin"
	}
	room := mostKeyBytes
	var varying []int
	for _, i := range key {
		c := &choices[i]
		switch base := baseType(&row.Type{Native: c.sql}); {
		case columns[i].Type.Kind == row.UUID && base == "char":
			*c = choice{sql: "char(36)" + exact, size: 4 * 36}
		case strings.HasSuffix(base, "char"), strings.HasSuffix(base, "text"), base == "json", columns[i].Type.Kind == row.Bytes:
			varying = append(varying, i)
			continue
		}
		room -= c.size
	}
	unit := func(i int) int {
		if columns[i].Type.Kind == row.Bytes {
			return 1
		}
		return 4
	}
	wanted := func(i int) int { return unit(i) * cmp.Or(columns[i].Type.Length, mostKeyBytes) }
	slices.SortStableFunc(varying, func(a, b int) int { return wanted(a) - wanted(b) })
	for served, i := range varying {
		length := min(wanted(i), room/(len(varying)-served)) / unit(i)
		c := &choices[i]
		switch c.size = length * unit(i); {
		case c.size == columns[i].Type.Length && unit(i) == 1:
		case unit(i) == 1:
			c.sql = fmt.Sprintf("varbinary(%d)", length)
		case strings.HasPrefix(c.sql, "char("):
			c.sql = fmt.Sprintf("char(%d)%s", length, exact)
		default:
			c.sql = fmt.Sprintf("varchar(%d)%s", length, exact)
		}
		room -= c.size
	}
}

// fitRow moves the costliest columns out of the row until it is within a limit, or until no move would help.
func fitRow(choices []choice, key []int, limit int, cost func(choice) int) {
	for {
		total, worst, most := 0, -1, cost(longChoice(""))
		for i, c := range choices {
			if total += cost(c); cost(c) > most && c.long != "" && !slices.Contains(key, i) {
				worst, most = i, cost(c)
			}
		}
		if total <= limit || worst < 0 {
			return
		}
		choices[worst] = longChoice(choices[worst].long)
	}
}
