package reconcile

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"etlctl/internal/row"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "60", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var keyShapes = map[row.Kind]func(n int) row.Value{
	row.Int:  func(n int) row.Value { return row.IntValue(int64(n*n) - 500) },
	row.Uint: func(n int) row.Value { return row.Value{Kind: row.Uint, Int: -int64(n)} },
	row.Text: func(n int) row.Value { return row.TextValue(fmt.Sprint(strings.Repeat("k\x00", n%40), n)) },
	row.Mixed: func(n int) row.Value {
		return [...]row.Value{row.IntValue(int64(n)), row.TextValue(fmt.Sprint(n))}[n%2]
	},
}

// drawSides returns two tables with unique keys, and their differences as two maps have them.
func drawSides(t *rapid.T) (terms Terms, from, to []entry, want map[string]int64) {
	kind := rapid.SampledFrom(slices.Sorted(maps.Keys(keyShapes))).Draw(t, "kind")
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	rarity := rapid.SampledFrom([]int{3, 4, 30, 300, 3000, 1e9}).Draw(t, "rarity")
	want = map[string]int64{}
	for n := range rapid.SampledFrom([]int{0, 1, 7, 200, 3000}).Draw(t, "rows") {
		e := entry{keyShapes[kind](n), 1}
		key := fmt.Sprintf(" %x", []byte(row.Tuple{e.k}.Key()))
		switch random.IntN(rarity) {
		case 0:
			from, want["missing"+key] = append(from, e), 1
		case 1:
			to, want["extra"+key] = append(to, e), 1
		case 2:
			from, to, want["changed"+key] = append(from, e), append(to, entry{e.k, 2}), 1
		default:
			from, to = append(from, e), append(to, e)
		}
	}
	random.Shuffle(len(to), func(i, j int) { to[i], to[j] = to[j], to[i] })
	return termsFor(kind), from, to, want
}

// ways are the three ways to compare.
func ways(t testing.TB) map[string]func(from, to *Table) (map[string]int64, error) {
	stream := func(fetch bool) func(from, to *Table) (map[string]int64, error) {
		return func(from, to *Table) (map[string]int64, error) {
			found, _, err := overStream(from, to, fetch)
			return found, err
		}
	}
	return map[string]func(from, to *Table) (map[string]int64, error){
		"side by side": func(from, to *Table) (map[string]int64, error) {
			found, _, err := differences(from, to)
			return found, err
		},
		"file": func(from, to *Table) (map[string]int64, error) {
			d, err := ReadDigest(bytes.NewReader(fileOf(t, from, 3000)))
			if err != nil {
				return nil, err
			}
			found, _, err := differences(d, to)
			return found, err
		},
		"stream": stream(false), "stream with rows": stream(true),
	}
}

func TestEveryWayFindsThePlainSetDifference(t *testing.T) {
	for name, compare := range ways(t) {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			terms, from, to, want := drawSides(t)
			a, b := fixed(terms, from), fixed(terms, to)
			a.Unique, b.Unique = rapid.Bool().Draw(t, "unique source"), rapid.Bool().Draw(t, "unique target")
			if got, err := compare(a, b); err != nil || !maps.Equal(got, want) {
				t.Fatalf("got %d differences and %v, want %d", len(got), err, len(want))
			}
		}))
	}
}

func TestTablesWithoutAKeyAreMultisets(t *testing.T) {
	terms := Terms{Columns: termsFor(row.Int).Columns}
	for name, compare := range ways(t) {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			var sides [2][]entry
			surplus, want := map[int64]int64{}, map[string]int64{}
			for side := range sides {
				for _, v := range rapid.SliceOf(rapid.Int64Range(0, 6)).Draw(t, "values") {
					sides[side], surplus[v] = append(sides[side], entry{v: v}), surplus[v]+int64(1-2*side)
				}
			}
			for _, n := range surplus {
				if n > 0 {
					want["missing "] += n
				} else if n < 0 {
					want["extra "] -= n
				}
			}
			if got, err := compare(fixed(terms, sides[0]), fixed(terms, sides[1])); err != nil || !maps.Equal(got, want) {
				t.Fatalf("got %v and %v, want %v", got, err, want)
			}
		}))
	}
}

func TestTheTreeNamesTheBucketsOfTheDifferingKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		terms, from, to, differing := drawSides(t)
		var trees [2]*tree
		for side, rows := range [][]entry{from, to} {
			table := fixed(terms, rows)
			err := table.scan(context.Background())
			if err == nil {
				trees[side], err = treeOf(&table.spool)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		want := map[int]bool{}
		for name := range differing {
			var key []byte
			if _, err := fmt.Sscanf(strings.Fields(name)[1], "%x", &key); err != nil {
				t.Fatal(err)
			}
			want[bucketOf(key)] = true
		}
		if got := trees[0].differing(trees[1], 0, 0); !slices.Equal(got, slices.Sorted(maps.Keys(want))) {
			t.Fatalf("got buckets %v, want %v", got, want)
		}
	})
}

func TestAFileNamesAsManyUpdatesAsItsCapacity(t *testing.T) {
	terms := termsFor(row.Int)
	for _, capacity := range []int{1, 10, 100, 1000, 10_000} {
		file := fileOf(t, fixed(terms, numbered(10*capacity+1000, zero)), capacity)
		for _, changed := range []int{capacity, 2*capacity + 500} {
			d, err := ReadDigest(bytes.NewReader(file))
			if err != nil {
				t.Fatal(err)
			}
			_, r, err := differences(d, fixed(terms, numbered(10*capacity+1000, func(i int) int64 { return int64(max(0, changed-i)) })))
			if over := changed > capacity; err != nil || r.Equal() || r.OverCapacity != over || !over && r.Changed != int64(changed) || len(file) > 2e6 {
				t.Errorf("%d changed, capacity %d, %d bytes: over capacity %t, %d found, %v", changed, capacity, len(file), r.OverCapacity, r.Changed, err)
			}
		}
	}
}

func TestAKeyTooLongForAFileIsStillCounted(t *testing.T) {
	long := func(end string) entry { return entry{k: row.TextValue(strings.Repeat("k", 500) + end)} }
	terms, changed := termsFor(row.Text), long("b")
	changed.v++
	d, err := ReadDigest(bytes.NewReader(fileOf(t, fixed(terms, []entry{long("a"), long("b")}), 10)))
	if err != nil {
		t.Fatal(err)
	}
	got, _, err := differences(d, fixed(terms, []entry{changed}))
	if want := (map[string]int64{"missing ": 1, fmt.Sprintf("changed %x", []byte(row.Tuple{changed.k}.Key())): 1}); err != nil || !maps.Equal(got, want) {
		t.Fatalf("got %v, %v", got, err)
	}
}

func TestBytesOnTheWire(t *testing.T) {
	const rows = 200_000
	terms := termsFor(row.Int)
	for _, changed := range []int{0, 1, 3, 10, 100, 1000, 20_000, rows} {
		from, to := fixed(terms, numbered(rows, zero)), fixed(terms, numbered(rows, func(i int) int64 {
			return int64(i+1)*int64(changed)/rows - int64(i)*int64(changed)/rows
		}))
		from.Unique, to.Unique = true, true
		found, heard, err := overStream(from, to, false)
		t.Logf("%d changed: %d bytes, %d for each", changed, heard.bytes(), heard.bytes()/max(1, changed))
		if err != nil || len(found) != changed || heard.bytes() > 1500+80*changed {
			t.Errorf("%d changed: %d found in %d bytes, %v", changed, len(found), heard.bytes(), err)
		}
	}
}
