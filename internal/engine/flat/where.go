package flat

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"etlctl/internal/fault"
	"etlctl/internal/row"
)

var whereToken = regexp.MustCompile(`'(?:[^']|'')*'|"(?:[^"]|"")+"|` + "`[^`]+`" + `|-?\d+(?:\.\d+)?|[\pL_][\pL\d_]*|<=|>=|<>|!=|\S`)

// whereParser compiles the part of SQL's conditions that files and APIs have. Once failed, it stays failed.
type whereParser struct {
	columns row.Columns
	tokens  []string
	err     error
}

func parseWhere(text string, columns row.Columns) (condition, error) {
	p := &whereParser{columns: columns, tokens: whereToken.FindAllString(text, -1)}
	c := p.or()
	if len(p.tokens) > 0 {
		p.unexpected("AND, OR or the end")
	}
	return c, p.err
}

func (p *whereParser) fail(remedy, format string, args ...any) {
	p.err, p.tokens = cmp.Or(p.err, fault.Fail(remedy, "--where: "+format, args...)), nil
}

func (p *whereParser) unexpected(wanted string) {
	found := "the end"
	if len(p.tokens) > 0 {
		if found = p.tokens[0]; found[0] == '\'' {
			found = "a text"
		}
	}
	p.fail("files and APIs take a column with =, <>, <, <=, >, >=, IN, BETWEEN, LIKE or IS NULL and constants, joined by AND, OR and NOT",
		"expected %s, and found %s", wanted, found)
}

func (p *whereParser) take(word string) bool {
	if len(p.tokens) == 0 || !strings.EqualFold(p.tokens[0], word) {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

func (p *whereParser) need(word string) {
	if !p.take(word) {
		p.unexpected(word)
	}
}

func (p *whereParser) or() condition {
	c := p.and()
	for p.take("OR") {
		c = either(c, p.and())
	}
	return c
}

func (p *whereParser) and() condition {
	c := p.term()
	for p.take("AND") {
		c = both(c, p.term())
	}
	return c
}

func (p *whereParser) term() condition {
	switch {
	case p.take("NOT"):
		return not(p.term())
	case p.take("("):
		defer p.need(")")
		return p.or()
	}
	col := p.column()
	if p.err != nil {
		return nil
	}
	is := p.take("IS")
	negated, test := p.take("NOT"), p.test
	if is {
		test = p.is
	}
	if negated {
		return not(test(col))
	}
	return test(col)
}

func unquote(token string) string {
	return strings.ReplaceAll(token[1:len(token)-1], token[:1]+token[:1], token[:1])
}

var bareName = regexp.MustCompile(`^[\pL_]`)

func (p *whereParser) column() int {
	if len(p.tokens) == 0 || !bareName.MatchString(p.tokens[0]) && (len(p.tokens[0]) < 3 || p.tokens[0][0] != '"' && p.tokens[0][0] != '`') ||
		len(p.tokens) > 1 && p.tokens[1] == "(" {
		p.unexpected("a column")
		return -1
	}
	name := p.tokens[0]
	if p.tokens = p.tokens[1:]; !bareName.MatchString(name) {
		name = unquote(name)
	}
	col := p.columns.Match(name)
	if col < 0 {
		p.fail("its columns are "+strings.Join(p.columns.Names(), ", "), "the table has no column %s", name)
	}
	return col
}

func (p *whereParser) is(col int) condition {
	if p.take("NULL") {
		return isNull(col)
	}
	return both(not(isNull(col)), p.comparison(col, 0))
}

var comparisons = map[string][]int{"=": {0}, "<>": {-1, 1}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}

func (p *whereParser) test(col int) condition {
	switch {
	case p.take("IN"):
		p.need("(")
		c := p.comparison(col, 0)
		for p.take(",") {
			c = either(c, p.comparison(col, 0))
		}
		p.need(")")
		return c
	case p.take("BETWEEN"):
		from := p.comparison(col, 0, 1)
		p.need("AND")
		return both(from, p.comparison(col, -1, 0))
	case p.take("LIKE"):
		return p.like(col, "")
	case p.take("ILIKE"):
		return p.like(col, "i")
	case len(p.tokens) > 0 && comparisons[p.tokens[0]] != nil:
		orders := comparisons[p.tokens[0]]
		p.tokens = p.tokens[1:]
		return p.comparison(col, orders...)
	}
	p.tokens = slices.Insert(p.tokens, 0, "TRUE")
	return p.comparison(col, 0)
}

// constant returns a Bool, a Decimal or a Text.
func (p *whereParser) constant() row.Value {
	switch {
	case p.take("TRUE"):
		return row.Value{Kind: row.Bool, Int: 1}
	case p.take("FALSE"):
		return row.Value{Kind: row.Bool}
	}
	_ = p.take("DATE") || p.take("TIMESTAMP")
	if len(p.tokens) > 0 {
		token := p.tokens[0]
		if number := row.Parse(row.Decimal, []byte(token)); number.Kind == row.Decimal && number.IsFinite() {
			p.tokens = p.tokens[1:]
			return number
		}
		if len(token) > 1 && token[0] == '\'' {
			p.tokens = p.tokens[1:]
			return row.TextValue(unquote(token))
		}
	}
	p.unexpected("a number, a text in single quotes, TRUE or FALSE")
	return row.Value{}
}

func (p *whereParser) comparison(col int, orders ...int) condition {
	c, constant := p.columns[col], p.constant()
	kind := c.Type.Kind
	if constant.Kind == row.Text {
		// A column that is not synced has no type but text, and a date must not be compared with it by its spelling.
		if v := row.Parse(row.Instant, constant.Bytes); v.Kind == row.Instant && (kind.IsTime() || kind == row.Text) {
			constant = v
		} else if kind.IsNumber() && kind != row.Bool {
			constant = row.Parse(row.Decimal, constant.Bytes)
		} else if kind != row.JSON {
			constant = row.Parse(kind, constant.Bytes)
		}
	}
	if kind != row.Text && constant.Kind != kind && !(kind.IsNumber() && constant.Kind.IsNumber()) && !(kind.IsTime() && constant.Kind.IsTime()) {
		p.fail("compare it with a value of that type", "the column %s is of type %s", c.Name, kind)
	}
	return ordered(col, constant, orders)
}

var likePart = regexp.MustCompile(`(?s)\\.|.`)

func (p *whereParser) like(col int, flags string) condition {
	pattern := p.constant()
	expression := likePart.ReplaceAllFunc(pattern.Bytes, func(part []byte) []byte {
		if wild, ok := map[string]string{"%": ".*", "_": "."}[string(part)]; ok {
			return []byte(wild)
		}
		return []byte(regexp.QuoteMeta(string(bytes.TrimPrefix(part, []byte(`\`)))))
	})
	matcher, err := regexp.Compile(`^(?s` + flags + `:` + string(expression) + `)$`)
	if err != nil {
		p.fail("write it as UTF-8", "the pattern of LIKE cannot be read")
	}
	return onValue(col, func(_ *decoder, v row.Value) (bool, error) { return matcher.Match(asText(v).Bytes), nil })
}
