// Package state keeps what etlctl knows between runs: a folder for each table, with a bbolt file and its batches.
package state

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"etlctl/internal/durable"
	"etlctl/internal/fault"
	"etlctl/internal/source"
)

// FormatVersion is the version of the state that this program writes.
const FormatVersion = 1

// Dir is a state directory. Nothing is created in it until a lease is taken.
type Dir struct {
	Path string
	// Patience is the longest wait for another process's step.
	Patience time.Duration
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_.-]+|^[.-]`)

// Store returns the state of one table, which need not exist.
func (d Dir) Store(name source.Name) *Store {
	label := unsafeInName.ReplaceAllString(name.String(), "_")
	sum := sha256.Sum256([]byte(name.Schema + "\x00" + name.Table))
	folder := fmt.Sprintf("%s-%x", label[:min(len(label), 80)], sum[:5])
	return &Store{Name: name, leases: leases{d, filepath.Join(d.Path, "tables", folder)}}
}

// label says whose a table's folder is, even when its bbolt file cannot be read.
type label struct {
	FormatVersion int         `json:"formatVersion"`
	Table         source.Name `json:"table"`
}

const labelFile = "table.json"

// Names lists the tables that have state, in order.
func (d Dir) Names() ([]source.Name, error) {
	root := filepath.Join(d.Path, "tables")
	folders, err := os.ReadDir(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Fail("check --state", "read state: %w", err)
	}
	var names []source.Name
	for _, folder := range folders {
		path := filepath.Join(root, folder.Name())
		if _, err := os.Stat(filepath.Join(path, dbFile)); !folder.IsDir() || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var l label
		if err := readJSON(filepath.Join(path, labelFile), &l); err != nil || d.Store(l.Table).path != path {
			return nil, damaged(path, errors.Join(errors.New(labelFile+" is unreadable"), err))
		}
		names = append(names, l.Table)
	}
	slices.SortFunc(names, func(a, b source.Name) int { return strings.Compare(a.String(), b.String()) })
	return names, nil
}

// LogLease waits for the right to read the source's log and to move its checkpoints.
func (d Dir) LogLease(ctx context.Context) (Lease, error) { return leases{d, d.Path}.Wait(ctx, "log") }

func damaged(path string, cause error) error {
	return fault.Fail("restore it from a backup, or move that folder away and run etlctl sync --adopt",
		"the state in %s is damaged: %s", path, strings.ReplaceAll(cause.Error(), "\n", ": "))
}

func checkFormat(path string, version int) error {
	if version == FormatVersion {
		return nil
	}
	return fault.Fail("upgrade etlctl", "the state in %s has format %d, and this etlctl knows %d", path, version, FormatVersion)
}

func readJSON[T any](path string, into *T) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func writeJSON[T any](path string, value T) error {
	return durable.WriteFile(path, func(w io.Writer) error { return json.NewEncoder(w).Encode(value) })
}
