package mysql

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/japanese"

	"etlctl/internal/row"
)

// match spells composite keys out. In a list of rows, MySQL 8.4 finds nothing for a lone TIME or for an ENUM's number.
func match(columns row.Columns, keys *row.Chunk, rows []int) string {
	if len(columns) == 1 {
		return among(&columns[0], keys, rows, 0)
	}
	alternatives, equalities := make([]string, len(rows)), make([]string, len(columns))
	for i := range rows {
		for col := range columns {
			equalities[col] = among(&columns[col], keys, rows[i:i+1], col)
		}
		alternatives[i] = strings.Join(equalities, " AND ")
	}
	return "(" + strings.Join(alternatives, " OR ") + ")"
}

// among is the condition that a column reads as one of some keys' cells. Text that the server might not convert back to
// the stored bytes is compared as it is read, within the range of the index that its beginning allows.
func among(c *row.Column, keys *row.Chunk, rows []int, col int) string {
	name, charset := quote(c.Name), gappedCharset(c)
	var plain []byte
	var twins, beginnings, halves []string
	for _, r := range rows {
		v := keys.At(r, col)
		if hasSurrogate(v) {
			halves = append(halves, string(v.Bytes))
			continue
		}
		plain = build.AppendLiteral(append(plain, ','), c, v)
		if at := firstTwin(charset, v); at >= 0 && c.Type.Labels == nil {
			// A wildcard in the beginning only widens the range.
			beginning, _, _ := strings.Cut(string(v.Bytes[:at]), `\`)
			twins, beginnings = append(twins, string(v.Bytes)), append(beginnings, name+" LIKE "+literal(beginning+"%"))
		}
	}
	var ways []string
	if len(rows) == 1 && plain != nil {
		ways = append(ways, name+" = "+string(plain[1:]))
	} else if plain != nil {
		ways = append(ways, name+" IN ("+string(plain[1:])+")")
	}
	asRead := "CONVERT(" + name + " USING utf8mb4)"
	if slices.Sort(beginnings); twins != nil {
		ways = append(ways, bytesIn(asRead, twins)+" AND ("+strings.Join(slices.Compact(beginnings), " OR ")+")")
	}
	if _, stored, _ := splitNative(c.Type.Native); stored == "ucs2" {
		// MySQL sends a surrogate, but its CONVERT gives NULL.
		asRead = name
		for i := range halves {
			halves[i] = string(toUCS2([]byte(halves[i])))
		}
	}
	if halves != nil {
		ways = append(ways, bytesIn(asRead, halves))
	}
	return "(" + strings.Join(ways, " OR ") + ")"
}

func bytesIn(expression string, texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = "_binary" + literal(text)
	}
	return "CAST(" + expression + " AS BINARY) IN (" + strings.Join(quoted, ", ") + ")"
}

// hasSurrogate reports whether text has half of a UTF-16 pair. That is not UTF-8, but ucs2 stores it, as do most of
// MariaDB's forms of Unicode.
func hasSurrogate(v row.Value) bool {
	if v.Kind != row.Text || utf8.Valid(v.Bytes) {
		return false
	}
	return slices.ContainsFunc(bytes.Split(v.Bytes, []byte{0xed})[1:], func(rest []byte) bool { return len(rest) > 0 && rest[0] >= 0xa0 })
}

// toUCS2 encodes UTF-8 that may have surrogates.
func toUCS2(text []byte) (stored []byte) {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if size == 1 && text[0] == 0xed && len(text) >= 3 {
			r, size = 0xd000|rune(text[1]&0x3f)<<6|rune(text[2]&0x3f), 3
		}
		stored, text = append(stored, byte(r>>8), byte(r)), text[size:]
	}
	return stored
}

// firstTwin returns the place in v of the first character that the set may have two codes for, or -1.
func firstTwin(charset string, v row.Value) int {
	if v.Kind != row.Text {
		return -1
	}
	switch charset {
	case "sjis":
		return bytes.IndexByte(v.Bytes, '\\')
	case "ujis":
		return bytes.IndexAny(v.Bytes, `\~`)
	case "armscii8":
		return bytes.IndexAny(v.Bytes, "'(),-.")
	case "cp932", "eucjpms":
		return bytes.IndexAny(v.Bytes, vendorCharacters())
	}
	return -1
}

// vendorCharacters are those that NEC and IBM added to Shift JIS, in part twice, and the tilde, which eucjpms has twice.
var vendorCharacters = sync.OnceValue(func() string {
	characters, decoder := []rune("～"), japanese.ShiftJIS.NewDecoder()
	for _, lead := range []byte{0x87, 0xfa, 0xfb, 0xfc} {
		for trail := byte(0x40); trail <= 0xfc; trail++ {
			text, _ := decoder.Bytes([]byte{lead, trail})
			if r, _ := utf8.DecodeRune(text); r != utf8.RuneError {
				characters = append(characters, r)
			}
		}
	}
	return string(characters)
})
