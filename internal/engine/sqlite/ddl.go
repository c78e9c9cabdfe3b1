package sqlite

import (
	"regexp"
	"slices"
	"strings"
)

// SQLite keeps a table's collations and checks only in the text of its CREATE TABLE, which this file reads.

// token is a word, a quoted name, a string or a sign, and where it stands in its statement.
type token struct {
	text       string
	start, end int
	// depth is the number of parentheses around it.
	depth int
}

var tokenPattern = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?(?:\*/|$)|'(?:[^']|'')*'|"(?:[^"]|"")*"|` +
	"`(?:[^`]|``)*`" + `|\[[^\]]*\]|[\w$[:^ascii:]]+|\S`)

func tokenize(sql string) []token {
	var tokens []token
	depth := 0
	for _, at := range tokenPattern.FindAllStringIndex(sql, -1) {
		text := sql[at[0]:at[1]]
		if strings.HasPrefix(text, "--") || strings.HasPrefix(text, "/*") {
			continue
		}
		if text == ")" {
			depth--
		}
		tokens = append(tokens, token{text, at[0], at[1], depth})
		if text == "(" {
			depth++
		}
	}
	return tokens
}

// fold lowers the case of a name as SQLite does to compare it, which is in ASCII only.
func fold(name string) string {
	b := []byte(name)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] += 'a' - 'A'
		}
	}
	return string(b)
}

// is reports whether the token is one of these keywords.
func (t token) is(words ...string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return strings.EqualFold(t.text, w) })
}

// name returns the token as a folded name.
func (t token) name() string {
	if quote := t.text[:1]; len(t.text) > 1 && strings.Contains("'\"`", quote) {
		return fold(strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote))
	}
	return fold(strings.TrimSuffix(strings.TrimPrefix(t.text, "["), "]"))
}

func hasWord(tokens []token, word string) bool {
	return slices.ContainsFunc(tokens, func(t token) bool { return t.is(word) })
}

func mentions(sql, name string) bool {
	return slices.ContainsFunc(tokenize(sql), func(t token) bool { return t.name() == fold(name) })
}

var constraintWords = []string{"CONSTRAINT", "PRIMARY", "NOT", "NULL", "UNIQUE", "CHECK", "DEFAULT", "COLLATE", "REFERENCES", "GENERATED", "AS"}

var typePattern = regexp.MustCompile(`^(?:[A-Za-z_]\w*(?: +[A-Za-z_]\w*)* *(?:\( *[+-]?\d+ *(?:, *[+-]?\d+ *)?\))?)?$`)

// plainType reports whether a declared type can be written without quotes, and be nothing but a type.
func plainType(sql string) bool {
	return typePattern.MatchString(sql) && !slices.ContainsFunc(tokenize(sql), func(t token) bool {
		return t.is(constraintWords...) || t.is("SET", "TABLE", "INDEX", "GROUP", "ORDER", "TO")
	})
}

// columnText is what CREATE TABLE says of one column.
type columnText struct {
	// typeStart and typeEnd bound the type and the mark before it. They are equal where there is no type.
	typeStart, typeEnd int
	mark               string
	// collation is folded, and "" where none is declared.
	collation string
}

// columnTexts returns the parts of a CREATE TABLE's list, of which the columns come first.
func columnTexts(sql string) []columnText {
	var columns []columnText
	tokens := tokenize(sql)
	name, inType := 0, false
	for i, t := range tokens {
		switch last := len(columns) - 1; {
		case t.depth == 0 && t.text == ")":
			return columns
		case t.depth == 0 && t.text == "(", t.depth == 1 && t.text == ",":
			name = i + 1
		case t.depth == 0:
		case i == name:
			columns, inType = append(columns, columnText{typeStart: t.end, typeEnd: t.end}), true
			if i+1 < len(tokens) {
				columns[last+1].mark = strings.TrimSpace(sql[t.end:tokens[i+1].start])
			}
		case inType && !t.is(constraintWords...):
			columns[last].typeEnd = t.end
		default:
			if inType = false; t.depth == 1 && tokens[i-1].is("COLLATE") {
				columns[last].collation = t.name()
			}
		}
	}
	return columns
}
