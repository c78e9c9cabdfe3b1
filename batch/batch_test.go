package batch

import (
	"bytes"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"etlctl/internal/row"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// snapshotOf makes a batch of texts, keyed by its first column.
func snapshotOf(columns row.Columns, rows ...[]string) *Batch {
	b := New(columns)
	for _, cells := range rows {
		for col, text := range cells {
			if text == "NULL" {
				b.Rows.AddNull()
			} else {
				b.Rows.Add(row.Parse(columns[col].Type.Kind, []byte(text)))
			}
		}
		b.Ops = append(b.Ops, Snapshot)
	}
	b.Entries.AddRows(row.NewHasher(columns, nil), b.Rows, []int{0})
	return b
}

func orders(n int) *Batch {
	text, stamp := row.Type{Kind: row.Text}, row.Type{Kind: row.Timestamp, Scale: 3}
	columns := row.Columns{{Name: "id", Type: row.Type{Kind: row.Int, Bits: 64}}, {Name: "customer_id", Type: row.Type{Kind: row.Int, Bits: 32}},
		{Name: "status", Type: text}, {Name: "amount", Type: row.Type{Kind: row.Decimal, Precision: 12, Scale: 2}},
		{Name: "email", Type: text}, {Name: "note", Type: text}, {Name: "paid", Type: row.Type{Kind: row.Bool}},
		{Name: "created_at", Type: stamp}, {Name: "updated_at", Type: stamp}}
	rows := make([][]string, n)
	for i := range rows {
		hash := func(j int) string { return fmt.Sprintf("%x", md5.Sum(fmt.Append(nil, i+j))) }
		email, at := fmt.Sprintf("user%d@example.com", i*31%900000), row.Value{Kind: row.Timestamp, Int: int64(i) * 3 * row.Second}.String()
		if i%11 == 0 {
			email = "NULL"
		}
		rows[i] = []string{fmt.Sprint(i), fmt.Sprint(i * 7919 % 500000), [...]string{"new", "paid", "shipped", "returned"}[i%4],
			fmt.Sprintf("%d.%02d", i*1047%100000, i%100), email, hash(0) + " " + hash(1) + " " + hash(2)[:i%32], fmt.Sprint(i%3 == 0), at, at}
	}
	return snapshotOf(columns, rows...)
}

// randomValue is ordinary for the type or, if wild, anything at all.
func randomValue(r *rand.Rand, t row.Type, wild bool) row.Value {
	v := row.Value{Kind: t.Kind}
	if t.Kind == row.Mixed || wild && r.IntN(3) == 0 {
		v.Kind = row.Kind(1 + r.IntN(int(row.Opaque)))
	}
	digits := func(n int) string {
		return strings.Map(func(rune) rune { return '0' + r.Int32N(10) }, strings.Repeat(" ", max(0, n)))
	}
	pick := func(texts ...string) []byte { return []byte(texts[r.IntN(len(texts))]) }
	switch {
	case v.Kind == row.Bool:
		v.Int = r.Int64N(2)
	case v.Kind == row.UUID:
		v.Bytes = []byte(digits(16))
	case !v.Kind.HasBytes() && wild:
		v.Int = []int64{row.Future, row.Past, row.Day, -1, 0, int64(r.Uint64()), int64(r.Uint64()) >> 31}[r.IntN(7)]
	case !v.Kind.HasBytes():
		v.Int = r.Int64N(1e9)
	case v.Kind == row.Decimal && wild:
		v.Bytes = pick("NaN", "-Infinity", "-0", "-0.00", "0", "1.5", "01.50", "1.50", digits(40))
	case v.Kind == row.Decimal:
		whole := strings.TrimLeft(digits(r.IntN(1+max(0, t.Precision-t.Scale))), "0")
		if whole == "" {
			whole = "0"
		}
		v.Bytes = append(pick("", "-"), strings.TrimSuffix(whole+"."+digits(t.Scale), ".")...)
	case wild:
		v.Bytes = pick("", "\xff\xfe", "a\x00b", "{", `\x00`)
	default:
		v.Bytes = pick(`"🙂"`, `{"b": 1.0}`, "1"+digits(r.IntN(300)))
	}
	return v
}

func randomBatch(r *rand.Rand) *Batch {
	var columns row.Columns
	names := []string{"id", "ID", "", "_etlctl_op", "_ETLCTL__key", "a.b", `q"'`, "列", "z", "batch"}
	for _, i := range r.Perm(len(names))[:1+r.IntN(len(names))] {
		columns = append(columns, row.Column{Name: names[i], Type: row.Type{Kind: row.Kind(1 + r.IntN(int(row.Mixed))),
			Bits: 32 << r.IntN(2), Precision: r.IntN(42), Scale: r.IntN(8) - 1, TimeOfDay: r.IntN(2) == 0}})
	}
	b := New(columns)
	wildness, nulls, replaces, origins := 1+r.IntN(1000), 1+r.IntN(9), r.IntN(2) == 0, r.IntN(3) == 0
	for i := range []int{0, 1, 9, 700}[r.IntN(4)] {
		for _, c := range columns {
			if r.IntN(nulls) == 0 {
				b.Rows.AddNull()
			} else {
				b.Rows.Add(randomValue(r, c.Type, r.IntN(wildness) == 0))
			}
		}
		b.Ops = append(b.Ops, Op(r.IntN(4)))
		b.Entries.Add(b.Rows.AppendKey(nil, i, []int{0}[:r.IntN(2)]), row.Fingerprint{15: byte(r.IntN(3))})
		if replaces {
			b.Replaces = append(b.Replaces, row.Fingerprint{0: byte(r.IntN(3))})
		}
		if origins {
			b.Origins = append(b.Origins, Origin{Version: "0/16B3748"[:r.IntN(9)], Time: r.Int64N(3) - 1})
		}
	}
	b.Cursor = names[r.IntN(len(names))]
	return b
}

func TestReadReturnsWhatWasWritten(t *testing.T) {
	for seed := range uint64(400) {
		want := randomBatch(rand.New(rand.NewPCG(seed, 0)))
		var file bytes.Buffer
		_, err := encode(&file, want)
		must(t, err)
		got, err := decode(file.Bytes(), want.Len())
		must(t, err)
		if !reflect.DeepEqual(got.Columns, want.Columns) || !slices.Equal(got.Ops, want.Ops) || got.Cursor != want.Cursor ||
			!slices.Equal(got.Replaces, want.Replaces) || !slices.Equal(got.Origins, want.Origins) || got.Entries.Len() != want.Len() {
			t.Fatalf("seed %d: the records differ", seed)
		}
		for r := range want.Len() {
			if !bytes.Equal(got.Entries.Key(r), want.Entries.Key(r)) || got.Entries.Fingerprint(r) != want.Entries.Fingerprint(r) {
				t.Fatalf("seed %d: entry %d differs", seed, r)
			}
			for col := range want.Columns {
				if g, w := got.Rows.At(r, col), want.Rows.At(r, col); g.Kind != w.Kind || g.Int != w.Int || !bytes.Equal(g.Bytes, w.Bytes) {
					t.Fatalf("seed %d: %+v: got %s %s, want %s %s", seed, want.Columns[col].Type, g.Kind, g, w.Kind, w)
				}
			}
		}
	}
}

func TestColumnsHaveRealTypesWhereExact(t *testing.T) {
	money, wide := row.Type{Kind: row.Decimal, Precision: 12, Scale: 2}, row.Type{Kind: row.Decimal, Precision: 38, Scale: 1}
	for _, c := range []struct {
		of                   row.Type
		cell, logical, value string
	}{
		{row.Type{Kind: row.Bool}, "1", "BOOLEAN", "true"},
		{row.Type{Kind: row.Uint}, "7", "INT(64,false)", "7"},
		{row.Type{Kind: row.Date}, "1970-01-03", "DATE", "2"},
		{row.Type{Kind: row.Date}, "infinity", "STRING", "infinity"},
		{row.Type{Kind: row.Date}, "0000-00-00", "STRING", "0000-00-00"},
		{row.Type{Kind: row.Timestamp}, "1970-01-01 00:00:01", "TIMESTAMP(isAdjustedToUTC=false,unit=MICROS)", "1000000"},
		{row.Type{Kind: row.Instant}, "1970-01-01 01:00+01", "TIMESTAMP(isAdjustedToUTC=true,unit=MICROS)", "0"},
		{row.Type{Kind: row.Duration, TimeOfDay: true}, "00:00:02", "TIME(isAdjustedToUTC=false,unit=MICROS)", "2000000"},
		{row.Type{Kind: row.Duration}, "-100:00:02", "STRING", "-100:00:02"},
		{money, "-12.50", "DECIMAL(12,2)", "-1250"},
		{money, "NaN", "STRING", "NaN"},
		{wide, "-0.2", "DECIMAL(38,1)", strings.Repeat("\xff", 15) + "\xfe"},
		{row.Type{Kind: row.Decimal}, "1.50", "STRING", "1.50"},
		{row.Type{Kind: row.Text}, "\xff", "STRING", `\xff`},
		{row.Type{Kind: row.JSON}, "[]", "JSON", "[]"},
		{row.Type{Kind: row.JSON}, "[", "STRING", "["},
	} {
		var file bytes.Buffer
		size, err := encode(&file, snapshotOf(row.Columns{{Name: "_etlctl_OP", Type: c.of}}, []string{c.cell}))
		must(t, err)
		f, err := parquet.OpenFile(bytes.NewReader(file.Bytes()), size)
		must(t, err)
		rows, fields := make([]parquet.Row, 1), f.Schema().Fields()
		if n, err := f.RowGroups()[0].Rows().ReadRows(rows); n != 1 {
			t.Fatal(err)
		}
		got := []string{fields[0].Name(), fields[0].Type().String(), rows[0][0].String(), fields[1].Name(), rows[0][1].String()}
		if want := []string{"_etlctl_OP", c.logical, c.value, "_etlctl__op", "SNAPSHOT"}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", c.cell, got, want)
		}
	}
}

