package mysql

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// charset is what a character set can hold, and how it stores it.
type charset struct {
	name string
	// codes and runes map between characters and their bytes. Both are nil for a form of Unicode.
	codes map[rune]string
	runes map[string]rune
}

var unicodeCharsets = []string{"utf8mb4", "utf8mb3", "utf8", "ucs2", "utf16", "utf16le", "utf32", "binary"}

// charset knows the common sets, and asks the server for the table of any other.
func (e *Engine) charset(ctx context.Context, name string) (*charset, error) {
	if known, ok := e.charsets.Load(name); ok {
		return known.(*charset), nil
	}
	cs := &charset{name: name}
	if !slices.Contains(unicodeCharsets, name) {
		cs.codes, cs.runes = map[rune]string{}, map[string]rune{}
	}
	switch {
	case name == "ascii", name == "latin1":
		for b := range 256 {
			// The server's latin1 is Windows-1252, with the five gaps filled by control characters.
			r := charmap.Windows1252.DecodeByte(byte(b))
			if r == utf8.RuneError {
				r = rune(b)
			}
			if b < utf8.RuneSelf || name == "latin1" {
				cs.learn(r, string([]byte{byte(b)}))
			}
		}
	case cs.codes != nil:
		if err := e.askCharset(ctx, cs); err != nil {
			return nil, err
		}
	}
	e.charsets.Store(name, cs)
	return cs, nil
}

func (cs *charset) learn(r rune, code string) { cs.codes[r], cs.runes[code] = code, r }

// askCharset has the server convert every character of the basic plane there and back. A newline, which is part of no
// other character in any set, stands between them.
func (e *Engine) askCharset(ctx context.Context, cs *charset) error {
	var all []string
	for r := range rune(0x10000) {
		if r != '\n' && !utf16.IsSurrogate(r) {
			all = append(all, string(r))
		}
	}
	answer, err := e.records(ctx, "SELECT CAST(t AS BINARY) AS codes, CONVERT(t USING utf8mb4) AS back FROM (SELECT CONVERT("+
		literal(strings.Join(all, "\n"))+" USING "+quote(cs.name)+") AS t) AS converted")
	if err != nil {
		return err
	}
	cs.learn('\n', "\n")
	codes, back := strings.Split(answer[0]["codes"], "\n"), strings.Split(answer[0]["back"], "\n")
	for i := range min(len(all), len(codes), len(back)) {
		if back[i] == all[i] && (all[i] != string(utf8.RuneError) || !hasReplacements(cs.name)) {
			cs.learn([]rune(all[i])[0], codes[i])
		}
	}
	return nil
}

// size returns the bytes that valid UTF-8 takes in the set, or false if the set lacks one of its characters.
func (cs *charset) size(text []byte) (size int, ok bool) {
	for _, r := range string(text) {
		switch code, known := cs.codes[r]; {
		case known:
			size += len(code)
		case cs.name == "utf32", r > 0xffff && (cs.name == "gb18030" || strings.HasPrefix(cs.name, "utf16")):
			size += 4
		case cs.codes != nil, r > 0xffff:
			return 0, false
		case cs.name == "utf8mb3", cs.name == "utf8":
			size += utf8.RuneLen(r)
		default:
			size += 2
		}
	}
	return size, true
}

func (cs *charset) beyondBasicPlane() bool {
	_, holds := cs.size([]byte("\U00010000"))
	return holds || cs.name == "utf8mb4" || cs.name == "binary"
}

// appendUTF8 appends text that is stored in the set, or returns false if it has a code that the table lacks.
func (cs *charset) appendUTF8(dst, stored []byte) ([]byte, bool) {
	for len(stored) > 0 {
		r, size := cs.decode(stored)
		if size == 0 || !utf8.ValidRune(r) {
			return dst, false
		}
		dst, stored = utf8.AppendRune(dst, r), stored[size:]
	}
	return dst, true
}

// decode returns the first character, and a size of 0 if there is none.
func (cs *charset) decode(stored []byte) (r rune, size int) {
	var order binary.ByteOrder = binary.BigEndian
	switch {
	case stored[0] < utf8.RuneSelf && cs.name == "latin1":
		return rune(stored[0]), 1
	case cs.runes != nil:
		for size := 1; size <= min(4, len(stored)); size++ {
			if r, ok := cs.runes[string(stored[:size])]; ok {
				return r, size
			}
		}
		return 0, 0
	case cs.name == "utf32" && len(stored) >= 4:
		return rune(order.Uint32(stored)), 4
	case len(stored) < 2:
		return 0, 0
	case cs.name == "utf16le":
		order = binary.LittleEndian
	}
	if r = rune(order.Uint16(stored)); utf16.IsSurrogate(r) && cs.name != "ucs2" && len(stored) >= 4 {
		return utf16.DecodeRune(r, rune(order.Uint16(stored[2:]))), 4
	}
	return r, 2
}
