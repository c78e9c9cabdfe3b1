package digest

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"etlctl/internal/row"
)

// randomKey returns keys that are often prefixes of one another, or alike for their first eight bytes and more.
func randomKey(random *rand.Rand) string {
	key := []byte(strings.Repeat("p", []int{0, 0, 7, 9, 200}[random.IntN(5)]))
	for range random.IntN(6) {
		key = append(key, []byte{0, 1, 'p', 0xff}[random.IntN(4)])
	}
	return string(key)
}

func randomPrint(random *rand.Rand) (f row.Fingerprint) {
	for i := range f {
		f[i] = []byte{1, 0xff, 0xff, byte(random.Uint32())}[random.IntN(4)]
	}
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSorterGivesBackEveryEntryInKeyOrder(t *testing.T) {
	s := &Sorter{Dir: t.TempDir()}
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		s.Limit = []int{1, 300, 5000, 0}[seed%4]
		want, n := map[string]int{}, random.IntN(300)
		for range n {
			key, f := randomKey(random), randomPrint(random)
			want[key+string(f[:])]++
			if must(t, s.Add(row.Key(key), f)); random.IntN(200) == 0 {
				must(t, s.Shed())
			}
		}
		got := map[string]int{}
		for last := ""; s.Next(); last = string(s.Key()) {
			if string(s.Key()) < last {
				t.Fatalf("seed %d: %q comes after %q", seed, s.Key(), last)
			}
			f := s.Fingerprint()
			got[string(s.Key())+string(f[:])]++
		}
		if must(t, s.Err()); !maps.Equal(got, want) || s.Len() != int64(n) || s.Next() {
			t.Fatalf("seed %d: the %d entries that came back are not the %d that went in", seed, len(got), len(want))
		}
		if files, _ := os.ReadDir(s.Dir); len(files) > 0 {
			t.Fatalf("a crash would leave %s behind", files[0].Name())
		}
		s.Reset()
	}
}

func TestSorterThatCannotSpillSaysSo(t *testing.T) {
	s := &Sorter{Dir: t.TempDir() + "/gone", Limit: 1}
	if err := s.Add(row.Key("a"), row.Fingerprint{1}); err == nil {
		t.Fatal("no error")
	}
}

func TestOrderIsStable(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		var e Entries
		var want []int
		for i := range random.IntN(100 << (seed % 7)) {
			e.Add(row.Key(strings.Repeat("shared", int(seed%3))+randomKey(random)), row.Fingerprint{})
			want = append(want, i)
		}
		slices.SortStableFunc(want, func(a, b int) int { return bytes.Compare(e.Key(a), e.Key(b)) })
		if got := e.Order(); !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

func TestDifferencesAreThoseOfTwoMaps(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		sides := map[string][2]row.Fingerprint{}
		for range random.IntN(60) {
			sides[randomKey(random)] = [2]row.Fingerprint{{byte(random.IntN(3))}, {byte(random.IntN(3))}}
		}
		sorters := [2]Sorter{{Dir: t.TempDir(), Limit: 500}}
		var got, want []string
		for key, prints := range sides {
			for i, f := range prints {
				if f != (row.Fingerprint{}) {
					must(t, sorters[i].Add(row.Key(key), f))
				}
			}
			if prints[0] != prints[1] {
				want = append(want, fmt.Sprintf("%x %x %x", key, prints[0][:], prints[1][:]))
			}
		}
		must(t, Differences(&sorters[0], &sorters[1], func(key row.Key, a, b row.Fingerprint) error {
			got = append(got, fmt.Sprintf("%x %x %x", string(key), a[:], b[:]))
			return nil
		}))
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %q, want %q", seed, got, want)
		}
		sorters[0].Reset()
	}
}

func TestSumIsThatOfAMultiset(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var prints []row.Fingerprint
	var whole, first, second Sum
	for range 500 {
		prints = append(prints, randomPrint(random))
		whole.Add(prints[len(prints)-1])
	}
	random.Shuffle(len(prints), func(i, j int) { prints[i], prints[j] = prints[j], prints[i] })
	for i, f := range prints {
		[]*Sum{&first, &second}[i%2].Add(f)
	}
	if first.Merge(second); first != whole {
		t.Fatalf("in another order the sum is %v, not %v", first, whole)
	}
	for _, f := range prints {
		whole.Remove(f)
	}
	if whole != (Sum{}) {
		t.Fatalf("with all removed the sum is %v", whole)
	}
	// XOR alone would take two pairs of twins for the same.
	var a, b Sum
	for range 2 {
		a.Add(prints[0])
		b.Add(prints[1])
	}
	if a == b {
		t.Fatal("twins cancel out")
	}
}
