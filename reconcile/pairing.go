package reconcile

import (
	"context"
	"encoding/binary"
	"errors"

	"etlctl/internal/digest"
	"etlctl/internal/row"
)

var errInconsistent = errors.New("the source's symbols do not agree with its tree")

// pairing turns elements that only one side has into suspects: a removed and an added one of the same id are an update.
type pairing struct {
	c      *Comparison
	target *set
	source summary
	within scope
	width  width
	// ask, which may be nil, has the source call use with the ids of these fields.
	ask func(ctx context.Context, fields []byte, use func(id) error) error

	sides [2]digest.Sorter
	// marks are those of the fields that wait for their ids, and fields has those in order.
	marks  map[string][2]uint64
	fields []string
	listed int
}

func (p *pairing) add(element []byte, sign byte) error {
	side := &p.sides[inSource]
	if sign == minus {
		side = &p.sides[inTarget]
	}
	side.Limit = sortMemory
	return side.Add(element[:p.width], printOf(binary.BigEndian.Uint64(element[p.width:])))
}

func (p *pairing) release() {
	p.sides[inSource].Reset()
	p.sides[inTarget].Reset()
}

// finish is for sides whose trees differ, so that finding nothing is an error.
func (p *pairing) finish(ctx context.Context) error {
	const mostBytes = 24 << 20
	p.marks = map[string][2]uint64{}
	err := digest.Differences(&p.sides[inSource], &p.sides[inTarget], func(field row.Key, from, to row.Fingerprint) error {
		p.fields = append(p.fields, string(field))
		p.marks[p.fields[len(p.fields)-1]] = [2]uint64{markOf(from), markOf(to)}
		if len(p.fields)*(int(p.width)+100) < mostBytes {
			return nil
		}
		return p.name(ctx)
	})
	if err == nil {
		err = p.name(ctx)
	}
	if err == nil && p.listed == 0 {
		return errInconsistent
	}
	return err
}

// name finds the ids of the waiting fields, and lists them.
func (p *pairing) name(ctx context.Context) error {
	ids := make(map[string]id, len(p.fields))
	note := func(i id, field []byte) error {
		if _, wanted := p.marks[string(field[:p.width])]; wanted {
			ids[string(field[:p.width])] = append(id{}, i...)
		}
		return nil
	}
	var unknown []byte
	local := false
	for _, field := range p.fields {
		if p.marks[field][inTarget] != 0 {
			ids[field] = p.width.id([]byte(field), p.target.summary)
			local = local || ids[field] == nil
		} else if ids[field] = p.width.id([]byte(field), p.source); ids[field] == nil {
			unknown = append(unknown, field...)
		}
	}
	var err error
	if local {
		err = p.target.elements(ctx, p.within, p.width, note)
	}
	if err == nil && unknown != nil && p.ask != nil {
		err = p.ask(ctx, unknown, func(i id) error { return note(i, p.width.appendID(nil, i)) })
	}
	for n := 0; n < len(p.fields) && err == nil; n++ {
		err = p.list(ids[p.fields[n]], p.marks[p.fields[n]])
	}
	clear(p.marks)
	p.fields = p.fields[:0]
	return err
}

func (p *pairing) list(i id, marks [2]uint64) error {
	p.listed++
	switch {
	case i == nil && p.ask == nil && marks[inTarget] == 0:
		return p.c.count(&Difference{Kind: Missing, Rows: 1})
	case !p.c.Target.valid(i):
		return errInconsistent
	}
	return p.c.suspects.add(suspect{id: i, marks: marks})
}

// valid reports whether an id that came from another host is one of these terms.
func (t Terms) valid(i id) bool {
	values, err := i.key().Tuple()
	return len(i) > 0 && err == nil && len(values) == len(t.Key)
}

// setOfTarget notes what the two sides tell of themselves.
func (c *Comparison) setOfTarget(ctx context.Context, rows int64, of summary) (*set, error) {
	target, err := newSet(ctx, &c.Target.spool, c.Target.Unique)
	if err == nil {
		r := &c.report
		r.SourceRows, r.NullKeys.Source, r.DuplicateKeys = rows, of.NullKeys, PerSide{of.DuplicateKeys, target.DuplicateKeys}
	}
	return target, err
}
