package flat

import (
	"bytes"
	"cmp"
	"slices"

	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
)

// candidate is a reading, with the number of fields that it could not take.
type candidate struct {
	reading
	misses int
}

// guess finds the reading of one column.
type guess struct {
	name string
	// was is the reading that the column has had, or is given; its kind is Null for a new column.
	was reading
	// candidates are in order of preference. A new column loses each at its first miss, and is text when none is left.
	candidates []candidate
	seen       int
	// commas, nested and untyped say that some field had a comma or a separator that only numbers have, was a document, or had no type.
	// truths has a bit for false and for true.
	commas, nested, untyped bool
	truths                  int64
	// doubt is the first field that two spellings take for different values, and century the first date that lacks one.
	doubt, century sighting
}

// sighting is a field and its place.
type sighting struct{ text, place string }

// widenings are the kinds that an inferred one may become. It never becomes text unasked: one stray word would change
// the type of the target's column.
var widenings = map[row.Kind][]row.Kind{
	row.Null: {row.Bool, row.Int, row.Decimal, row.Date, row.Timestamp, row.Instant, row.JSON},
	row.Int:  {row.Int, row.Decimal},
	row.Date: {row.Date, row.Timestamp},
}

// spellings are those that a kind may have under the settings.
func spellings(k row.Kind, f source.Format) []spelling {
	switch {
	case k.IsTime() && f.DateOrder != "":
		return []spelling{plain, spelling(f.DateOrder)}
	case k.IsTime():
		return []spelling{plain, dayFirst, monthFirst}
	case !k.IsNumber() || k == row.Bool:
		return []spelling{plain}
	case f.Decimal == string(comma):
		return []spelling{comma}
	case f.Decimal == string(point):
		return []spelling{plain, point}
	}
	return []spelling{plain, point, comma}
}

func newGuess(name string, was reading, f source.Format) *guess {
	g := &guess{name: name, was: was}
	kinds := widenings[was.kind]
	if was.pinned || kinds == nil {
		kinds = []row.Kind{was.kind}
	}
	for _, k := range kinds {
		for _, s := range spellings(k, f) {
			r := was
			r.kind, r.spelling, r.told = k, s, k.IsTime() && f.DateOrder != "" || k.IsNumber() && f.Decimal != ""
			g.candidates = append(g.candidates, candidate{reading: r})
		}
	}
	return g
}

func (g *guess) fresh() bool { return g.was.kind == row.Null }

func (g *guess) observe(v row.Value, at Record) {
	if v.Kind == row.Null || v.Kind == Untyped && len(trimmed(v.Bytes)) == 0 {
		return
	}
	g.nested, g.untyped = g.nested || v.Kind == row.JSON, g.untyped || v.Kind == Untyped
	if g.seen++; g.seen == 1 || g.century.text != "" {
		if g.century.text == "" && lacksCentury(trimmed(v.Bytes)) {
			g.century = sighting{string(v.Bytes), at.Place()}
		} else if !lacksCentury(trimmed(v.Bytes)) {
			g.century = sighting{}
		}
	}
	if len(g.candidates) == 0 || g.seen > 1 && g.evident(v) {
		return
	}
	var first row.Value
	for i := range g.candidates {
		c := &g.candidates[i]
		value, ok := c.take(v)
		switch {
		case !ok:
			c.misses++
		case value.Kind == row.Bool && len(v.Bytes) == 1:
			g.truths |= 1 << value.Int
		case value.Kind == row.Bool:
			g.truths = 3
		case first.IsNull():
			first = value
		case g.doubt.text == "" && c.kind != row.JSON && !same(first, value):
			g.doubt = sighting{string(v.Bytes), at.Place()}
		}
	}
	g.commas = g.commas || v.Kind == Untyped && bytes.ContainsAny(v.Bytes, ",'’\u00a0\u202f")
	if g.fresh() {
		g.candidates = slices.DeleteFunc(g.candidates, func(c candidate) bool { return c.misses > 0 })
	}
}

