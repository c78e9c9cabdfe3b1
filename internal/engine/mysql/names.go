package mysql

import (
	"slices"
	"strings"
	"unicode/utf8"

	"etlctl/internal/fault"
)

func inBasicPlane(name string) bool {
	return utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool { return r == 0 || r > 0xffff })
}

// checkName refuses a name that the server cannot take.
func checkName(what, name, remedy string) error {
	reason := ""
	switch {
	case name == "":
		reason = "is empty"
	case utf8.RuneCountInString(name) > 64:
		reason = "is longer than 64 characters"
	case strings.TrimRight(name, " \t\n\v\f\r") != name:
		reason = "ends with a space"
	case !inBasicPlane(name):
		reason = "has a character, such as an emoji, that is not allowed in names"
	default:
		return nil
	}
	return fault.Fail(remedy, "MySQL cannot name a %s %q: it %s", what, name, reason)
}

func checkColumnNames(names []string) error {
	const remedy = "rename the column at the source, or sync a view that does"
	for i, name := range names {
		if err := checkName("column", name, remedy); err != nil {
			return err
		}
		if twin := slices.IndexFunc(names[:i], func(other string) bool { return strings.EqualFold(name, other) }); twin >= 0 {
			return fault.Fail(remedy, "MySQL takes the columns %q and %q for the same, as they differ only in case", names[twin], name)
		}
	}
	return nil
}
