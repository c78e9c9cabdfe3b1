package httpapi

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"etlctl/internal/digest"
	"etlctl/internal/fault"
	"etlctl/internal/row"
)

// mostEmpty is how many pages in a row may be empty and yet promise more.
const mostEmpty = 100

// pass is one walk through all the pages of a URL.
type pass struct {
	pager
	// records is the path to them, and table the name under which they are also looked for.
	records, table string
	pages          *journal
	// vouched says that a person has declared every pass complete.
	vouched bool

	at    position
	began time.Time
	seen  map[uint64]bool
	// first is the hash of the first page's keys, and largest the most records that a page had.
	first          uint64
	count, largest int64
	number, empty  int
	// total is what the last page that told it said, or -1. moved says that it changed on the way.
	total int64
	moved bool
	// filled counts the pages that had records, and latest the records of the last of them. Both leave out a page 0.
	filled int
	latest int64
	// ranDry says that it ended with an empty page after those, as an API that is failing may also give.
	ranDry bool
}

// entry is what a pass keeps of a page besides its records.
type entry struct {
	Next  position  `json:"next"`
	Time  time.Time `json:"time"`
	Path  string    `json:"path,omitempty"`
	Keys  uint64    `json:"keys"`
	Count int64     `json:"count"`
	Total int64     `json:"total"`
}

func (s *pass) restart() {
	*s = pass{pager: s.pager, records: s.records, table: s.table, pages: s.pages, vouched: s.vouched, began: time.Now(), seen: map[uint64]bool{}, total: -1}
}

func (s *pass) note(e entry) {
	if s.number++; s.number == 1 {
		s.began, s.first = e.Time, e.Keys
	}
	if s.empty++; e.Count > 0 {
		s.empty, s.records = 0, e.Path
	}
	if !s.at.Done {
		if s.ranDry = e.Count == 0 && s.filled > 0; e.Count > 0 {
			s.filled, s.latest = s.filled+1, e.Count
		}
	}
	// The total of such a page is worth no more than its list.
	if e.Total >= 0 && !s.ranDry {
		s.moved, s.total = s.moved || s.total >= 0 && s.total != e.Total, e.Total
	}
	s.at, s.seen[e.Keys], s.count, s.largest = e.Next, true, s.count+e.Count, max(s.largest, e.Count)
}

// hash is the same for pages that have the same keys in the same order.
func (s *pass) hash(p *page) uint64 {
	h := xxh3.New()
	for _, record := range p.records {
		_, _ = h.Write(s.identity(record)) // a hash never fails
	}
	return h.Sum64()
}

func (s *pass) identity(record []byte) []byte {
	if key := keyOf(record, s.keys); key != nil {
		return fmt.Appendf(nil, "%q", key)
	}
	return record
}

func (s *pass) fetch(ctx context.Context, at position, retries int) (*page, reply, error) {
	u, err := s.url(at)
	if err != nil {
		return nil, reply{}, err
	}
	r, err := s.get(ctx, u, retries)
	if err != nil {
		return nil, reply{}, err
	}
	p, err := readPage(r, s.records, s.table)
	return p, r, err
}

// run reads the pages that the pass lacks. After an error it can be run again.
func (s *pass) run(ctx context.Context) error {
	for resumed := s.number > 0; !s.at.Done; resumed = false {
		asked := time.Now()
		p, r, err := s.fetch(ctx, s.at, s.retries)
		beyond := slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusGone, http.StatusRequestedRangeNotSatisfiable}, r.status)
		switch counted := s.style() == byOffset || s.style() == byPage; {
		case beyond && counted && s.reachedTotal():
			s.at.Done, err = true, nil
		case beyond && resumed: // its token has expired
			s.restart()
			err = s.pages.clear()
		case err == nil:
			if err = s.add(p, asked); err != nil {
				s.pages.forget()
			}
		}
		if err != nil {
			return err
		}
	}
	s.pages.forget()
	return s.addPageZero(ctx)
}

func (s *pass) add(p *page, asked time.Time) (err error) {
	e := entry{Time: asked, Path: p.path, Keys: s.hash(p), Count: int64(len(p.records))}
	if e.Total, err = p.total(s.Total); err != nil {
		return err
	}
	if e.Next, err = s.advance(s.at, p); err != nil {
		return err
	}
	switch {
	case e.Count > 0 && s.seen[e.Keys] && !(s.style() == byKey && e.Next.Done):
		return fault.Fail("check --paging and --page-param, and that --key is unique", "GET %s: page %d repeats the keys of an earlier one", shown(p.url), s.number+1)
	case s.isTold() && p.blank && s.endsInDoubt() && !s.vouched:
		return fault.Fail("run again later; if the API always ends so, give --assume-complete", "GET %s: page %d was promised, and the reply has no content", shown(p.url), s.number+1)
	case e.Count == 0 && s.empty == mostEmpty:
		return fault.Fail("check --next and --has-more", "GET %s: %d pages in a row are empty, and promise more", shown(p.url), mostEmpty)
	}
	return s.keep(e, p)
}

func (s *pass) reachedTotal() bool { return s.total >= 0 && s.count >= s.total }

// endsInDoubt reports whether nothing but an empty page could say that there are no more records: the last ones filled
// their page, and there is no total.
func (s *pass) endsInDoubt() bool { return s.filled > 0 && s.latest == s.largest && s.total < 0 }

func (s *pass) keep(e entry, p *page) error {
	if err := s.pages.add(e, slices.Concat([]byte("["), bytes.Join(p.records, []byte(",")), []byte("]"))); err != nil {
		return err
	}
	s.note(e)
	return nil
}

// addPageZero is for an API that numbers its pages from 0, and was asked from 1. Any other refuses the page, or
// repeats one.
func (s *pass) addPageZero(ctx context.Context) error {
	if s.style() != byPage || s.start.Query().Has(s.param()) || s.reachedTotal() {
		return nil
	}
	p, _, err := s.fetch(ctx, position{Value: "0"}, min(s.retries, 1))
	if err != nil || len(p.records) == 0 || s.seen[s.hash(p)] {
		return ctx.Err()
	}
	return s.keep(entry{Next: s.at, Path: p.path, Keys: s.hash(p), Count: int64(len(p.records)), Total: -1}, p)
}

// tally counts the keys of some passes, and returns one that comes with different records, or "".
func tally(ctx context.Context, passes ...*pass) (distinct int64, conflict string, err error) {
	var sorted digest.Sorter
	defer sorted.Reset()
	for _, s := range passes {
		if err := s.pages.eachRecord(ctx, func(_, _ int, record []byte) error {
			key := s.identity(record)
			if keyOf(record, s.keys) == nil { // it may come twice, and its text must reach no file
				key = fmt.Append(nil, sorted.Len())
			}
			return sorted.Add(key, xxh3.Hash128(record).Bytes())
		}); err != nil {
			return 0, "", err
		}
	}
	var last []byte
	var content row.Fingerprint
	for sorted.Next() {
		if !bytes.Equal(last, sorted.Key()) {
			distinct++
		} else if content != sorted.Fingerprint() && conflict == "" {
			conflict = string(last)
		}
		last, content = append(last[:0], sorted.Key()...), sorted.Fingerprint()
	}
	return distinct, conflict, sorted.Err()
}
