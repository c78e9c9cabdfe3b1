package state

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"etlctl/internal/digest"
	"etlctl/internal/row"
	"etlctl/internal/source"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) *Store {
	return Dir{Path: t.TempDir(), Patience: time.Second}.Store(source.Name{Table: "t"})
}

type record struct {
	print row.Fingerprint
	tag   byte
}

// model is what a store should hold.
type model map[string]record

// put makes the same change in the model and the store. layered sends it to the recent layer, as a large table would.
func (m model) put(tx *Tx, changes map[string]row.Fingerprint, layered bool) error {
	var e digest.Entries
	want := 0
	for key, f := range changes {
		e.Add(row.Key(key), f)
		old, was := m[key]
		if was {
			want++
		}
		if m[key] = (record{f, old.tag}); f == (row.Fingerprint{}) {
			delete(m, key)
		}
	}
	tx.Sum.Count += smallTable
	present, err := tx.Put(&e, !layered)
	if tx.Sum.Count -= smallTable; err == nil && present != want {
		return fmt.Errorf("Put found %d keys, want %d", present, want)
	}
	return err
}

var errWrong = errors.New("the store is wrong")

// check walks the whole store, and then seeks the probes, which are in order.
func (m model) check(tx *Tx, probes []string) error {
	got, w := model{}, tx.Walk(nil)
	var keys []string
	for ; w.Valid() && len(keys) <= len(m); w.Next() {
		keys, got[string(w.Key)] = append(keys, string(w.Key)), record{w.Fingerprint, w.Tag}
	}
	if w.Err() != nil {
		return w.Err()
	}
	if !maps.Equal(got, m) || len(keys) != len(m) || !slices.IsSorted(keys) {
		return fmt.Errorf("%w: a walk gives %d entries, which are not the %d wanted, in order", errWrong, len(keys), len(m))
	}
	var sum digest.Sum
	tagged := map[byte]int64{}
	for _, r := range m {
		sum.Add(r.print)
		tagged[r.tag]++
	}
	for tag := byte(1); tag < 4; tag++ {
		if sum != tx.Sum || tagged[tag] != tx.Tagged[tag] {
			return fmt.Errorf("%w: the totals are %v and %v, want %v and %v", errWrong, tx.Sum, tx.Tagged, sum, tagged)
		}
	}
	w = tx.Walk(nil)
	for _, probe := range probes {
		at, want := slices.BinarySearch(keys, probe)
		for _, w := range []*Walker{w, tx.Walk(row.Key(probe))} {
			if found := w.Seek(row.Key(probe)); w.Err() != nil {
				return w.Err()
			} else if found != want || w.Valid() != (at < len(keys)) || w.Valid() && string(w.Key) != keys[at] {
				return fmt.Errorf("%w: seeking %.40q goes astray", errWrong, probe)
			}
		}
	}
	return nil
}

// spellings turn a number into a key.
var spellings = map[string]func(n int) string{
	"short":       func(n int) string { return string([]byte{1, byte(n >> 8), byte(n)}) },
	"prefixes":    func(n int) string { return fmt.Sprint(n) },
	"long":        func(n int) string { return fmt.Sprint(n) + strings.Repeat("x", n%10/9*n*3) },
	"long-shared": func(n int) string { return strings.Repeat("s", 150) + fmt.Sprint(n) },
	// bbolt's own keys end at 32 KB.
	"huge": func(n int) string { return strings.Repeat("h", n%150/140*(32_760+n%150%16)) + fmt.Sprint(n%150) },
}

func TestFingerprintsBehaveLikeAMap(t *testing.T) {
	for name, spell := range spellings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(2) {
				s, m, random := newStore(t), model{}, rand.New(rand.NewPCG(seed, 0))
				for step := range 40 {
					if err := m.step(t, s, random, spell); err != nil {
						t.Fatalf("seed %d, step %d: %v", seed, step, err)
					}
				}
			}
		})
	}
}

// step does something at random to a run of keys, or to keys all over, and checks the result.
func (m model) step(t *testing.T, s *Store, random *rand.Rand, spell func(int) string) (err error) {
	changes, action := map[string]row.Fingerprint{}, random.IntN(20)
	from, stride, removed := random.IntN(1500), []int{1, 1, 37}[random.IntN(3)], []int{0, 3, 10}[random.IntN(3)]
	for i := range []int{1, 20, 700}[random.IntN(3)] {
		f := row.Fingerprint{1, 15: byte(random.IntN(3))}
		if random.IntN(10) < removed {
			f = row.Fingerprint{}
		}
		changes[spell((from+i*stride)%1500)] = f
	}
	probes := slices.Sorted(maps.Keys(changes))
	if action < 3 {
		err = s.Tidy(t.Context())
	} else {
		err = s.Update(t.Context(), func(tx *Tx) error {
			switch {
			case action < 4:
				clear(m)
				return tx.Restart(Live)
			case action < 8:
				var e digest.Entries
				tag := byte(1 + random.IntN(3))
				for key := range changes {
					if e.Add(row.Key(key), row.Fingerprint{}); m[key] != (record{}) {
						m[key] = record{m[key].print, tag}
					}
				}
				return tx.Claim(&e, tag)
			}
			return errors.Join(m.put(tx, changes, action < 12), m.check(tx, nil))
		})
	}
	return errors.Join(err, s.View(t.Context(), func(tx *Tx) error {
		if action < 3 && tx.Recent != 0 {
			return fmt.Errorf("Tidy has left %d recent entries", tx.Recent)
		}
		return m.check(tx, probes[:min(len(probes), 50)])
	}))
}

func TestTidyFoldsALargeLayerInSteps(t *testing.T) {
	s, m := newStore(t), model{}
	for round := range 2 {
		changes := map[string]row.Fingerprint{}
		for n := range StepEntries / 5 {
			changes[fmt.Sprint(n*(round+1))] = row.Fingerprint{byte((n + round) % 7)}
		}
		must(t, s.Update(t.Context(), func(tx *Tx) error { return m.put(tx, changes, round == 1) }))
	}
	before, err := s.Load(t.Context())
	must(t, errors.Join(err, s.Tidy(t.Context())))
	must(t, s.View(t.Context(), func(tx *Tx) error {
		if before.Recent <= StepEntries/8 || !before.Untidy() || tx.Recent != 0 {
			t.Errorf("the recent layer went from %d entries to %d", before.Recent, tx.Recent)
		}
		return m.check(tx, nil)
	}))
}

func TestFailedUpdateChangesNothing(t *testing.T) {
	s, m := newStore(t), model{}
	must(t, s.Update(t.Context(), func(tx *Tx) error { return m.put(tx, map[string]row.Fingerprint{"a": {1}}, false) }))
	if err := s.Update(t.Context(), func(tx *Tx) error { return errors.Join(tx.Restart(Reading), errWrong) }); !errors.Is(err, errWrong) {
		t.Fatalf("got %v", err)
	}
	must(t, s.View(t.Context(), func(tx *Tx) error { return m.check(tx, nil) }))
}

func TestFillStopsAtAKeyThatComesTwice(t *testing.T) {
	var sorter digest.Sorter
	for _, key := range []string{"c", "b", "a", "b"} {
		must(t, sorter.Add(row.Key(key), row.Fingerprint{1}))
	}
	twice, err := newStore(t).Fill(t.Context(), &sorter, func(*Table) error { return nil })
	if must(t, err); string(twice) != "b" {
		t.Fatalf("got %q", twice)
	}
}
