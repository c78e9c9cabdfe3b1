package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"

	"etlctl/internal/run"
	"etlctl/reconcile"
)

// diffStream writes the differences of many tables at once, each line whole.
type diffStream struct {
	mu       sync.Mutex
	out      *bufio.Writer
	encoder  *json.Encoder
	terminal bool
}

func newDiffStream(to io.Writer) *diffStream {
	s := &diffStream{out: bufio.NewWriterSize(to, 64<<10), terminal: isTerminal(os.Stdout)}
	s.encoder = json.NewEncoder(s.out)
	s.encoder.SetEscapeHTML(false)
	return s
}

type differenceLine struct {
	Table string `json:"table"`
	reconcile.Record
	Column string `json:"column,omitempty"`
}

func (s *diffStream) row(table string, r reconcile.Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return written(s.encoder.Encode(differenceLine{Table: table, Record: r}))
}

// statement writes SQL, which on a terminal must stay text.
func (s *diffStream) statement(sql string) {
	if s.terminal {
		sql = safe(sql)
	}
	fmt.Fprintln(s.out, sql+";") // flush tells of an error
}

// shapes writes the tables and columns that only one side has.
func (s *diffStream) shapes(results []run.Compared) {
	for _, r := range results {
		write := func(kind reconcile.Kind, columns ...string) {
			for _, column := range columns {
				_ = s.encoder.Encode(differenceLine{Table: r.Table, Record: reconcile.Record{Kind: kind}, Column: column}) // flush tells
			}
		}
		if r.OnlyIn != "" {
			write(map[string]reconcile.Kind{"source": "missing-table", "target": "extra-table"}[r.OnlyIn], "")
		}
		write("missing-column", r.MissingColumns...)
		write("extra-column", r.ExtraColumns...)
	}
}

func (s *diffStream) flush() error { return written(s.out.Flush()) }

func written(err error) error {
	if err != nil {
		return fmt.Errorf("write the differences: %w", err)
	}
	return nil
}
