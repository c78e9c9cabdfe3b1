package batch

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Uncache frees the memory that holds the file of a batch which is unlikely to be read, and would otherwise push a
// database's pages out of the cache. It is only advice, and so cannot fail.
func Uncache(dir string, m *Manifest) {
	if f, err := os.Open(filepath.Join(dir, m.DataURI)); err == nil {
		_, _ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED), f.Close()
	}
}
