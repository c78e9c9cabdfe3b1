package batch

import (
	"os"

	"golang.org/x/sys/unix"
)

// uncache frees the memory that holds a synced file. Batches are seldom read again, and would otherwise
// push a database's pages out of the cache.
func uncache(f *os.File) { _ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) } // only advice
