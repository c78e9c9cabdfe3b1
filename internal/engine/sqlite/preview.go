package sqlite

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
	lib "modernc.org/sqlite/lib"

	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/target"
)

var (
	_ target.Previewer  = (*Engine)(nil)
	_ target.Gatekeeper = (*Engine)(nil)
)

// previewFile opens a target to look at it. A read-only connection would make the two files that WAL mode needs and
// could not remove them, so where they are absent it is one that may write, and is told not to.
func previewFile(path string) (*conn, error) {
	if _, err := os.Stat(path + "-wal"); err == nil {
		return connect(path, lib.SQLITE_OPEN_READONLY)
	}
	c, err := connect(path, lib.SQLITE_OPEN_READWRITE)
	if err != nil {
		return nil, err
	}
	if err := c.execAll(context.Background(), "PRAGMA query_only = ON"); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// RowOverhead implements target.Previewer.
func (e *Engine) RowOverhead() int { return 10 }

// Foresee implements target.Previewer, by describing such a table in a database that lives only in memory.
func (e *Engine) Foresee(ctx context.Context, l target.Layout) (row.Columns, error) {
	c, err := connect(":memory:", lib.SQLITE_OPEN_READWRITE)
	if err != nil {
		return nil, err
	}
	defer c.close()
	if err := c.execAll(ctx, e.Statements(l)...); err != nil {
		return nil, err
	}
	en, err := c.entry(ctx, l.Name)
	if err != nil {
		return nil, err
	}
	t := &source.Table{Name: l.Name}
	err = c.describe(ctx, t, en, false)
	return t.Columns, err
}

// Access implements target.Gatekeeper. The folder must be writable too, for the journal.
func (e *Engine) Access(_ context.Context, names []source.Name) ([]target.Access, error) {
	var lacks []target.Lack
	for _, path := range []string{filepath.Dir(e.place()), e.place()} {
		if err := unix.Access(path, unix.W_OK); err != nil && !errors.Is(err, unix.ENOENT) {
			lacks = append(lacks, target.Lack{Reason: "cannot write " + path + ": " + err.Error(),
				Remedy: "as its owner, chmod u+w '" + strings.ReplaceAll(path, "'", `'\''`) + "'"})
		}
	}
	all := make([]target.Access, len(names))
	for i := range all {
		all[i].Lacks = lacks
	}
	return all, nil
}
