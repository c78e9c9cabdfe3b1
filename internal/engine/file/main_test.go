package file_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"etlctl/internal/clitest"
	"etlctl/internal/testdb"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// newPair syncs a source, by its column id, into the table t of a fresh database.
func newPair(t *testing.T, target, source string) *clitest.Pair {
	t.Parallel()
	db := testdb.Get(t, target).NewDB(t)
	return &clitest.Pair{Target: db, CLI: clitest.New(t).With("ETLCTL_SOURCE=file:"+source, "ETLCTL_TARGET="+db.URL,
		"ETLCTL_TARGET_TABLE=t", "ETLCTL_KEY=id", "ETLCTL_MIN_AGE=0s")}
}

// lines returns a line for each number from through, with the number for each #.
func lines(pattern string, from, through int) string {
	var text strings.Builder
	for i := from; i <= through; i++ {
		text.WriteString(strings.ReplaceAll(pattern, "#", fmt.Sprint(i)) + "\n")
	}
	return text.String()
}

func remove(p *clitest.Pair, name string) {
	if err := os.Remove(p.Path(name)); err != nil {
		p.T.Fatal(err)
	}
}
