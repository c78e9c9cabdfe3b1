package incr

import (
	"context"
	"slices"
	"sync"
	"time"

	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/task"
)

// cursor turns the values of a cursor column into marks and back. A mark is a counter's value, or microseconds.
type cursor struct {
	o      *task.Origin
	column row.Column
	timed  bool
	// zone is that of a column without one of its own; nil if it was not declared.
	zone *time.Location
}

func newCursor(o *task.Origin) (cursor, error) {
	c := cursor{o: o, column: o.Table.Columns[o.Table.Columns.Index(o.Task.Cursor)]}
	c.timed = !c.column.Type.Kind.IsNumber()
	if name := o.Task.Asked.TimeZone; name != "" && c.column.Type.Kind != row.Instant {
		var err error
		if c.zone, err = time.LoadLocation(name); err != nil {
			return c, fault.Fail("use a name such as Europe/Berlin", "--time-zone: %w", err)
		}
	}
	return c, nil
}

// mark returns row.Past for a value that cannot serve as one, which makes the next run read everything.
func (c cursor) mark(values row.Tuple) int64 {
	kind := row.Int
	if c.timed {
		kind = row.Instant
	}
	if len(values) == 0 {
		return row.Past
	}
	if v := row.Convert(values[0], kind); v.Kind == kind && v.IsFinite() {
		return v.Int
	}
	return row.Past
}

// bound returns the greatest value of the column that is not above the mark; nil if the column has none.
func (c cursor) bound(mark int64) row.Tuple {
	v, t := row.IntValue(mark), c.column.Type
	if c.timed {
		unit := row.Second
		if t.Kind == row.Date {
			unit = row.Day
		}
		for digits := 0; t.Kind != row.Date && digits < min(t.Scale, 6); digits++ {
			unit /= 10
		}
		if v = (row.Value{Kind: row.Timestamp, Int: mark - (mark%unit+unit)%unit}); t.Kind == row.Mixed {
			t.Kind = row.Text
		}
	}
	if v = row.Convert(v, t.Kind); mark == row.Past || c.column.Refuses(v) != "" {
		return nil
	}
	return row.Tuple{v}
}

// wall returns what the column's writers would have stamped at t.
func (c cursor) wall(t time.Time) int64 {
	offset := 0
	if c.zone != nil {
		_, offset = t.In(c.zone).Zone()
	}
	return row.Micros(t) + int64(offset)*row.Second
}

func (c cursor) now(ctx context.Context) (source.Moment, error) {
	if clock, ok := c.o.Source.(source.Clock); ok {
		return clock.Now(ctx)
	}
	return source.Moment{Time: time.Now()}, nil
}

// observe returns the highest cursor value that is not in the future, and the source's present, such that a
// transaction that is not listed as open has either ended or can only write values from that mark on.
func (c cursor) observe(ctx context.Context) (mark int64, now source.Moment, err error) {
	q := source.Query{Table: c.o.Table, By: row.Columns{c.column}}
	if c.timed {
		if now, err = c.now(ctx); err != nil {
			return 0, now, err
		}
		if q.Through = c.bound(c.wall(now.Time)); q.Through == nil {
			return row.Past, now, nil
		}
	}
	highest, err := source.Nth(ctx, c.o.Source, q, source.Descending, 0)
	if err == nil && !c.timed {
		now, err = c.now(ctx)
	}
	return c.mark(highest), now, err
}

// summerZones has a zone for each rule by which summer time ends, for a column whose zone was not declared.
var summerZones = sync.OnceValue(func() (zones []*time.Location) {
	for _, name := range []string{"America/New_York", "America/Havana", "America/Santiago", "America/Nuuk", "Atlantic/Azores",
		"Europe/London", "Europe/Berlin", "Europe/Athens", "Africa/Cairo", "Africa/Casablanca", "Asia/Beirut",
		"Asia/Jerusalem", "Asia/Gaza", "Australia/Sydney", "Pacific/Auckland"} {
		if zone, err := time.LoadLocation(name); err == nil {
			zones = append(zones, zone)
		}
	}
	return zones
})

// repeated returns an hour if local clocks may show this mark twice, so that later rows may be stamped before it.
func (c cursor) repeated(mark int64) int64 {
	if c.column.Type.Kind == row.Instant || mark == row.Past {
		return 0
	}
	zones, w := []*time.Location{c.zone}, row.Time(mark)
	if c.zone == nil {
		zones = summerZones()
	}
	twice := slices.ContainsFunc(zones, func(zone *time.Location) bool {
		t := time.Date(w.Year(), w.Month(), w.Day(), w.Hour(), w.Minute(), 0, 0, zone)
		_, before := t.Add(-time.Hour).Zone()
		_, after := t.Add(time.Hour).Zone()
		return after < before
	})
	if twice {
		return time.Hour.Microseconds()
	}
	return 0
}
