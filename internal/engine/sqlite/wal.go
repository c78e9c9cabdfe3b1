package sqlite

import (
	"context"
	"os"

	lib "modernc.org/sqlite/lib"
)

// enterWAL creates the file if need be, and puts it in WAL mode, in which readers and the writer never wait for each
// other. The change needs the file to itself, so it first lets this engine's reads end.
func (e *Engine) enterWAL(ctx context.Context) error {
	done := func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		return e.inWAL
	}
	if done() {
		return nil
	}
	if err := e.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer e.turn.Release(1)
	if done() {
		return nil
	}
	if err := e.slots.Acquire(ctx, int64(e.options.Connections)); err != nil {
		return err
	}
	defer e.slots.Release(int64(e.options.Connections))
	c, err := e.take(true)
	if err != nil {
		return err
	}
	defer e.give(c)
	if _, err := c.Exec(ctx, "PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.inWAL = true
	return nil
}

// removeEmptyLog has SQLite remove the -wal and -shm files that a read-only connection makes and cannot remove. It does
// that as a connection that may write is closed, under its own locks and only if no other is open. A log with commits in
// it stays, since they would be copied into the file. Files that stay lose nothing, so a failure is not reported.
func (e *Engine) removeEmptyLog() {
	if info, err := os.Stat(e.place() + "-wal"); err != nil || info.Size() > 0 {
		return
	}
	if c, err := connect(e.path, lib.SQLITE_OPEN_READWRITE); err == nil {
		_ = c.execAll(context.Background(), "PRAGMA query_only = ON", "PRAGMA schema_version")
		c.close()
	}
}
