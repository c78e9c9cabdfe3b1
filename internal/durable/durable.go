// Package durable writes files that survive a crash whole or not at all.
package durable

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// WriteFile replaces the file at path with what write produces, with mode 0600. It also makes durable the names of
// other files in the folder. If write fails, the old file stays. Only a crash leaves a file behind, whose name is the
// path followed by .*.tmp.
func WriteFile(path string, write func(io.Writer) error) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	aside, err := os.CreateTemp(dir.Name(), filepath.Base(path)+".*.tmp")
	if err != nil {
		return err
	}
	if err = write(aside); err == nil {
		err = aside.Sync()
	}
	if closeErr := aside.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = os.Rename(aside.Name(), path)
	}
	if err != nil {
		if removeErr := os.Remove(aside.Name()); removeErr != nil {
			return errors.Join(err, removeErr)
		}
		return err
	}
	return dir.Sync()
}
