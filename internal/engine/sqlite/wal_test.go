package sqlite

import (
	"os"
	"path/filepath"
	"testing"

	lib "modernc.org/sqlite/lib"

	"etlctl/internal/source"
)

func TestReadingLeavesNoFilesAndDisturbsNoWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "wal.db")
	writer := func(statements ...string) *conn {
		c, err := connect(path, lib.SQLITE_OPEN_READWRITE|lib.SQLITE_OPEN_CREATE)
		must(t, err)
		must(t, c.execAll(t.Context(), statements...))
		return c
	}
	reader := func(rows int) *Engine {
		t.Helper()
		e := open(t, "sqlite:"+path, false)
		table := describe(t, e, "t")
		if got := read(t, e, source.Query{Table: table, Columns: table.Columns}).Len(); got != rows {
			t.Errorf("read %d rows, want %d", got, rows)
		}
		return e
	}
	files := func(want int) string {
		t.Helper()
		if names, _ := filepath.Glob(path + "*"); len(names) != want {
			t.Errorf("found %q, want %d files", names, want)
		}
		content, err := os.ReadFile(path)
		must(t, err)
		return string(content)
	}
	writer("PRAGMA journal_mode = WAL", "CREATE TABLE t (id INTEGER PRIMARY KEY)").close()
	before := files(1)
	must(t, reader(0).Close())
	if files(1) != before {
		t.Error("reading changed the file")
	}

	e := reader(0)
	busy := writer("BEGIN IMMEDIATE", "INSERT INTO t VALUES (1)")
	must(t, e.Close())
	must(t, busy.execAll(t.Context(), "COMMIT"))
	must(t, reader(1).Close())
	busy.close()
	before = files(1)

	e = reader(1)
	writer("INSERT INTO t VALUES (2)").close()
	must(t, e.Close())
	if files(3) != before {
		t.Error("a reader copied another's commit into the file")
	}
	reader(2)
}
