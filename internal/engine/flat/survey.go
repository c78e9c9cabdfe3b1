package flat

import (
	"context"
	"maps"
	"slices"
	"time"

	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/task"
)

// sampleRows is how many records a first load takes its types from. It checks the rest as it reads them.
const sampleRows = 20_000

// survey gathers the columns of some records.
type survey struct {
	source.Binding
	zone    *time.Location
	names   []string
	guesses []*guess
	// declared are the types that the format gives, by column name.
	declared map[string]row.Type
	// open says that a column may first turn up in any record.
	open  bool
	marks marks
	rows  int
}

// Infer finds the columns of a scan's records. headers are those that are known without reading any record; where one
// is Open, or there is none, the stored columns stay. The stored types are believed unless b is Thorough.
func Infer(ctx context.Context, b source.Binding, headers []*Header, scan Scan) (*Schema, error) {
	// Errors quote keys.
	if i := slices.IndexFunc(b.Key, b.Hidden); i >= 0 {
		return nil, task.HiddenKey(b.Key[i])
	}
	s, err := newSurvey(b, headers)
	if err != nil {
		return nil, err
	}
	known := len(b.Stored) > 0 && !slices.ContainsFunc(s.guesses, func(g *guess) bool { return g.fresh() || !s.asStored(g) })
	if !b.Thorough && known {
		return s.schema(false, func(g *guess) (reading, error) { return g.was, nil })
	}
	if !b.Thorough && len(b.Stored) == 0 {
		if err := s.run(ctx, scan, sampleRows); err != nil {
			return nil, err
		}
		final := s.rows < sampleRows
		schema, err := s.settle(final)
		if final || err == nil && !slices.ContainsFunc(s.guesses, (*guess).undecided) && s.hasNamed() {
			return schema, err
		}
		s, _ = newSurvey(b, headers)
	}
	if err := s.run(ctx, scan, -1); err != nil {
		return nil, err
	}
	return s.settle(true)
}

// undecided reports whether later fields may yet make the column something other than text.
func (g *guess) undecided() bool {
	return g.fresh() && (g.seen == 0 || len(g.finalists()) == 0 && slices.ContainsFunc(g.candidates, func(c candidate) bool { return c.kind != row.JSON }))
}

// hasNamed reports whether the columns that the settings rely on have all turned up.
func (s *survey) hasNamed() bool {
	return s.Where == "" && !slices.ContainsFunc(slices.Concat(s.Key, s.Named), func(name string) bool { return row.MatchName(s.names, name) < 0 }) || !s.open
}

func newSurvey(b source.Binding, headers []*Header) (s *survey, err error) {
	s = &survey{Binding: b, declared: map[string]row.Type{}}
	if s.zone, err = time.LoadLocation(b.Zone); err != nil {
		return nil, err
	}
	if s.open = len(headers) == 0 || slices.ContainsFunc(headers, func(h *Header) bool { return h.Open }); s.open || b.Format.Drop == source.Delta {
		for _, name := range slices.Concat(b.Stored.Names(), b.Unsynced) {
			s.column(name, false)
		}
	}
	for _, h := range headers {
		for i := range h.Types {
			s.declared[h.Names[i]] = h.Types[i]
		}
		s.meet(h, nil)
	}
	return s, nil
}

// meet extends at, which has the guess of each of the header's names.
func (s *survey) meet(h *Header, at []*guess) []*guess {
	s.marks.regional = s.marks.regional || h.Regional
	for _, name := range h.Names[len(at):] {
		at = append(at, s.column(name, !h.Open))
	}
	return at
}

// column returns the guess for a field. With loosely, names that differ only in case or spaces are one.
func (s *survey) column(name string, loosely bool) *guess {
	if i := row.MatchName(s.Stored.Names(), name); i >= 0 && loosely {
		name = s.Stored[i].Name
	}
	if i := position(s.names, name, loosely); i >= 0 {
		return s.guesses[i]
	}
	g := newGuess(name, s.start(name), s.Format)
	s.names, s.guesses = append(s.names, name), append(s.guesses, g)
	return g
}

func position(names []string, name string, loosely bool) int {
	if loosely {
		return row.MatchName(names, name)
	}
	return slices.Index(names, name)
}

// start returns what is known of a column before its values are seen.
func (s *survey) start(name string) (r reading) {
	var stored reading
	if i := s.Stored.Index(name); i >= 0 && !unseen(s.Stored[i]) {
		stored = readingOf(s.Stored[i].Type)
	}
	declared := slices.Collect(maps.Keys(s.Declared))
	native, typed := s.declared[name]
	switch i, given := row.MatchName(declared, name), s.Given.Match(name); {
	case i >= 0:
		r = readingOf(declaredType(s.Declared[declared[i]]))
	case typed:
		r = readingOf(native)
	case stored.kind != row.Null:
		r = stored
	case !s.Synced(name):
		r = reading{kind: row.Text}
	case given >= 0 && !s.Hidden(name) && s.Given[given].Type.Kind != row.Mixed:
		r = readingOf(s.Given[given].Type)
		r.pinned, r.spelling = true, plain
	}
	if r.kind == stored.kind {
		r.spelling = stored.spelling
	}
	r.zone, r.told = s.zone, r.kind.IsTime() && s.Format.DateOrder != ""
	return r
}

func unseen(c row.Column) bool { return c.Type.Native == source.Unseen }

// asStored reports whether the settings leave a column as the task version has it.
func (s *survey) asStored(g *guess) bool {
	i := s.Stored.Index(g.name)
	_, typed := s.declared[g.name]
	return typed || !s.Synced(g.name) || i >= 0 && s.Stored[i].Type.Kind == g.was.kind && slices.Contains(spellings(g.was.kind, s.Format), g.was.spelling)
}

// run shows the guesses up to limit records; a negative limit is none.
func (s *survey) run(ctx context.Context, scan Scan, limit int) error {
	var header *Header
	var at []*guess
	return scan.Until(ctx, func(r Record) error {
		h, values, err := r.Fields()
		if err != nil {
			return err
		}
		if h != header {
			header, at = h, nil
		}
		if at = s.meet(h, at); len(s.names) > MaxColumns {
			return TooWide(r.Place())
		}
		for i, v := range values {
			if g := at[i]; g.was.kind != row.Text && h.Types == nil {
				g.observe(v, r)
			}
		}
		if s.rows++; s.rows == limit {
			return ErrEnough
		}
		return nil
	})
}

// TooWide is the error for more than MaxColumns.
func TooWide(place string) error {
	return fault.Fail("each record must be one row; in JSON, name the list of records with --records", "%s: there are more than %d columns", place, MaxColumns)
}
