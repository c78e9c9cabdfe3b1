package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"etlctl/internal/fault"
)

// Begun is init's result for a table.
type Begun struct {
	Outcome
	File string `json:"file"`
	// Ready is false where the file's comments tell of something to settle first.
	Ready bool `json:"ready"`
	// Export are the variables that the file names.
	Export []Export `json:"export"`
}

// Export is a variable that stands for a secret.
type Export struct {
	Name    string `json:"name"`
	Meaning string `json:"meaning"`
}

func exists(path string) error {
	return fault.Fail("move it away, or name another file with --config", "%s exists, and init never overwrites", path)
}

// Init probes, and writes a new settings file from which sync runs. A table that cannot be synced is left out of it,
// and its result says so.
func (r *Run) Init(ctx context.Context, path string) ([]Begun, error) {
	if _, err := os.Lstat(path); err == nil {
		return nil, exists(path)
	}
	tables, err := r.Probe(ctx)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	hopeless := slices.IndexFunc(tables, func(p Probed) bool { return p.Unknown })
	if hopeless < 0 && !slices.ContainsFunc(tables, func(p Probed) bool { return p.Error == "" }) {
		if hopeless = 0; len(tables) == 0 {
			return nil, fault.Fail("leave out --shard", "no table is chosen")
		}
	}
	if hopeless >= 0 {
		t := tables[hopeless]
		return nil, fault.Fail(t.Remedy, "%s: %s", t.Table, t.Error)
	}
	file := &settingsFile{elsewhere: filepath.Dir(path) != "."}
	if err := file.compose(r.Config.Outer(), tables); err != nil {
		return nil, err
	}
	if err := createFile(path, file.text.String()); err != nil {
		return nil, err
	}
	results := make([]Begun, len(tables))
	for i, t := range tables {
		results[i] = Begun{t.Outcome, path, t.Error == "" && len(toSettle(t)) == 0, append([]Export{}, file.exports...)}
		if t.Error != "" {
			results[i].Status, results[i].Error = StatusAttention, "left out of the file: "+t.Error
		}
	}
	return results, nil
}

// createFile leaves no half of a file behind, which a sync would take for the whole.
func createFile(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return exists(path)
	} else if err != nil {
		return fault.Fail("check --config", "write settings: %w", err)
	}
	_, err = f.WriteString(text)
	if err = cmp.Or(err, f.Close()); err != nil {
		return errors.Join(fmt.Errorf("write settings: %w", err), os.Remove(path))
	}
	return nil
}
