package source

import "context"

// Inspector is a source that can check what it offers beyond its catalog. It creates nothing, and needs only SELECT.
type Inspector interface {
	// Inspect returns the facts of each subject, in order. A check that cannot be made is an Unknown finding, not an
	// error. What holds for the whole server is checked once.
	Inspect(ctx context.Context, subjects []Subject) ([]Facts, error)
}

// Subject is a table, with the choices that were made for it.
type Subject struct {
	Table *Table
	// Key is empty for a table that has none.
	Key []string
	// UpdateTime is the column that looks most like an update time, or "".
	UpdateTime string
	// Page is a later page of a scan in key order, for checking its plan; nil when there can be none.
	Page *Query
}

// Verdict is the outcome of one check.
type Verdict string

// Verdicts.
const (
	Yes     Verdict = "yes"
	Partly  Verdict = "partly"
	No      Verdict = "no"
	Unknown Verdict = "unknown"
)

// Finding is one check's verdict, a short phrase that backs it, and the exact statements or settings that would better it.
type Finding struct {
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Remedy  string  `json:"remedy,omitempty"`
}

// Facts are what a source found out about one table.
type Facts struct {
	// Log: could this account follow this table's changes in the log, and for how long is the log kept?
	Log Finding
	// Snapshot: can the table be read as of one moment?
	Snapshot Finding
	// Paging: does the plan of Subject.Page seek in an index? Left zero where Page is nil.
	Paging Finding
	// Upkeep: who sets Subject.UpdateTime: the server, a trigger, or only the application? Left zero where there is none.
	Upkeep Finding
	// LateCommits: does Clock show every open transaction?
	LateCommits Finding
	// Alter: may this account add an index, a column or a trigger?
	Alter Finding
	// Deletes and Guarantee are left zero by a source whose mode says how deletes are found, and how soon changes arrive.
	// In Guarantee, {cycle} stands for the cycle.
	Deletes   Finding
	Guarantee string
	// Warnings are hazards of this table, each a sentence.
	Warnings []string
	// DDL holds statements, ready to paste, that a table's owner could run.
	DDL DDL
}

// DDL is the statements that would lift a fallback. One that makes no sense for the table is "".
type DDL struct {
	// AddKey gives the table a generated primary key. IndexKey builds a unique index on Subject.Key.
	AddKey, IndexKey string
	// AddUpdateTime adds an indexed updated_at that the server keeps up. IndexUpdateTime indexes Subject.UpdateTime.
	AddUpdateTime, IndexUpdateTime string
	// AddBucket adds an indexed, generated column etl_bucket that hashes Subject.Key to a number from 0 to 127.
	AddBucket string
}
