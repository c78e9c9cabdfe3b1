package file

import (
	"bytes"
	"regexp"

	"etlctl/internal/engine/flat"
	"etlctl/internal/fault"
)

// totalRow matches the start of the row in which a spreadsheet adds up the others.
var totalRow = regexp.MustCompile(`(?i)^((grand )?totals?|sum|summe|gesamt):?"? *[,;|\t]`)

// scanCSV visits the records between the header and the footer.
func scanCSV(w *flat.Window, name string, d dialect, header *flat.Header, visit func(flat.Record) error) error {
	c := &csvReader{Window: w, dialect: d, name: name, header: header}
	if err := c.skipLines(d.headerLine - 1); err != nil {
		return err
	}
	footed := d.footed()
	var total []byte
	more, err := c.next()
	for more && err == nil {
		if footed && !c.Ended && c.nearEnd() {
			err = c.More(c.Place) // so that the end is in sight from the footer
		}
		if err != nil {
			break
		}
		if more, err = c.next(); !more {
			break
		}
		start := c.start()
		if footed && bytes.HasPrefix(start, []byte(d.footer)) && c.atFooter() {
			return nil
		}
		if total = nil; d.footer == "" && c.nearEnd() {
			if m := totalRow.FindSubmatch(start); m != nil {
				total = bytes.Clone(m[1])
			}
		}
		err = visit(c)
	}
	switch {
	case err != nil:
	case footed:
		err = fault.Fail("run again once it is complete, or check --footer", "%s has no footer, so it may be cut short", name)
	case total != nil:
		err = fault.Fail("give --footer '"+string(total)+"' to leave it out, or --footer none if it is a row like the others", "%s ends with a row of totals", name)
	}
	return err
}

// start is the record from its first value on.
func (c *csvReader) start() []byte {
	text := c.text
	for len(text) > 0 && (text[0] == c.delimiter || text[0] == '"' || text[0] == ' ') {
		text = text[1:]
	}
	return text
}

// nearEnd is false for a record that cannot be the last, which spares nearly all of them a closer look.
func (c *csvReader) nearEnd() bool { return len(c.Rest) < 4<<10 }

// atFooter reports whether no row follows the current record, which a row that only starts like the footer would have.
func (c *csvReader) atFooter() bool {
	if !c.Ended {
		return false
	}
	ahead := &csvReader{Window: &flat.Window{Rest: c.Rest, Ended: true}, dialect: c.dialect}
	for {
		if more, err := ahead.next(); !more || err != nil {
			return true
		}
		if fields := ahead.fields(); len(fields) == c.width && len(fields) > 1 && len(fields[1].Bytes) > 0 {
			return false
		}
	}
}

// skipLines passes lines above the header, whose quotes need not pair.
func (c *csvReader) skipLines(n int) error {
	for c.lines < n && (len(c.Rest) > 0 || !c.Ended) {
		if end := bytes.IndexByte(c.Rest, c.newline); end >= 0 {
			c.Rest, c.lines = c.Rest[end+1:], c.lines+1
		} else if c.Ended {
			c.Rest = nil
		} else if err := c.More(c.Place); err != nil {
			return err
		}
	}
	return nil
}
