package config

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

// Shard is one of Count shares of the tables, from 0. The zero Shard is all of them.
type Shard struct{ Index, Count int }

func shard(field func(*Settings) *Shard) value {
	return single(field, func(text string, _ assignment) (s Shard, err error) {
		if _, err := fmt.Sscanf(text, "%d/%d", &s.Index, &s.Count); err != nil || s.String() != text || s.Index < 0 || s.Index >= s.Count || s.Count > 1024 {
			return s, fmt.Errorf("%q is not I/N with I from 0 to N-1, such as 0/3", text)
		}
		return s, nil
	})
}

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

// Has reports whether a table is in the share. Each table goes to the shard with which its name hashes highest, so
// one shard more or less moves only the tables that it gains or had.
func (s Shard) Has(table string) bool {
	best, highest := 0, uint64(0)
	for i := range s.Count {
		sum := sha256.Sum256(fmt.Appendf(nil, "%d/%s", i, table))
		if score := binary.BigEndian.Uint64(sum[:]); score > highest {
			best, highest = i, score
		}
	}
	return best == s.Index
}
