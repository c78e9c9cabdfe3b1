package reconcile

import (
	"bytes"

	"etlctl/internal/digest"
	"etlctl/internal/row"
)

// Plan is the writes that would make a target equal, in bounded memory. The zero Plan is empty; Reset it when done.
type Plan struct {
	// Ambiguous says that some difference cannot be mended by key.
	Ambiguous bool

	deletes, keys, rows list
	buf                 []byte
}

// A plan hands out its writes in steps of this many rows or bytes.
const stepRows, stepBytes = 10_000, 4 << 20

// Add notes a difference.
func (p *Plan) Add(d *Difference) error {
	if d.Ambiguous {
		p.Ambiguous = true
		return nil
	}
	if err := p.keys.push(d.Key, nil); err != nil {
		return err
	}
	if d.Kind == Extra {
		return p.deletes.push(d.Key, nil)
	}
	p.buf = p.buf[:0]
	for _, v := range d.Source {
		p.buf = appendCell(p.buf, v)
	}
	return p.rows.push(p.buf, nil)
}

// Put adds rows to write.
func (p *Plan) Put(rows *row.Chunk) (err error) {
	for r := 0; r < rows.Len() && err == nil; r++ {
		p.buf = appendCells(p.buf[:0], rows, r)
		err = p.rows.push(p.buf, nil)
	}
	return err
}

// ForgetRows drops the rows to write, and keeps the deletes.
func (p *Plan) ForgetRows() { p.rows.reset() }

// Spare writes, in place of deleting them, the rows that a side still has.
func (p *Plan) Spare(key []int, find func([]row.Key, func(*row.Chunk) error) error) error {
	var left list
	err := p.Deletes(func(keys []row.Key) error {
		doomed := map[string]bool{}
		for _, k := range keys {
			doomed[string(k)] = true
		}
		err := find(keys, func(rows *row.Chunk) (err error) {
			for r := 0; r < rows.Len() && err == nil; r++ {
				if k := string(rows.AppendKey(nil, r, key)); doomed[k] {
					doomed[k], err = false, p.Put(rows.Slice(r, r+1))
				}
			}
			return err
		})
		for i := 0; i < len(keys) && err == nil; i++ {
			if doomed[string(keys[i])] {
				err = left.push(keys[i], nil)
			}
		}
		return err
	})
	p.deletes.reset()
	p.deletes = left
	return err
}

// Keys adds the key of every difference to a sorter.
func (p *Plan) Keys(into *digest.Sorter) error {
	return p.keys.walk(func(key []byte) error { return into.Add(key, row.Fingerprint{}) })
}

// Deletes calls use with the keys to delete, some at a time.
func (p *Plan) Deletes(use func([]row.Key) error) error {
	var keys []row.Key
	size := 0
	err := p.deletes.walk(func(key []byte) (err error) {
		if keys, size = append(keys, bytes.Clone(key)), size+len(key); len(keys) == stepRows || size >= stepBytes {
			err, keys, size = use(keys), nil, 0
		}
		return err
	})
	if err != nil || keys == nil {
		return err
	}
	return use(keys)
}

// Rows calls use with the rows to write, some at a time. It may change them.
func (p *Plan) Rows(width int, use func(*row.Chunk) error) error {
	rows := row.NewChunk(width)
	var values row.Tuple
	err := p.rows.walk(func(cells []byte) (err error) {
		if values, err = parseCells(values[:0], cells); err != nil || len(values) != width {
			return errBadCells
		}
		for _, v := range values {
			rows.Add(v)
		}
		if rows.Len() == stepRows || rows.Size() >= stepBytes {
			err = use(rows)
			rows.Reset()
		}
		return err
	})
	if err != nil || rows.Len() == 0 {
		return err
	}
	return use(rows)
}

// Reset empties the plan, and frees its files.
func (p *Plan) Reset() {
	for _, l := range []*list{&p.deletes, &p.keys, &p.rows} {
		l.reset()
	}
	*p = Plan{}
}
