package reconcile

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"testing"

	"etlctl/internal/row"
	"etlctl/internal/source"
)

// entry is a row of a table with the columns k and v.
type entry struct {
	k row.Value
	v int64
}

func termsFor(kind row.Kind) Terms {
	return Terms{Columns: row.Columns{{Name: "k", Type: row.Type{Kind: kind}}, {Name: "v", Type: row.Type{Kind: row.Int}}}, Key: []int{0}}
}

// tableOf gives what rows returns at each read.
func tableOf(t Terms, rows func() []entry) *Table {
	return &Table{Terms: t, Read: func(_ context.Context, emit source.Emit) error {
		chunk := row.NewChunk(2)
		for _, e := range rows() {
			chunk.Add(e.k)
			chunk.Add(row.IntValue(e.v))
		}
		return emit(chunk)
	}}
}

func fixed(t Terms, rows []entry) *Table { return tableOf(t, func() []entry { return rows }) }

func numbered(n int, value func(i int) int64) []entry {
	rows := make([]entry, n)
	for i := range rows {
		rows[i] = entry{row.IntValue(int64(i)), value(i)}
	}
	return rows
}

func zero(int) int64 { return 0 }

// differences runs a comparison, and returns the rows of each kind and key.
func differences(from Source, to *Table) (map[string]int64, Report, error) {
	found := map[string]int64{}
	report, err := (&Comparison{Source: from, Target: to, Found: func(d *Difference) error {
		found[fmt.Sprintf("%s %x", d.Kind, []byte(d.Key))] += d.Rows
		return nil
	}}).Run(context.Background())
	return found, report, err
}

var dataset = source.Name{Table: "t"}

func fileOf(t testing.TB, table *Table, capacity int) []byte {
	t.Helper()
	var file bytes.Buffer
	d, err := table.Digest(context.Background(), table.Contract(dataset, ""), capacity)
	if err == nil {
		_, err = d.WriteTo(&file)
	}
	if err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

type oneTable struct{ *Table }

func (h oneTable) List(context.Context, Wish) (Offer, error) {
	return Offer{Tables: []source.Name{dataset}}, nil
}

func (h oneTable) Open(context.Context, source.Name) (*Table, Contract, error) {
	return h.Table, h.Contract(dataset, ""), nil
}

// talk is all that passed over a stream.
type talk struct{ requests, replies bytes.Buffer }

func (t *talk) bytes() int { return t.requests.Len() + t.replies.Len() }

func overLink(link *Link, to *Table, fetch bool) (map[string]int64, Report, error) {
	if _, err := link.List(Wish{}); err != nil {
		return nil, Report{}, err
	}
	remote, err := link.Open(dataset)
	if err != nil {
		return nil, Report{}, err
	}
	remote.Fetch, to.Terms = fetch, remote.Contract.Terms()
	if len(to.Columns) != 2 {
		return nil, Report{}, Mismatch("schema", "", "the target has two columns")
	}
	return differences(remote, to)
}

func overStream(from, to *Table, fetch bool) (map[string]int64, *talk, error) {
	requests, ask := io.Pipe()
	replies, answer := io.Pipe()
	served, heard := make(chan error), &talk{}
	go func() {
		served <- Serve(context.Background(), io.TeeReader(requests, &heard.requests), io.MultiWriter(&heard.replies, answer), oneTable{from})
	}()
	found, _, err := overLink(NewLink(replies, ask), to, fetch)
	_, _ = ask.Close(), replies.Close()
	if serveErr := <-served; err == nil {
		err = serveErr
	}
	return found, heard, err
}
