// Package batch is the file format in which changes wait for the target: Parquet, with a JSON manifest beside it.
package batch

import (
	"time"

	"etlctl/internal/digest"
	"etlctl/internal/row"
)

// FormatVersion is the version of the files that this program writes.
const FormatVersion = 1

// Op is what a record does to its key.
type Op uint8

// Operations.
const (
	Snapshot Op = iota
	Insert
	Update
	Delete
)

func (op Op) String() string { return [...]string{"SNAPSHOT", "INSERT", "UPDATE", "DELETE"}[op] }

// Manifest describes one batch.
type Manifest struct {
	FormatVersion int       `json:"formatVersion"`
	BatchID       string    `json:"batchId"`
	TaskID        string    `json:"taskId"`
	TaskVersion   int       `json:"taskVersion"`
	PartitionID   string    `json:"partitionId"`
	Channel       string    `json:"channel"`
	Epoch         int64     `json:"epoch"`
	Sequence      int64     `json:"sequence"`
	SchemaID      string    `json:"schemaId"`
	CursorFrom    string    `json:"cursorFrom"`
	CursorTo      string    `json:"cursorTo"`
	RecordCount   int       `json:"recordCount"`
	InsertCount   int       `json:"insertCount"` // SNAPSHOT records count as inserts
	UpdateCount   int       `json:"updateCount"`
	DeleteCount   int       `json:"deleteCount"`
	DataURI       string    `json:"dataUri"` // relative to the manifest
	ByteLength    int64     `json:"byteLength"`
	Checksum      string    `json:"checksum"` // "sha256:" and hex digits
	ExtractedAt   time.Time `json:"extractedAt"`
	CreatedAt     time.Time `json:"createdAt"`
}

// Batch is records in memory, with one final operation for each key. Record i is Ops[i], entry i and row i.
type Batch struct {
	Manifest Manifest
	Columns  row.Columns
	Ops      []Op
	// Entries has each record's key, empty in a table that has none, and its fingerprint, zero for a Delete.
	Entries digest.Entries
	// Rows of a Delete have their key columns, and NULL elsewhere.
	Rows *row.Chunk
	// Replaces has the fingerprint that each record replaces, zero where there was none. It is empty in a snapshot.
	Replaces []row.Fingerprint
	// Origins is empty unless the records come from a log. Otherwise, if Cursor is the name of a column, its values
	// are the source versions, and if they are times the source times too.
	Origins []Origin
	Cursor  string
	// Changed is the earliest that the source can have made one of the changes, or zero. It is not in the files.
	Changed time.Time
}

// Origin is where and when the source made a change.
type Origin struct {
	// Version is a log position, or "".
	Version string
	// Time is a row.Instant, or 0.
	Time int64
}

// New returns an empty batch.
func New(columns row.Columns) *Batch {
	return &Batch{Columns: columns, Rows: row.NewChunk(len(columns))}
}

// Len is the number of records.
func (b *Batch) Len() int { return len(b.Ops) }

// Size is the memory in use, in bytes.
func (b *Batch) Size() int { return b.Rows.Size() + b.Entries.Size() + 16*len(b.Replaces) }

// Reset empties the batch and keeps its columns and memory.
func (b *Batch) Reset() {
	b.Manifest, b.Ops, b.Replaces, b.Origins, b.Cursor = Manifest{}, b.Ops[:0], b.Replaces[:0], b.Origins[:0], ""
	b.Changed = time.Time{}
	b.Entries.Reset()
	b.Rows.Reset()
}
