package reconcile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
)

// Contract is what two hosts must agree on before their digests mean anything to each other.
type Contract struct {
	Dataset source.Name      `json:"dataset"`
	Schema  []ContractColumn `json:"schema"`
	// Key is empty for a table that has none.
	Key              []string `json:"key"`
	Masked           []string `json:"masked,omitempty"`
	CanonicalVersion int      `json:"canonicalVersion"`
	KeyEncoding      string   `json:"keyEncoding"`
	Hash             string   `json:"hash"`
	Partitioning     string   `json:"partitioning"`
	Boundary         Boundary `json:"boundary"`
}

// ContractColumn is as much of a column as its fingerprint depends on.
type ContractColumn struct {
	Name string   `json:"name"`
	Kind row.Kind `json:"kind"`
	// Padded is the length to which text is filled up with spaces.
	Padded int      `json:"padded,omitempty"`
	Fold   row.Fold `json:"fold,omitzero"`
}

// Boundary says which rows a digest is of.
type Boundary struct {
	// Where is only ever compared, and never run.
	Where string `json:"where,omitempty"`
	// State is the id of the state that the digest was made from, as of this epoch and sequence.
	State    string `json:"state,omitempty"`
	Epoch    int64  `json:"epoch,omitempty"`
	Sequence int64  `json:"sequence,omitempty"`
}

// Contract returns that of a table in these terms.
func (t Terms) Contract(dataset source.Name, where string) Contract {
	c := Contract{Dataset: dataset, Key: t.Columns.Pick(t.Key).Names(), Masked: t.Masked, CanonicalVersion: row.CanonicalVersion,
		KeyEncoding: "ids/1", Hash: "xxh3-128", Partitioning: "xxh3-64/16^3", Boundary: Boundary{Where: where}}
	for _, column := range t.Columns {
		described := ContractColumn{Name: column.Name, Kind: column.Type.Kind, Fold: t.Folds[column.Name]}
		if column.Type.Padded {
			described.Padded = column.Type.Length
		}
		c.Schema = append(c.Schema, described)
	}
	return c
}

// Terms returns those in which the other side must be read.
func (c *Contract) Terms() Terms {
	t := Terms{Folds: map[string]row.Fold{}, Masked: c.Masked}
	for _, column := range c.Schema {
		t.Columns = append(t.Columns, row.Column{Name: column.Name, Type: row.Type{Kind: column.Kind, Padded: column.Padded > 0, Length: column.Padded}})
		t.Folds[column.Name] = column.Fold
	}
	t.Key = t.Columns.Indexes(c.Key)
	return t
}

// Mismatch is the error for a field of the contract on which the sides disagree.
func Mismatch(field, remedy, format string, args ...any) error {
	return fault.Fail(remedy, "contract mismatch in %s: %s", field, fmt.Sprintf(format, args...))
}

const mostContractBytes = 1 << 20

// parseContract fails unless the contract is sound, and this program computes what it names.
func parseContract(text []byte) (c Contract, err error) {
	const mostColumns, mostPadding = 4096, 1 << 14
	if err := json.Unmarshal(text, &c); err != nil {
		return c, fmt.Errorf("%w: its contract is unreadable", errDamaged)
	}
	t, ours := c.Terms(), Terms{}.Contract(source.Name{}, "")
	differs := func(field, theirs, ours string) error {
		if theirs == ours {
			return nil
		}
		return Mismatch(field, "use the same release of etlctl on both hosts", "the source has %q, and this etlctl %q", theirs, ours)
	}
	if err := cmp.Or(differs("canonicalVersion", fmt.Sprint(c.CanonicalVersion), fmt.Sprint(ours.CanonicalVersion)),
		differs("keyEncoding", c.KeyEncoding, ours.KeyEncoding), differs("hash", c.Hash, ours.Hash),
		differs("partitioning", c.Partitioning, ours.Partitioning)); err != nil {
		return c, err
	}
	if len(c.Schema) == 0 || len(c.Schema) > mostColumns || len(t.Folds) < len(c.Schema) || slices.Contains(t.Key, -1) ||
		slices.ContainsFunc(c.Schema, func(c ContractColumn) bool { return c.Kind == row.Null || c.Padded < 0 || c.Padded > mostPadding }) {
		return c, fmt.Errorf("%w: its contract is impossible", errDamaged)
	}
	return c, nil
}
