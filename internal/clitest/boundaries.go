package clitest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"strings"
	"testing"
)

// Boundaries lists the failpoints at durability boundaries. It reads them from their declaration, so that no test can
// overlook a new one. The calling package must lie directly in internal.
func Boundaries(t *testing.T) (names []string) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "../failpoint/names.go", nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range file.Decls {
		if group, ok := d.(*ast.GenDecl); ok && strings.HasPrefix(group.Doc.Text(), "The durability boundaries") {
			for _, spec := range group.Specs {
				names = append(names, strings.Trim(spec.(*ast.ValueSpec).Values[0].(*ast.BasicLit).Value, `"`))
			}
		}
	}
	if names == nil {
		t.Fatal("the failpoint package declares no durability boundaries")
	}
	return names
}