func TestWriteFillsTheManifestAndRemoveLeavesNothing(t *testing.T) {
	dir, b := t.TempDir(), orders(5)
	b.Ops, b.Manifest.Epoch = []Op{Snapshot, Insert, Update, Delete, Delete}, 7
	must(t, Write(dir, b))
	got, err := Read(dir, b.Manifest.BatchID, b.Manifest.Checksum)
	must(t, err)
	m := got.Manifest
	if m != b.Manifest || [...]int{m.RecordCount, m.InsertCount, m.UpdateCount, m.DeleteCount, int(m.Epoch)} != [...]int{5, 2, 1, 2, 7} {
		t.Errorf("got %+v, wrote %+v", m, b.Manifest)
	}
	must(t, Remove(dir, m.BatchID))
	must(t, os.WriteFile(filepath.Join(dir, m.BatchID+".json.1.tmp"), nil, 0o600))
	must(t, Remove(dir, m.BatchID))
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestEveryDamageIsNoticed(t *testing.T) {
	dir, b := t.TempDir(), orders(2)
	must(t, Write(dir, b))
	check := func(what, checksum string) {
		if _, err := Read(dir, b.Manifest.BatchID, checksum); !errors.Is(err, ErrDamaged) {
			t.Fatalf("%s: got %v", what, err)
		}
	}
	check("another checksum", "sha256:00")
	for _, suffix := range []string{manifestSuffix, dataSuffix} {
		path := filepath.Join(dir, b.Manifest.BatchID+suffix)
		whole, err := os.ReadFile(path)
		must(t, err)
		for i := 0; i < len(whole); i += 1 + len(whole)/800 {
			flipped := bytes.Clone(whole)
			flipped[i] ^= 1 << (i % 8)
			for _, content := range [][]byte{flipped, whole[:i]} {
				must(t, os.WriteFile(path, content, 0o600))
				check(fmt.Sprint(suffix, " at ", i), b.Manifest.Checksum)
				must(t, os.Remove(path))
			}
		}
		check("no "+suffix, b.Manifest.Checksum)
		must(t, os.WriteFile(path, whole, 0o600))
	}
}

func TestNewerFormatIsNotDamage(t *testing.T) {
	dir := t.TempDir()
	must(t, writeManifest(dir, &Manifest{FormatVersion: FormatVersion + 1, BatchID: "A"}))
	if _, err := ReadManifest(dir, "A"); err == nil || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkOrders(b *testing.B) {
	dir, batch := b.TempDir(), orders(50000)
	each := func(name string, step func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(b, step())
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batch.Len()), "ns/row")
		})
	}
	each("encode", func() error { _, err := encode(io.Discard, batch); return err })
	each("write", func() error { return errors.Join(Write(dir, batch), Remove(dir, batch.Manifest.BatchID)) })
	must(b, Write(dir, batch))
	each("read", func() error { _, err := Read(dir, batch.Manifest.BatchID, batch.Manifest.Checksum); return err })
}
