package probe

import "etlctl/internal/target"

// Action is what a sync would do about a table of the target.
type Action string

// Actions.
const (
	// Create makes the table, and Fill loads an empty one that is there.
	Create Action = "create"
	Fill   Action = "fill"
	// Adopt waits for --adopt, since the table has rows or another owner.
	Adopt Action = "adopt"
	// Continue goes on with a table that this state syncs already.
	Continue Action = "continue"
	// Unseen is for a table that the account lacks the privileges to look at.
	Unseen Action = "unknown"
)

// Plan is what a sync would do in the target for one table.
type Plan struct {
	Table  string `json:"table"`
	Action Action `json:"action"`
	// Ready says that no privilege, obstacle or misfit was found.
	Ready bool     `json:"ready"`
	DDL   []string `json:"ddl"`
	// Privileges are those that the account lacks, and Obstacles whatever else would stop the sync.
	Privileges []target.Lack `json:"missingPrivileges"`
	Obstacles  []target.Lack `json:"obstacles"`
	Narrowings []Narrowing   `json:"narrowed"`
	// SampledRows were judged for Misfits, and SampledAll says that the table has no others.
	SampledRows int      `json:"sampledRows"`
	SampledAll  bool     `json:"sampledAll"`
	Misfits     []Misfit `json:"misfits"`
	Estimate    Estimate `json:"estimate"`
	// Total is the same in each plan of a run: the estimate for all its tables together.
	Total Estimate `json:"allTables"`
}
