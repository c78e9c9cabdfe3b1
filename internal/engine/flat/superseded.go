package flat

import (
	"bytes"
	"context"
	"encoding/binary"

	"etlctl/internal/digest"
	"etlctl/internal/row"
	"etlctl/internal/task"
)

// findSuperseded returns the records whose key a later one has. Two in one file or page are an error.
func (t *Table) findSuperseded(ctx context.Context) (bitmap, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.Supersedes || t.superseded != nil || len(t.binding.Key) == 0 {
		return t.superseded, nil
	}
	var sorted digest.Sorter
	defer sorted.Reset()
	var number, group uint64
	d, k := &decoder{Schema: t.Schema}, newKeyer(t.key())
	if err := t.Scan(ctx, func(r Record) error {
		before := d.header
		if err := d.load(r); err != nil {
			return err
		}
		if number++; d.header != before {
			group++
		}
		key, err := k.of(d)
		if err != nil || k.whole(d) != nil {
			return err // a pass reports an empty key, unless its filter leaves the record out
		}
		var place row.Fingerprint
		binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(place[:0], group), number-1)
		return sorted.Add(key, place)
	}); err != nil {
		return nil, err
	}
	var last row.Key
	var latest row.Fingerprint
	superseded, groups := bitmap{}, map[[8]byte]bool{}
	for sorted.Next() {
		place := sorted.Fingerprint()
		if !bytes.Equal(last, sorted.Key()) {
			last, latest = append(last[:0], sorted.Key()...), place
			clear(groups)
			continue
		}
		if groups[[8]byte(latest[:])] = true; groups[[8]byte(place[:])] {
			return nil, task.DuplicateKey(last)
		}
		if groups[[8]byte(place[:])] = true; bytes.Compare(place[:], latest[:]) > 0 {
			place, latest = latest, place
		}
		superseded.set(int64(binary.BigEndian.Uint64(place[8:])))
	}
	if sorted.Err() == nil {
		t.superseded = superseded
	}
	return superseded, sorted.Err()
}
