package file

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"etlctl/internal/engine/flat"
	"etlctl/internal/fault"
	"etlctl/internal/source"
)

// input is one version of one file.
type input struct {
	name, path string
	// stat changes with any write to the file. It is "" for a stream, which is spooled instead.
	stat     string
	size     int64
	modified time.Time
	spooled  *flat.Spool
}

func unreadable(err error) error { return fault.Fail("check the path and its permissions", "%w", err) }

// look returns what tells one version of an open file from another. The inode and its change time tell of a copy that
// kept the size and the time of modification.
func look(f *os.File) (stat string, size int64, modified time.Time, err error) {
	var s unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &s); err != nil {
		return "", 0, modified, unreadable(err)
	}
	return fmt.Sprintf("%d %d %d %d", s.Size, s.Ino, s.Mtim.Nano(), s.Ctim.Nano()), s.Size, time.Unix(s.Mtim.Unix()), nil
}

func newInput(name, path string) (*input, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer f.Close()
	in := &input{name: name, path: path}
	in.stat, in.size, in.modified, err = look(f)
	return in, err
}

func (in *input) changed() error {
	return fault.New(fault.Transient, source.Rebind("%s is still being written", in.name), "run again when it is complete; --done-marker makes etlctl wait for a sign of that")
}

// steadyFile returns no byte of a file that has changed since it was first seen.
type steadyFile struct {
	ctx context.Context
	in  *input
	f   *os.File
}

func (s steadyFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.f.ReadAt(p, offset)
	if stat, _, _, lookErr := look(s.f); lookErr != nil || s.ctx.Err() != nil {
		return 0, cmp.Or(lookErr, s.ctx.Err())
	} else if stat != s.in.stat {
		return 0, s.in.changed()
	}
	return n, err
}

// raw gives use the file's own bytes.
func (in *input) raw(ctx context.Context, use func(*io.SectionReader) error) error {
	if in.spooled != nil {
		return use(in.spooled.Reader())
	}
	f, err := os.Open(in.path)
	if errors.Is(err, os.ErrNotExist) {
		return in.changed()
	} else if err != nil {
		return unreadable(err)
	}
	defer f.Close()
	return use(io.NewSectionReader(steadyFile{ctx, in, f}, 0, in.size))
}

// content returns the hash of the file's bytes.
func (in *input) content(ctx context.Context) (string, error) {
	hash := xxh3.New()
	err := in.raw(ctx, func(r *io.SectionReader) error {
		_, err := io.CopyBuffer(hash, r, make([]byte, 256<<10))
		return err
	})
	return fmt.Sprintf("%x", hash.Sum128().Bytes()), err
}

// mostWindow is the most memory that a zstd file may ask for.
const mostWindow = 128 << 20

// unpacked gives use the file's bytes after any gzip or zstd, which mark their own end.
func (in *input) unpacked(ctx context.Context, use func(r io.Reader, packed bool) error) error {
	return in.raw(ctx, func(raw *io.SectionReader) error {
		buffered := bufio.NewReaderSize(raw, 64<<10)
		magic, err := buffered.Peek(4)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
			r, err := gzip.NewReader(buffered)
			if err != nil {
				return in.damaged(err)
			}
			return use(unpacker{in, r}, true)
		case string(magic) == "\x28\xb5\x2f\xfd":
			r, err := zstd.NewReader(buffered, zstd.WithDecoderMaxWindow(mostWindow))
			if err != nil {
				return in.damaged(err)
			}
			defer r.Close()
			return use(unpacker{in, r}, true)
		case string(magic) == "PK\x03\x04" || string(magic) == "\xd0\xcf\x11\xe0":
			return fault.Fail("unpack it, or save the sheet as CSV", "%s is a ZIP archive or a spreadsheet", in.name)
		}
		return use(buffered, false)
	})
}

// damaged explains a decoder's error, and leaves those of the file itself as they are.
func (in *input) damaged(err error) error {
	if err == nil || errors.Is(err, source.ErrRebind) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return fault.Fail("fetch it again, or run again once it is complete", "%s is cut short or damaged: %w", in.name, err)
}

type unpacker struct {
	in *input
	r  io.Reader
}

func (u unpacker) Read(p []byte) (int, error) {
	n, err := u.r.Read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, u.in.damaged(err)
}
