package mysql

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"etlctl/internal/fault"
	"etlctl/internal/source"
)

const quotedText = `'(?:[^'\\]|''|\\.)*'`

var (
	// sqlToken steps over quoted names and text, so that nothing within them is taken for a keyword.
	sqlToken = regexp.MustCompile(`(?s)` + quotedName + `|` + quotedText + `| NOT NULL`)
	// definitionLine is one column, index or constraint of SHOW CREATE TABLE.
	definitionLine = regexp.MustCompile(`(?s)\n  ((?:` + quotedName + `|` + quotedText + `|[^\n])*)`)
	leadingType    = regexp.MustCompile(`(?s)^\w+(?:\((?:` + quotedText + `|[^)])*\))?(?: unsigned| zerofill| CHARACTER SET \w+| COLLATE \w+)*`)
)

// definitions returns the columns, indexes and constraints of a table, as the server would write them.
func (e *Engine) definitions(ctx context.Context, name source.Name) ([]string, error) {
	shown, err := e.records(ctx, "SHOW CREATE TABLE "+build.Table(name))
	lines, _ := splitCreate(shown)
	return lines, err
}

// splitCreate returns the lines of the list in an answer to SHOW CREATE TABLE, and all that follows them. Both are empty
// for a view, and for no answer.
func splitCreate(shown []record) (lines []string, options string) {
	if len(shown) == 0 {
		return nil, ""
	}
	body := strings.TrimPrefix(shown[0]["create table"], "CREATE TABLE "+quote(shown[0]["table"]))
	for _, at := range definitionLine.FindAllStringSubmatchIndex(body, -1) {
		if lines, options = append(lines, strings.TrimSuffix(body[at[2]:at[3]], ",")), body[at[1]:]; strings.HasPrefix(options, "\n)") {
			break
		}
	}
	return lines, options
}

// columnSQL returns a column's type, with its collation, and the rest of its definition.
func (e *Engine) columnSQL(ctx context.Context, t *source.Table, column string) (declared, attributes string, err error) {
	lines, err := e.definitions(ctx, t.Name)
	if err != nil {
		return "", "", err
	}
	for _, line := range lines {
		rest, ok := strings.CutPrefix(line, quote(column)+" ")
		if !ok {
			continue
		}
		declared = leadingType.FindString(rest)
		attributes = rest[len(declared):]
		if at := t.Columns.Index(column); at >= 0 && labelsUnknown(&t.Columns[at].Type) {
			return "", "", fault.Ask("alter the column yourself", "the server does not show all labels of column %q exactly", column)
		} else if at >= 0 && !strings.Contains(declared, " CHARACTER SET ") {
			if _, charset, collation := splitNative(t.Columns[at].Type.Native); collation != "" {
				declared = strings.TrimSuffix(declared, " COLLATE "+collation) + " CHARACTER SET " + charset + " COLLATE " + collation
			}
		}
		return declared, attributes, nil
	}
	return "", "", fmt.Errorf("%s has no column %q", t.Name, column)
}
