// Package crashtest kills the real binary at every durability boundary, damages its files, and opens old ones.
package crashtest

import (
	"cmp"
	"fmt"
	"os"
	"testing"

	"etlctl/internal/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// unaided turns off the scheduled wheel, the overlap and the check of the target, which would repair what a crash lost.
var unaided = []string{"ETLCTL_CYCLE=1000h", "ETLCTL_MIN_CHECK_ROWS=0", "ETLCTL_VERIFY_EVERY=1000h", "ETLCTL_OVERLAP=0s"}

// table is a source table that changes on demand, and the CLI that syncs it alone. Its column n counts the changes.
type table struct {
	*clitest.Pair
	prefix, name string
	changes, top int
}

const firstRows = 24

// create starts over with a new table, whose column id is declared so.
func (x *table) create(id string) {
	x.changes, x.top = x.changes+1, firstRows
	x.name = fmt.Sprint(cmp.Or(x.prefix, "t"), x.changes)
	x.CLI = x.With("ETLCTL_TABLE=" + x.name)
	x.Source.Exec(x.T, fmt.Sprintf("CREATE TABLE %s (id %s, v varchar(40), n integer NOT NULL)", x.name, id))
	clitest.Fill(x.T, x.Source, x.name, "#, 'v#', 0 - #", 1, x.top)
}

// write updates a third of the rows, all over the table, and inserts one at each end. The next two writes update
// other rows, so they do not hide its loss.
func (x *table) write() {
	x.changes, x.top = x.changes+1, x.top+1
	x.Source.Exec(x.T, fmt.Sprintf("UPDATE %s SET v = 'w%d', n = %[2]d WHERE abs(id) %% 3 = %d", x.name, x.changes, x.changes%3),
		fmt.Sprintf("INSERT INTO %s (id, v, n) VALUES (%d, 'high', %d), (-%[2]d, NULL, %[3]d)", x.name, x.top, x.changes))
}

// churn is write with what no cursor sees: deletes, and a changed key.
func (x *table) churn() {
	ids := x.Source.Rows(x.T, "SELECT id FROM "+x.name+" ORDER BY id")
	x.top++
	x.Source.Exec(x.T, fmt.Sprintf("DELETE FROM %s WHERE id IN (%s, %s)", x.name, ids[2][0], ids[len(ids)-3][0]),
		fmt.Sprintf("UPDATE %s SET id = %d, v = 'w%d', n = %[3]d WHERE id = %s", x.name, x.top, x.changes+1, ids[len(ids)/2][0]))
	x.write()
}

func (x *table) query() string { return "SELECT id, v, n FROM " + x.name }

func (x *table) sourceRows() []string { return clitest.Lines(x.Source.Rows(x.T, x.query())) }

// visible is what a reader of the target gets: nil where there is no table.
func (x *table) visible() []string {
	if _, err := x.Target.SQL.Exec("SELECT 1 FROM " + x.name + " WHERE 1 = 0"); err != nil {
		return nil
	}
	return clitest.Lines(x.Target.Rows(x.T, x.query()))
}

func (x *table) same() { x.T.Helper(); x.Same("SELECT * FROM " + x.name) }

// replace makes the folder to a copy of from.
func replace(t *testing.T, to, from string) {
	t.Helper()
	must(t, os.RemoveAll(to))
	must(t, os.CopyFS(to, os.DirFS(from)))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
