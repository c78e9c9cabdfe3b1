package flat

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"io"
	"os"

	"etlctl/internal/fault"
)

// Spool keeps input that must be read more than once. It may hold values that are to be masked, so its file has no name,
// and is encrypted under a key that only this process has.
type Spool struct {
	file  *os.File
	block cipher.Block
	size  int64
}

// NewSpool returns an empty spool in the system's temporary folder.
func NewSpool() (*Spool, error) {
	var key [16]byte
	_, _ = rand.Read(key[:]) // it never fails
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "etlctl-spool-")
	if err != nil {
		return nil, spoolFault(err)
	}
	return &Spool{file: file, block: block}, os.Remove(file.Name())
}

func spoolFault(err error) error {
	return fault.Fail("free space in the temporary folder, or set TMPDIR", "spool the input: %w", err)
}

func (s *Spool) crypt(dst, src []byte, offset int64) {
	var counter, skipped [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(s.block, counter[:])
	stream.XORKeyStream(skipped[:], skipped[:offset%aes.BlockSize])
	stream.XORKeyStream(dst, src)
}

// Write appends.
func (s *Spool) Write(p []byte) (int, error) {
	sealed := make([]byte, len(p))
	s.crypt(sealed, p, s.size)
	n, err := s.file.Write(sealed)
	if s.size += int64(n); err != nil {
		return n, spoolFault(err)
	}
	return n, nil
}

// ReadAt implements io.ReaderAt.
func (s *Spool) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.file.ReadAt(p, offset)
	s.crypt(p[:n], p[:n], offset)
	return n, err
}

// Reader reads what has been written so far.
func (s *Spool) Reader() *io.SectionReader { return io.NewSectionReader(s, 0, s.size) }

// Close frees the space.
func (s *Spool) Close() error { return s.file.Close() }
