package row

import (
	"slices"
	"strings"
)

// MatchName returns the position of name among names or, failing that, of the only one that differs from it just in
// case or in spaces for underscores, or else -1.
func MatchName(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	alike := func(n string) bool {
		return strings.EqualFold(strings.ReplaceAll(n, " ", "_"), strings.ReplaceAll(name, " ", "_"))
	}
	i := slices.IndexFunc(names, alike)
	if i >= 0 && slices.ContainsFunc(names[i+1:], alike) {
		return -1
	}
	return i
}

// Match is MatchName over the columns' names.
func (cs Columns) Match(name string) int { return MatchName(cs.Names(), name) }

// Same reports whether two types are declared alike.
func (t Type) Same(u Type) bool {
	return t.Kind == u.Kind && t.Native == u.Native && t.Bits == u.Bits && t.Precision == u.Precision &&
		t.Scale == u.Scale && t.Length == u.Length && t.Collated == u.Collated && t.Parsed == u.Parsed &&
		slices.Equal(t.Labels, u.Labels)
}
