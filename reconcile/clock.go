package reconcile

import (
	"time"

	"etlctl/internal/row"
)

// Clock translates a column's times where one side has instants, and the other the wall-clock times of a zone. Values
// keep the source's kind.
type Clock struct {
	Zone *time.Location
	// TargetIsWall says which side has the wall-clock times.
	TargetIsWall bool
}

// ToTarget returns the time that the target holds for the source's.
func (c *Clock) ToTarget(v row.Value) row.Value {
	if !movable(v) {
		return v
	}
	if c.TargetIsWall {
		v.Int = c.wall(v.Int)
	} else {
		v.Int = c.instant(v.Int)
	}
	return v
}

// FromTarget is the reverse. A wall-clock time that the zone skips stands for no instant, and becomes odd text.
func (c *Clock) FromTarget(v row.Value) row.Value {
	switch {
	case !movable(v):
	case !c.TargetIsWall:
		v.Int = c.wall(v.Int)
	case c.wall(c.instant(v.Int)) == v.Int:
		v.Int = c.instant(v.Int)
	default:
		return row.Convert(row.Value{Kind: row.Timestamp, Int: v.Int}, row.Text)
	}
	return v
}

func movable(v row.Value) bool {
	return (v.Kind == row.Timestamp || v.Kind == row.Instant) && v.IsFinite()
}

func (c *Clock) wall(instant int64) int64 {
	_, offset := row.Time(instant).In(c.Zone).Zone()
	return instant + int64(offset)*1e6
}

func (c *Clock) instant(wall int64) int64 {
	t := row.Time(wall).UTC()
	return row.Micros(time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), c.Zone))
}

// Shift applies Clock.ToTarget or Clock.FromTarget to the columns whose tolerance has a clock.
func Shift(rows *row.Chunk, columns []Tolerance, how func(*Clock, row.Value) row.Value) {
	for col := range columns {
		for r := 0; columns[col].Clock != nil && r < rows.Len(); r++ {
			rows.Set(r, col, how(columns[col].Clock, rows.At(r, col)))
		}
	}
}

// TargetKeys returns keys as the target holds them.
func (t Terms) TargetKeys(keys []row.Key, columns []Tolerance) ([]row.Key, error) {
	var ofKey []Tolerance
	var all []int
	shifted := false
	for i := 0; columns != nil && i < len(t.Key); i++ {
		col := t.Key[i]
		ofKey, all, shifted = append(ofKey, columns[col]), append(all, i), shifted || columns[col].Clock != nil
	}
	if !shifted {
		return keys, nil
	}
	rows, err := row.KeyRows(keys, len(t.Key))
	if err != nil {
		return nil, err
	}
	Shift(rows, ofKey, (*Clock).ToTarget)
	keys = make([]row.Key, rows.Len())
	for r := range keys {
		keys[r] = rows.AppendKey(nil, r, all)
	}
	return keys, nil
}
