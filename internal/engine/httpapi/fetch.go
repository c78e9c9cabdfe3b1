package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"net/url"

	"github.com/zeebo/xxh3"

	"etlctl/internal/fault"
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
	s = &pass{pager: pager{e.client, start, e.keyPaths()}, records: e.binding.Format.Records, table: e.name.Table, vouched: e.binding.Checks.Complete}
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
	if err := e.fetchWhole(ctx, 1); err != nil || !e.shifts() && !(e.whole[0].ranDry && e.whole[0].endsInDoubt()) {
		return err
	}
	return e.fetchWhole(ctx, 2)
}
