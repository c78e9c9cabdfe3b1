package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/zeebo/xxh3"

	"etlctl/internal/engine/flat"
	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
)

// keyPaths are where the key's fields are in a record.
func (e *Engine) keyPaths() (paths []string) {
	for _, name := range e.binding.Key {
		paths = append(paths, e.pathOf(name))
	}
	return paths
}

func (e *Engine) pathOf(column string) string { return cmp.Or(e.binding.Format.Fields[column], column) }

// newPass goes on with the pass that an earlier run left in dir, if there is one.
func (e *Engine) newPass(start *url.URL, dir string) (s *pass, err error) {
	s = &pass{pager: pager{e.client, start, e.keyPaths()}, records: e.binding.Format.Records, table: e.name.Table}
	s.restart()
	if s.pages, err = openJournal(dir, xxh3.HashString(fmt.Sprint(start, e.client.API, e.client.Pages, s.keys, s.records)), s.note); err != nil {
		return nil, err
	}
	e.journals = append(e.journals, s.pages)
	return s, nil
}

// fetchWhole sees to it that there are n whole passes, or two if the first shows that its pages have shifted.
func (e *Engine) fetchWhole(ctx context.Context, n int) error {
	if e.checked && len(e.whole) >= n {
		return nil
	}
	e.checked = false
	if err := e.finishPass(ctx, 0); err != nil {
		return err
	}
	first := e.whole[0]
	distinct, conflict, err := tally(ctx, first)
	if err != nil {
		return err
	}
	shifted := first.moved || distinct < first.total || conflict != "" || distinct < first.count && first.style() != byKey
	if len(e.binding.Key) == 0 {
		err = shortfall(first, distinct, first.total) // without a key, two passes cannot be put together
	} else if shifted || n > 1 {
		err = e.fetchSecond(ctx, conflict)
	}
	e.checked = err == nil
	return err
}

// fetchSecond fails where the second pass has the fault of the first, which then was not bad luck.
func (e *Engine) fetchSecond(ctx context.Context, conflict string) error {
	if err := e.finishPass(ctx, 1); err != nil {
		return err
	}
	first, second := e.whole[0], e.whole[1]
	if _, again, err := tally(ctx, second); err != nil {
		return err
	} else if again != "" && again == conflict {
		return fault.Fail("give a --key that is unique", "more than one record has the key %s, in each of two passes", conflict)
	}
	distinct, _, err := tally(ctx, first, second)
	return cmp.Or(err, shortfall(second, distinct, min(first.total, second.total)))
}

func shortfall(s *pass, distinct, total int64) error {
	if distinct >= total {
		return nil
	}
	return fault.Fail("check the paging settings, and that the API's order is stable; if its count is only an estimate, give --total none",
		"%s counts %d records, and its pages had %d", shown(s.start), total, distinct)
}

func (e *Engine) finishPass(ctx context.Context, i int) error {
	if i == len(e.whole) {
		// Kept pages grow old, and must not undo what a cursor brings meanwhile.
		dir := e.binding.Dir
		if i > 0 || e.binding.Hides || !e.binding.Since.IsNull() {
			dir = ""
		}
		s, err := e.newPass(e.client.home, dir)
		if err != nil {
			return err
		}
		e.whole = append(e.whole, s)
	}
	return e.whole[i].run(ctx)
}

// shifts reports whether a record can be missed because another was removed. A token or a link may be an offset in
// disguise.
func (e *Engine) shifts() bool { return e.client.Paging != byKey }

// confirm sees to it that a key which the whole passes lack is really gone.
func (e *Engine) confirm(ctx context.Context) error {
	if e.shifts() {
		return e.fetchWhole(ctx, 2)
	}
	return e.fetchWhole(ctx, 1)
}

// scan gives each page a header of its own, by which a key that comes twice in one is told from a shifted one.
func (e *Engine) scan(passes ...*pass) flat.Scan {
	fields := e.binding.Format.Fields
	return func(ctx context.Context, visit func(flat.Record) error) error {
		var page, number int
		var object *flat.Object
		place := func() string { return fmt.Sprintf("page %d record %d", page, number) }
		for _, s := range passes {
			if err := s.pages.eachRecord(ctx, func(p, n int, record []byte) error {
				if page, number = p, n; n == 1 {
					object = flat.NewObject(fields, place)
				}
				object.Text = record
				return visit(object)
			}); err != nil {
				return err
			}
		}
		return nil
	}
}

// view names one or two passes.
type view [2]*pass

func (e *Engine) table(passes ...*pass) *flat.Table {
	var v view
	if copy(v[:], passes); e.views[v] == nil {
		e.views[v] = &flat.Table{Schema: e.schema, Scan: e.scan(passes...), Supersedes: true}
	}
	return e.views[v]
}

// fetched returns the most complete table that needs no request, or nil.
func (e *Engine) fetched() *flat.Table {
	switch {
	case e.checked:
		return e.table(e.whole...)
	case e.recent != nil && e.recent.at.Done:
		return e.table(e.recent)
	}
	return nil
}

// viewFor fetches what a query needs. It keeps a search for the cursor's highest value behind the start of the pass,
// since a record on an early page may have changed while the later ones were read.
func (e *Engine) viewFor(ctx context.Context, q *source.Query) (*flat.Table, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var since row.Value
	switch {
	case e.checked || e.client.SinceParam == "" || len(q.By) != 1 || row.MatchName(q.By.Names(), e.binding.Cursor) != 0:
	case q.From != nil:
		since = q.From[0]
	case q.Order == source.Descending:
		since = e.binding.Since
	case q.Nulls == source.OnlyNulls:
		since = e.since
	}
	var s *pass
	if since.IsNull() {
		if err := e.fetchWhole(ctx, 1); err != nil {
			return nil, err
		}
		s = e.whole[0]
	} else if err := e.fetchRecent(ctx, since, q.By[0].Type.Kind); err != nil {
		return nil, err
	} else {
		s = e.recent
	}
	if q.Order == source.Descending && q.Through != nil && q.Through[0].Kind.IsTime() && q.Through[0].Kind != row.Date {
		through := q.Through[0]
		through.Int -= max(0, time.Since(s.began).Microseconds())
		q.Through = row.Tuple{through}
	}
	return e.fetched(), nil
}

func (e *Engine) fetchRecent(ctx context.Context, since row.Value, kind row.Kind) (err error) {
	if kind.IsTime() {
		since = row.Convert(since, row.Instant)
	} else {
		since = row.Convert(since, row.Int)
	}
	if e.recent == nil || since.Int < e.since.Int {
		if e.recent, err = e.newPass(withParam(e.client.home, e.client.SinceParam, spell(since, kind)), ""); err != nil {
			return err
		}
		e.since = since
	}
	return e.recent.run(ctx)
}

// spell writes a bound as the cursor's values are written, and one step early, since the API may take it as exclusive.
func spell(since row.Value, kind row.Kind) string {
	switch kind {
	case row.Date:
		return row.Time(since.Int - row.Day).Format(time.DateOnly)
	case row.Timestamp:
		return row.Time(since.Int - row.Second).Format("2006-01-02T15:04:05")
	case row.Instant:
		return row.Time(since.Int - row.Second).Format(time.RFC3339)
	}
	return fmt.Sprint(max(0, since.Int-1))
}