// evident reports whether the best candidate takes a field that all the others must take alike.
func (g *guess) evident(v row.Value) bool {
	best := &g.candidates[0]
	if best.spelling != plain || best.kind == row.Bool || best.kind.IsNumber() && g.has(comma) && bytes.IndexByte(v.Bytes, '.') >= 0 {
		return false
	}
	_, ok := best.read(v)
	return ok
}

func (g *guess) has(s spelling) bool {
	return slices.ContainsFunc(g.candidates, func(c candidate) bool { return c.spelling == s })
}

func same(a, b row.Value) bool {
	b = row.Convert(b, a.Kind)
	return bytes.Equal(row.AppendCanonical(nil, a), row.AppendCanonical(nil, b))
}

// finalists are the candidates that took the most fields, best first.
func (g *guess) finalists() []candidate {
	if len(g.candidates) == 0 {
		return nil
	}
	fewest := slices.MinFunc(g.candidates, func(a, b candidate) int { return cmp.Compare(a.misses, b.misses) }).misses
	return slices.DeleteFunc(slices.Clone(g.candidates), func(c candidate) bool {
		// Without a decimal comma, 10.200.100.1 and 555 123 456 are not evidently numbers.
		return c.misses > fewest || g.fresh() && (c.kind == row.JSON && !g.nested || c.kind == row.Bool && g.truths != 3 ||
			c.kind.IsNumber() && c.spelling != plain && !c.told && !g.commas && !g.dotted(c))
	})
}

// dotted reports whether a candidate stands beside the plain one, or has a decimal point, for fields without a comma.
func (g *guess) dotted(c candidate) bool {
	return g.has(plain) && g.candidates[0].kind.IsNumber() || c.spelling == point && g.candidates[0].kind == row.Decimal
}

// marks is what a file's columns show of its decimal mark.
type marks struct{ point, comma, regional bool }

func (g *guess) show(m *marks) {
	best := slices.DeleteFunc(g.finalists(), func(c candidate) bool { return c.kind != row.Decimal && c.kind != row.Float })
	if g.seen > 0 && len(best) > 0 {
		commas := slices.ContainsFunc(best, func(c candidate) bool { return c.spelling == comma })
		m.point, m.comma = m.point || !commas, m.comma || commas && len(best) == 1
	}
}

// settle returns the column's reading, or the error that asks a person for it.
func (g *guess) settle(m marks) (reading, error) {
	text := g.was
	text.kind, text.spelling = row.Text, plain
	best := g.finalists()
	switch {
	case g.century.text != "" && (g.fresh() && len(best) == 0 || g.was.kind.IsTime() && best[0].misses > 0):
		return text, g.ambiguous(g.century, "is a date whose year has two digits", "--date-order dmy, mdy or ymd, which takes it for one of 1969 to 2068")
	case g.fresh() && (g.seen == 0 || len(best) == 0):
		return text, nil
	}
	rival := func(s spelling) int {
		return slices.IndexFunc(best, func(c candidate) bool { return c.spelling == s })
	}
	switch kept := rival(g.was.spelling); {
	case kept >= 0 && g.was.spelling != plain:
		return best[kept].reading, nil
	case g.doubt.text == "" || best[0].told:
	case rival(dayFirst) >= 0 && rival(monthFirst) >= 0:
		return text, g.ambiguous(g.doubt, "may have its day or its month first", "--date-order dmy or --date-order mdy")
	case rival(comma) < 0 || rival(point) < 0:
	case m.comma && !m.point:
		return best[rival(comma)].reading, nil
	case m.point && !m.comma && rival(plain) < 0:
		return best[rival(point)].reading, nil
	case rival(plain) < 0 || m.comma || m.regional && !m.point:
		return text, g.ambiguous(g.doubt, "may have a decimal mark or one for thousands", "--decimal point or --decimal comma")
	}
	return best[max(0, rival(plain))].reading, nil
}

func (g *guess) ambiguous(s sighting, what, setting string) error {
	return fault.Fail("give "+setting+"; to keep it as it is, --column-type "+g.name+"=text", "%s: %q in the column %s %s", s.place, s.text, g.name, what)
}
