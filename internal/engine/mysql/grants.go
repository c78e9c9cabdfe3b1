package mysql

import (
	"context"
	"regexp"
	"slices"
	"strings"
)

// grants are what SHOW GRANTS says of this account and its active roles, without the grants on single columns.
type grants []grant

type grant struct {
	privileges []string
	// database is nil for all of them, and table "" for all of its tables.
	database *regexp.Regexp
	table    string
	// revoked marks one of MySQL's partial revokes.
	revoked bool
}

const quotedName = "`(?:[^`]|``)*`"

var (
	grantLine    = regexp.MustCompile(`(?s)^(GRANT|REVOKE) ((?:[^` + "`" + `]|` + quotedName + `)*?) ON (\*|` + quotedName + `)\.(\*|` + quotedName + `) (?:TO|FROM) `)
	columnList   = regexp.MustCompile(`\((?:[^` + "`" + `)]|` + quotedName + `)*\)`)
	patternPiece = regexp.MustCompile(`(?s)\\?.`)
)

func unquote(name string) string { return strings.ReplaceAll(name[1:len(name)-1], "``", "`") }

func (e *Engine) grants(ctx context.Context) (grants, error) {
	records, err := e.records(ctx, "SHOW GRANTS")
	var all grants
	for _, r := range records {
		for _, line := range r {
			m := grantLine.FindStringSubmatch(line)
			if m == nil {
				continue
			}
			g := grant{revoked: m[1] == "REVOKE"}
			for privilege := range strings.SplitSeq(columnList.ReplaceAllString(m[2], "()"), ",") {
				g.privileges = append(g.privileges, strings.TrimSpace(privilege))
			}
			if m[4] != "*" {
				g.table = unquote(m[4])
			}
			if m[3] != "*" {
				g.database = databasePattern(unquote(m[3]), g.table == "")
			}
			all = append(all, g)
		}
	}
	return all, err
}

func databasePattern(name string, wildcards bool) *regexp.Regexp {
	return regexp.MustCompile("(?s)^" + patternPiece.ReplaceAllStringFunc(strings.ToValidUTF8(name, "?"), func(piece string) string {
		switch {
		case wildcards && piece == "%":
			return ".*"
		case wildcards && piece == "_":
			return "."
		case wildcards && len(piece) > 1:
			piece = strings.TrimPrefix(piece, `\`)
		}
		return regexp.QuoteMeta(piece)
	}) + "$")
}

// allow reports whether the account has a privilege on a table, on a whole database (table "") or on the whole server
// (both "").
func (gs grants) allow(privilege, database, table string) bool {
	allowed := false
	for _, g := range gs {
		if (g.database == nil || database != "" && g.database.MatchString(database)) && (g.table == "" || g.table == table) &&
			(slices.Contains(g.privileges, privilege) || slices.Contains(g.privileges, "ALL PRIVILEGES")) {
			if g.revoked {
				return false
			}
			allowed = true
		}
	}
	return allowed
}
