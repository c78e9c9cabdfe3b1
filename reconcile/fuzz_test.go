package reconcile

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"etlctl/internal/row"
)

// fuzzed returns two tables that differ in every way.
func fuzzed() (from, to *Table) {
	var a, b []entry
	for i := range 300 {
		a = append(a, entry{row.TextValue(fmt.Sprint(i)), 0})
		b = append(b, entry{row.TextValue(fmt.Sprint(i + 1)), int64(i / 297)})
	}
	return fixed(termsFor(row.Text), a), fixed(termsFor(row.Text), b)
}

// resealed gives a file the checksum of its content, so that damage gets past that.
func resealed(file []byte) []byte {
	content := slices.Clone(file[:max(0, len(file)-sha256.Size)])
	sum := sha256.Sum256(content)
	return append(content, sum[:]...)
}

func FuzzDigestFile(f *testing.F) {
	from, _ := fuzzed()
	whole := fileOf(f, from, 10)
	f.Add(whole)
	for _, at := range []int{0, 9, 11, 15, 19, 23, 24, 50, 90, 200, len(whole) / 2, len(whole) - 99, len(whole) - 1} {
		f.Add(whole[:at])
		f.Add(slices.Concat(whole[:at], []byte{whole[at] ^ 0x81}, whole[at+1:]))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := ReadDigest(bytes.NewReader(file)); (err == nil) != bytes.Equal(file, whole) && !bytes.Equal(file, resealed(file)) {
			t.Fatalf("a file with a wrong checksum: %v", err)
		}
		d, err := ReadDigest(bytes.NewReader(resealed(file)))
		if err != nil || len(d.Contract.Schema) != 2 {
			return
		}
		_, to := fuzzed()
		to.Terms = d.Contract.Terms()
		if _, r, err := differences(d, to); err == nil && r.Equal() && r.InFlight+r.Tolerated == 0 {
			t.Fatal("equal")
		}
	})
}

func TestAnotherReleasesContractNamesTheField(t *testing.T) {
	from, _ := fuzzed()
	for field, edit := range map[string][2]string{"canonicalVersion": {`Version":1`, `Version":9`}, "keyEncoding": {"ids/1", "ids/2"},
		"hash": {"xxh3-128", "sha1-160"}, "partitioning": {"16^3", "16^4"}, "formatVersion": {fileMagic + "\x00\x01", fileMagic + "\x00\x02"}} {
		file := resealed(bytes.Replace(fileOf(t, from, 1), []byte(edit[0]), []byte(edit[1]), 1))
		if _, err := ReadDigest(bytes.NewReader(file)); err == nil || !strings.Contains(err.Error(), "contract mismatch in "+field) {
			t.Errorf("%s: %v", field, err)
		}
	}
}

// reframed gives a stream's frames the checksums of their content.
func reframed(stream []byte) []byte {
	var out bytes.Buffer
	w := newWire(nil, &out)
	for rest := stream[min(len(stream), len(greeting)):]; len(rest) > 1; {
		size, n := binary.Uvarint(rest[1:])
		if n <= 0 || size > uint64(len(rest)) || 1+n+int(size)+4 > len(rest) || w.send(rest[0], rest[1+n:][:size]) != nil {
			break
		}
		rest = rest[1+n+int(size)+4:]
	}
	return out.Bytes()
}

func addDamaged(f *testing.F, stream []byte) {
	f.Add(stream)
	for at := 0; at < len(stream); at += 1 + len(stream)/60 {
		f.Add(stream[:at])
		f.Add(slices.Concat(stream[:at], []byte{stream[at] ^ 0x41}, stream[at+1:]))
	}
}

func recorded(f *testing.F) *talk {
	from, to := fuzzed()
	found, heard, err := overStream(from, to, true)
	if err != nil || len(found) != 4 {
		f.Fatalf("%v, %v", found, err)
	}
	return heard
}

func FuzzReplies(f *testing.F) {
	whole := recorded(f).replies.Bytes()
	addDamaged(f, whole)
	f.Fuzz(func(t *testing.T, replies []byte) {
		_, to := fuzzed()
		if _, _, err := overLink(NewLink(bytes.NewReader(replies), io.Discard), to, true); err == nil && !bytes.HasPrefix(replies, whole) &&
			!bytes.HasPrefix(replies, reframed(replies)) {
			t.Fatal("damage went unnoticed")
		}
		_, to = fuzzed()
		if _, r, err := overLink(NewLink(bytes.NewReader(reframed(replies)), io.Discard), to, true); err == nil && r.Equal() {
			t.Fatal("equal")
		}
	})
}

func FuzzRequests(f *testing.F) {
	addDamaged(f, recorded(f).requests.Bytes())
	f.Fuzz(func(t *testing.T, requests []byte) {
		from, _ := fuzzed()
		sound := reframed(requests)
		if err := Serve(context.Background(), bytes.NewReader(requests), io.Discard, oneTable{from}); err == nil && !bytes.Equal(requests, sound) && len(requests) > len(sound) {
			t.Fatal("damage went unnoticed")
		}
		var replies bytes.Buffer
		_ = Serve(context.Background(), bytes.NewReader(sound), &replies, oneTable{from}) // it may refuse, in frames that can be read
		if !bytes.Equal(replies.Bytes(), reframed(replies.Bytes())) {
			t.Fatal("the replies are malformed")
		}
	})
}
