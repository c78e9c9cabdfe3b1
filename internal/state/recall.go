package state

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// A commit ends by writing one of bbolt's two meta pages, whose first bytes hold its number and a checksum.
const metaBytes = 80

// version tells one commit of a file from every other.
type version struct {
	file  os.FileInfo
	metas [2][metaBytes]byte
}

func versionOf(file *os.File, pageSize int) (v version, err error) {
	v.file, err = file.Stat()
	for i := 0; i < len(v.metas) && err == nil; i++ {
		_, err = file.ReadAt(v.metas[i][:], int64(i*pageSize))
	}
	return v, err
}

// memory is the table's record as of the last step of this process. A run loads it many times, and seeing that nothing
// has been committed since takes no lease and maps no file.
type memory struct {
	version
	pageSize int
	record   []byte
}

// remember is called while the step still holds its lease.
func (s *Store) remember(file *os.File, pageSize int, record []byte) {
	if v, err := versionOf(file, pageSize); err == nil {
		s.memory.Store(&memory{v, pageSize, record})
	}
}

// recall reports false unless the record is known to be the current one.
func (s *Store) recall() (t Table, ok bool) {
	m := s.memory.Load()
	if m == nil {
		return t, false
	}
	file, err := os.Open(filepath.Join(s.path, dbFile))
	if err != nil {
		return t, false
	}
	defer file.Close()
	now, err := versionOf(file, m.pageSize)
	if err != nil || now.metas != m.metas || !os.SameFile(now.file, m.file) {
		return t, false
	}
	return t, json.Unmarshal(m.record, &t) == nil
}
