package flat

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

	"etlctl/internal/fault"
	"etlctl/internal/row"
)

func skipSpace(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\n' || text[0] == '\r' || text[0] == '\t') {
		text = text[1:]
	}
	return text
}

// extent returns the length of the JSON value that text starts with, and how deeply it nests, without judging it. The
// length is -1 if text ends first.
func extent(text []byte) (length, deepest int) {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
			if depth == 0 && i < len(text) {
				return i + 1, 0
			}
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
		case depth == 0 && (c == ',' || c == '}' || c == ']' || c <= ' '):
			return i, 0
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				return i + 1, deepest
			}
		}
	}
	return -1, deepest
}

// Members yields the names and values of a valid object, or nil and each element of a valid array.
func Members(document []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		if len(document) == 0 || document[0] != '{' && document[0] != '[' {
			return
		}
		for rest := skipSpace(document[1:]); rest[0] != '}' && rest[0] != ']'; {
			var name []byte
			if document[0] == '{' {
				n, _ := extent(rest)
				name, rest = unquoteJSON(rest[:n]), skipSpace(skipSpace(rest[n:])[1:])
			}
			n, _ := extent(rest)
			if !yield(name, rest[:n]) {
				return
			}
			if rest = skipSpace(rest[n:]); rest[0] == ',' {
				rest = skipSpace(rest[1:])
			}
		}
	}
}

func unquoteJSON(quoted []byte) []byte {
	text := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	return row.UnescapeJSON(text)
}

// At returns the value at a path such as data.items or tags.0 in a valid document, or nil. A name may itself have dots.
func At(document []byte, path string) (found []byte) {
	if path == "" || path == "." {
		return document
	}
	i := 0
	for name, value := range Members(document) {
		step := string(name)
		if i++; document[0] == '[' {
			step = strconv.Itoa(i - 1)
		}
		if step == path {
			return value
		}
		if rest, within := strings.CutPrefix(path, step+"."); within && found == nil {
			found = At(value, rest)
		}
	}
	return found
}

// ValueOf returns a valid JSON value as a field, and NULL for nil. A number keeps its digits.
func ValueOf(value []byte) row.Value {
	if len(value) == 0 {
		return row.Value{}
	}
	switch value[0] {
	case 'n':
		return row.Value{}
	case 't':
		return row.Value{Kind: row.Bool, Int: 1}
	case 'f':
		return row.Value{Kind: row.Bool}
	case '"':
		return row.Value{Kind: row.Text, Bytes: unquoteJSON(value)}
	case '{', '[':
		return row.Value{Kind: row.JSON, Bytes: value}
	}
	return row.Value{Kind: row.Decimal, Bytes: value}
}

const strictJSON = "fix it at the source; JSON has no comments, single quotes or trailing commas"

// CheckJSON returns an error unless text is one JSON value, within the limits. The error quotes none of it.
func CheckJSON(text []byte, place func() string) error {
	if !utf8.Valid(text) {
		return NotUTF8(place())
	}
	if _, depth := extent(text); depth > MaxDepth {
		return fault.Fail("flatten it at the source", "%s: the JSON nests more deeply than the limit of %d levels", place(), MaxDepth)
	}
	if json.Valid(text) {
		return nil
	}
	offset := int64(0)
	if e, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &struct{}{})); ok {
		offset = e.Offset
	}
	return fault.Fail(strictJSON, "%s: the JSON is not valid, at byte %d", place(), offset)
}

// NotUTF8 is the error for bytes that are no text.
func NotUTF8(place string) error {
	return fault.Fail("give its encoding, as in --encoding windows-1252", "%s: the text is not valid UTF-8", place)
}
