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
	if c := &columns[0]; len(columns) == 1 && !slices.ContainsFunc(rows, func(r int) bool {
		return hasSurrogate(keys.At(r, 0)) || firstTwin(c, keys.At(r, 0)) >= 0
	}) {
		return build.In("", columns, keys, rows)
	}
	alternatives, equalities := make([]string, len(rows)), make([]string, len(columns))
	for i, r := range rows {
		for col := range columns {
			equalities[col] = equality(&columns[col], keys.At(r, col))
		}
		alternatives[i] = strings.Join(equalities, " AND ")
	}
	return "(" + strings.Join(alternatives, " OR ") + ")"
}

// equality is the condition that a column reads as v. Text that the server would not convert back to the stored bytes is
// compared as it is read, within the range of the index that its beginning allows.
func equality(c *row.Column, v row.Value) string {
	name := quote(c.Name)
	readsAs := func() string {
		return "CAST(CONVERT(" + name + " USING utf8mb4) AS BINARY) = _binary" + literal(string(v.Bytes))
	}
	if hasSurrogate(v) {
		if _, charset, _ := splitNative(c.Type.Native); charset == "ucs2" {
			// MySQL sends such a value, but its CONVERT gives NULL.
			return "CAST(" + name + " AS BINARY) = _binary" + literal(string(toUCS2(v.Bytes)))
		}
		return readsAs()
	}
	plain := name + " = " + build.Literal(c, v)
	if at := firstTwin(c, v); at >= 0 {
		// A wildcard in the beginning only widens the range.
		beginning, _, _ := strings.Cut(string(v.Bytes[:at]), `\`)
		return "(" + plain + " OR " + name + " LIKE " + literal(beginning+"%") + " AND " + readsAs() + ")"
	}
	return plain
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

// firstTwin returns the place in v of the first character that the column's set may have two codes for, or -1.
func firstTwin(c *row.Column, v row.Value) int {
	if v.Kind != row.Text || c.Type.Labels != nil {
		return -1
	}
	switch gappedCharset(c) {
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
