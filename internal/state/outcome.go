package state

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"
)

// Outcome is how the last runs of one command ended for a table. It is there for status alone, so it is not synced to
// disk, and one that cannot be read counts as none.
type Outcome struct {
	FormatVersion int       `json:"formatVersion"`
	Success       time.Time `json:"success,omitzero"`
	// Cycle is the one that the last success kept.
	Cycle time.Duration `json:"cycle,omitempty"`
	// Failure is the time of the last error, which is over if Success is later.
	Failure time.Time `json:"failure,omitzero"`
	Error   string    `json:"error,omitempty"`
	Remedy  string    `json:"remedy,omitempty"`
	// Decision says that the error needs a person.
	Decision bool `json:"decision,omitempty"`
}

func (s *Store) outcomePath(command string) string {
	return filepath.Join(s.path, "last-"+command+".json")
}

// Outcome returns what was last recorded for a command.
func (s *Store) Outcome(command string) Outcome {
	var o Outcome
	if readJSON(s.outcomePath(command), &o) != nil {
		return Outcome{}
	}
	return o
}

// Record changes a command's outcome. The caller holds the command's lease.
func (s *Store) Record(command string, change func(*Outcome)) error {
	o := s.Outcome(command)
	change(&o)
	o.FormatVersion = FormatVersion
	text, err := json.Marshal(o)
	if err != nil {
		return err
	}
	path := s.outcomePath(command)
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
