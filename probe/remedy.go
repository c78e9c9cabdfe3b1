package probe

import (
	"regexp"
	"strings"

	"etlctl/internal/source"
)

var (
	statement = regexp.MustCompile(`^(ALTER|CREATE|GRANT|SET|SELECT|PRAGMA|UPDATE) `)
	// joint finds where the next step of a remedy starts, and steps over quoted names and text.
	joint = regexp.MustCompile(`"[^"]*"|'[^']*'|` + "`[^`]*`" + `|/\*.*?\*/|;( or)? (ALTER|CREATE|GRANT|SET|SELECT|PRAGMA|UPDATE|then) `)
)

// Steps cuts a remedy into its statements, each with its semicolon, and the words between them.
func Steps(remedy string) []string {
	var steps []string
	start := 0
	for _, m := range joint.FindAllStringSubmatchIndex(remedy, -1) {
		if next := m[4]; next >= 0 {
			steps, start = append(steps, remedy[start:next-1]), next
		}
	}
	last := remedy[start:]
	if statement.MatchString(last) && !strings.HasSuffix(last, ";") && !strings.HasSuffix(last, ".") {
		last += ";"
	}
	return append(steps, last)
}

// Pasteable ends a remedy's last statement, which a client would otherwise not run.
func Pasteable(remedy string) string { return strings.Join(Steps(remedy), " ") }

func makePasteable(f *source.Facts) {
	for _, remedy := range []*string{&f.Log.Remedy, &f.Snapshot.Remedy, &f.Paging.Remedy, &f.Upkeep.Remedy, &f.Alter.Remedy,
		&f.DDL.AddKey, &f.DDL.IndexKey, &f.DDL.AddUpdateTime, &f.DDL.IndexUpdateTime} {
		*remedy = Pasteable(*remedy)
	}
}
