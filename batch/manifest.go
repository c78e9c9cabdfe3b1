package batch

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"etlctl/internal/fault"
)

// ErrDamaged is wrapped by the error for a batch whose files are missing, or are not the bytes that were written.
var ErrDamaged = errors.New("damaged")

func damaged(id, format string, args ...any) error {
	return fmt.Errorf("batch %s is %w: %s", id, ErrDamaged, fmt.Sprintf(format, args...))
}

const (
	dataSuffix     = ".parquet"
	manifestSuffix = ".json"
	// sealField starts the last member of a manifest, which is the checksum of all bytes before it. Every format
	// version ends so, which is how a newer manifest is told from a damaged one.
	sealField = ",\n  \"manifestChecksum\": "
)

func checksumText(sum []byte) string { return fmt.Sprintf("sha256:%x", sum) }

// seal completes a JSON object that lacks its closing brace.
func seal(body []byte) []byte {
	sum := sha256.Sum256(body)
	return fmt.Appendf(bytes.Clone(body), "%s%q\n}\n", sealField, checksumText(sum[:]))
}

func (m *Manifest) encode() ([]byte, error) {
	text, err := json.MarshalIndent(m, "", "  ")
	return seal(bytes.TrimSuffix(text, []byte("\n}"))), err
}

func readFile(dir, id, suffix string) ([]byte, error) {
	content, err := os.ReadFile(filepath.Join(dir, id+suffix))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged(id, "its %s file is missing", suffix)
	}
	return content, err
}

// ReadManifest returns a batch's manifest, without looking at its data. The error wraps ErrDamaged if the manifest is
// missing or altered, and not if it has a newer format.
func ReadManifest(dir, id string) (Manifest, error) {
	text, err := readFile(dir, id, manifestSuffix)
	if err != nil {
		return Manifest{}, err
	}
	if end := bytes.LastIndex(text, []byte(sealField)); end < 0 || !bytes.Equal(text, seal(text[:end])) {
		return Manifest{}, damaged(id, "its manifest fails its checksum")
	}
	var m Manifest
	err = json.Unmarshal(text, &m)
	switch {
	case m.FormatVersion > FormatVersion:
		return Manifest{}, fault.Fail("upgrade etlctl", "batch %s has format %d, and this etlctl knows %d", id, m.FormatVersion, FormatVersion)
	case err != nil:
		return Manifest{}, damaged(id, "its manifest: %v", err)
	case m.BatchID != id:
		return Manifest{}, damaged(id, "its manifest is that of another batch")
	}
	return m, nil
}

// Remove deletes a batch's files, and what a crash in Write left of them. Files that are already gone are no error.
func Remove(dir, id string) error {
	names := []string{id + dataSuffix}
	if err := os.Remove(filepath.Join(dir, id+manifestSuffix)); errors.Is(err, fs.ErrNotExist) {
		unfinished, _ := fs.Glob(os.DirFS(dir), id+manifestSuffix+".*.tmp")
		names = append(unfinished, names...)
	} else if err != nil {
		return err
	}
	for _, name := range names {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
