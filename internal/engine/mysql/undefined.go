package mysql

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"etlctl/internal/fault"
	"etlctl/internal/row"
)

// Most character sets store bytes that stand for no character, even in strict mode. The server sends each as ? or
// U+FFFD, and gives no warning.

// undefinedMark, which UTF-8 never has, leads a value that is sent as it is stored.
const undefinedMark = 0xff

// gappedCharset returns the column's character set if that can hold such bytes, or else "".
func gappedCharset(c *row.Column) string {
	if _, name, _ := splitNative(c.Type.Native); name != "latin1" && !slices.Contains(unicodeCharsets, name) && c.Type.Engine == engineName {
		return name
	}
	return ""
}

// undefinedSQL is the condition that a value has such bytes.
func undefinedSQL(column, charset string) string {
	has := func(code string) string {
		return fmt.Sprintf("INSTR(CAST(CONVERT(REPLACE(%s, '?', '') USING utf8mb4) AS BINARY), x'%s')", column, code)
	}
	if hasReplacements(charset) {
		return has("3F") + " OR " + has("EFBFBD")
	}
	return has("3F")
}

// hasReplacements reports whether the server's table for the set has U+FFFD in its gaps.
func hasReplacements(charset string) bool { return charset == "big5" || charset == "tis620" }

// guardedSQL selects a column such that checkDefined can judge it. ASCII needs no converting, and is judged here alone.
func guardedSQL(column, charset string) string {
	stored := "CAST(" + column + " AS BINARY)"
	if charset == "ascii" {
		return stored
	}
	return fmt.Sprintf("IF(%s, CONCAT(x'%X', %s), CAST(CONVERT(%s USING utf8mb4) AS BINARY))", undefinedSQL(column, charset), undefinedMark, stored, column)
}

// checkDefined fails if a value that guardedSQL selected has undefined bytes. The value may be masked, so it is not shown.
func checkDefined(chunk *row.Chunk, columns row.Columns) error {
	for col := range columns {
		charset := gappedCharset(&columns[col])
		for r := 0; charset != "" && r < chunk.Len(); r++ {
			if v := chunk.At(r, col); v.Kind != row.UUID && isUndefined(v.Bytes, charset) {
				name := columns[col].Name
				return fault.Ask("correct the rows WHERE "+undefinedSQL(quote(name), charset)+", or leave the column out with --exclude-column",
					"column %q has bytes that are no characters in its character set, %s", name, charset)
			}
		}
	}
	return nil
}

func isUndefined(text []byte, charset string) bool {
	if charset == "ascii" {
		return slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
	}
	return len(text) > 0 && text[0] == undefinedMark
}
