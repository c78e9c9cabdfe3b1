package httpapi

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"etlctl/internal/engine/flat"
	"etlctl/internal/fault"
)

// journal holds the pages of a pass, each as its lengths, a checksum, its entry and its records. They are in a spool,
// or in a file of the state, from which a later run can go on.
type journal struct {
	spool *flat.Spool
	file  *os.File
	// seed is that of the checksums, so that pages which were asked for differently are not taken up.
	seed uint64
	size int64
	// named says that the file is still in the state.
	named bool
}

const (
	journalName = "pages"
	frameHead   = 4 + 4 + 8
	// resumeWithin is how long an unfinished pass is worth going on with.
	resumeWithin = 2 * time.Hour
)

func journalFault(err error) error {
	return fault.Fail("check the space and the permissions of --state", "keep the pages: %w", err)
}

// openJournal gives resume each page that an earlier run left in dir. For "", or while another run is using them, it
// starts a spool.
func openJournal(dir string, seed uint64, resume func(entry)) (j *journal, err error) {
	j = &journal{seed: seed}
	if dir != "" {
		if err = os.MkdirAll(dir, 0o700); err == nil {
			j.file, err = os.OpenFile(filepath.Join(dir, journalName), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
		}
		if err != nil {
			return nil, journalFault(err)
		}
		if j.named = unix.Flock(int(j.file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil; j.named {
			return j, j.recover(resume)
		}
		_ = j.file.Close() // nothing was written
		j.file = nil
	}
	j.spool, err = flat.NewSpool()
	return j, err
}

// recover cuts the file after its last sound page.
func (j *journal) recover(resume func(entry)) error {
	info, err := j.file.Stat()
	if err != nil {
		return journalFault(err)
	}
	sound := int64(0)
	if j.size = info.Size(); time.Since(info.ModTime()).Abs() < resumeWithin {
		_ = j.each(func(meta, records []byte) error { // what follows an error is read again
			var e entry
			err := json.Unmarshal(meta, &e)
			if err == nil {
				sound += int64(frameHead + len(meta) + len(records))
				resume(e)
			}
			return err
		})
	}
	j.size = sound
	return j.file.Truncate(sound)
}

func (j *journal) add(e entry, records []byte) error {
	meta, err := json.Marshal(e)
	if err != nil {
		return err
	}
	le, body := binary.LittleEndian, slices.Concat(meta, records)
	frame := append(le.AppendUint64(le.AppendUint32(le.AppendUint32(nil, uint32(len(meta))), uint32(len(records))), xxh3.HashSeed(body, j.seed)), body...)
	if j.size += int64(len(frame)); j.file == nil {
		_, err = j.spool.Write(frame)
	} else if _, err = j.file.Write(frame); err != nil {
		err = journalFault(err)
	}
	return err
}

var errDamaged = errors.New("the pages that were kept are damaged")

func (j *journal) each(use func(meta, records []byte) error) error {
	var from io.ReaderAt = j.spool
	if j.file != nil {
		from = j.file
	}
	r, le := bufio.NewReader(io.NewSectionReader(from, 0, j.size)), binary.LittleEndian
	var head [frameHead]byte
	var body []byte
	for left := j.size; left > 0; left -= int64(frameHead + len(body)) {
		_, err := io.ReadFull(r, head[:])
		meta, size := int64(le.Uint32(head[:])), int64(le.Uint32(head[:]))+int64(le.Uint32(head[4:]))
		if err != nil || size > left {
			return errors.Join(errDamaged, err)
		}
		body = slices.Grow(body[:0], int(size))[:size]
		if _, err := io.ReadFull(r, body); err != nil || xxh3.HashSeed(body, j.seed) != le.Uint64(head[8:]) {
			return errors.Join(errDamaged, err)
		}
		if err := use(body[:meta], body[meta:]); err != nil {
			return err
		}
	}
	return nil
}

// eachRecord counts pages and their records from 1.
func (j *journal) eachRecord(ctx context.Context, use func(page, number int, record []byte) error) error {
	page := 0
	return j.each(func(_, records []byte) error {
		page++
		number := 0
		for _, record := range flat.Members(records) {
			number++
			if err := use(page, number, record); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}

// clear drops the pages.
func (j *journal) clear() (err error) {
	if j.size = 0; j.file != nil {
		return j.file.Truncate(0)
	}
	j.close()
	j.spool, err = flat.NewSpool()
	return err
}

// forget leaves nothing for a later run. This one can still read the pages.
func (j *journal) forget() {
	if j.named {
		_ = os.Remove(j.file.Name()) // left there, it would expire
		j.named = false
	}
}

func (j *journal) close() {
	if j.size == 0 {
		j.forget()
	}
	if j.file != nil {
		_ = j.file.Close() // a page that is lost is asked for again
	} else {
		_ = j.spool.Close()
	}
}
