package durable

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestWriteFileReplacesWholeOrNotAtAll(t *testing.T) {
	dir := t.TempDir()
	path, full := filepath.Join(dir, "f"), errors.New("disk full")
	for _, step := range []struct {
		text, want string
		err        error
	}{{"one", "one", nil}, {"half", "one", full}, {"two", "two", nil}} {
		err := WriteFile(path, func(w io.Writer) error {
			_, err := io.WriteString(w, step.text)
			return errors.Join(err, step.err)
		})
		got, _ := os.ReadFile(path)
		files, _ := os.ReadDir(dir)
		if !errors.Is(err, step.err) || string(got) != step.want || len(files) != 1 {
			t.Fatalf("%s: got %q among %v, %v", step.text, got, files, err)
		}
		if info, _ := files[0].Info(); info.Mode() != 0o600 {
			t.Errorf("mode %v", info.Mode())
		}
	}
}
