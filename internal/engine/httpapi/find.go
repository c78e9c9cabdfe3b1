package httpapi

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"etlctl/internal/engine/flat"
	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
)

// Find implements source.Finder. A key that the pages lack is gone only once its own URL or a second pass says so.
func (e *Engine) Find(ctx context.Context, q source.Query, keyRows *row.Chunk, emit source.Emit) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	keys := flat.Keys(keyRows)
	if t := e.fetched(); t != nil {
		if keys, err = t.Find(ctx, q, keys, emit); err != nil {
			return err
		}
	}
	// A record's own URL may show it with other fields than the list does. Then the list's form is worth a pass.
	unlike := map[string][]byte{}
	if e.client.RecordURL != "" {
		if keys, err = e.lookUpAll(ctx, q, keys, unlike, emit); err != nil {
			return err
		}
	}
	if len(keys) == 0 {
		return nil
	}
	if err := e.confirm(ctx); err != nil {
		return err
	}
	keys, err = e.fetched().Find(ctx, q, keys, emit)
	for i := 0; i < len(keys) && err == nil; i++ {
		if record := unlike[string(keys[i])]; record != nil {
			err = e.emitOne(ctx, q, record, emit)
		}
	}
	return err
}

// lookUpAll returns the keys whose records exist and lack some column, and puts those in unlike.
func (e *Engine) lookUpAll(ctx context.Context, q source.Query, keys []row.Key, unlike map[string][]byte, emit source.Emit) (rest []row.Key, err error) {
	for _, key := range keys {
		values, err := key.Tuple()
		if err != nil {
			return nil, err
		}
		texts := make([]string, len(values))
		for i, name := range e.binding.Key {
			texts[i] = values[q.By.Match(name)].String()
		}
		record, err := e.lookUp(ctx, texts)
		switch {
		case err != nil:
		case record == nil:
			err = e.proveLookups(ctx)
		case slices.ContainsFunc(q.Columns, func(c row.Column) bool { return flat.At(record, e.pathOf(c.Name)) == nil }):
			rest, unlike[string(key)] = append(rest, key), record
		default:
			err = e.emitOne(ctx, q, record, emit)
		}
		if err != nil {
			return nil, err
		}
	}
	return rest, nil
}

func (e *Engine) emitOne(ctx context.Context, q source.Query, record []byte, emit source.Emit) error {
	object := flat.NewObject(e.binding.Format.Fields, func() string { return "the reply of --record-url" })
	object.Text = record
	t := &flat.Table{Schema: e.schema.Closed(), Scan: func(_ context.Context, visit func(flat.Record) error) error { return visit(object) }}
	return t.Read(ctx, q, emit)
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

func (e *Engine) recordURL(names, key []string) (*url.URL, error) {
	used := map[int]bool{}
	filled := placeholder.ReplaceAllStringFunc(e.client.RecordURL, func(braced string) string {
		i := row.MatchName(names, braced[1:len(braced)-1])
		if used[i] = true; i < 0 {
			return ""
		}
		// A key of dots would lead up the path.
		return strings.NewReplacer("+", "%20", ".", "%2E").Replace(url.QueryEscape(key[i]))
	})
	if used[-1] || len(used) != len(names) || len(names) == 0 {
		return nil, fault.Fail("write it as in https://HOST/orders/{id}, and give --key", "--record-url must have each key column in braces, and nothing else")
	}
	return e.client.follow(e.client.home, filled)
}

// lookUp returns the record with a key, or nil if the API says that there is none.
func (e *Engine) lookUp(ctx context.Context, key []string) ([]byte, error) {
	u, err := e.recordURL(e.binding.Key, key)
	if err != nil {
		return nil, err
	}
	r, err := e.client.get(ctx, u, e.client.retries)
	if err != nil || r.status == http.StatusNotFound || r.status == http.StatusGone {
		return nil, err
	}
	if err := r.document(); err != nil {
		return nil, err
	}
	// The record is the reply, or is wrapped in it, alone or in a list.
	places := [][]byte{r.body, flat.At(r.body, e.binding.Format.Records)}
	for _, member := range flat.Members(r.body) {
		places = append(places, member)
	}
	for _, place := range places {
		if isList(place) {
			place = flat.At(place, "0")
		}
		if sameKey(keyOf(place, e.keyPaths()), key) {
			return place, nil
		}
	}
	if p, err := readPage(r, e.binding.Format.Records, e.name.Table); err == nil && len(p.records) == 0 {
		return nil, nil
	}
	return nil, fault.Fail("check --record-url, which must answer 404 or an empty list for a record that is gone", "GET %s: the reply is not the record that was asked for", shown(u))
}

// sameKey takes two spellings of a time for the same.
func sameKey(a, b []string) bool {
	return slices.EqualFunc(a, b, func(x, y string) bool {
		s, t := row.Parse(row.Instant, []byte(x)), row.Parse(row.Instant, []byte(y))
		return x == y || s.Kind == row.Instant && t.Kind == row.Instant && s.Int == t.Int
	})
}

// proveLookups fails if the URL of one record finds none of the first few that are listed: a misspelt one would
// confirm any delete.
func (e *Engine) proveLookups(ctx context.Context) error {
	const tries = 3
	if e.lookupsWork {
		return nil
	}
	if err := e.fetchWhole(ctx, 1); err != nil {
		return err
	}
	tried := 0
	err := e.whole[0].pages.eachRecord(ctx, func(_, _ int, record []byte) (err error) {
		if key := keyOf(record, e.keyPaths()); key != nil {
			record, err = e.lookUp(ctx, key)
			e.lookupsWork, tried = record != nil, tried+1
		}
		if err == nil && (e.lookupsWork || tried == tries) {
			return flat.ErrEnough
		}
		return err
	})
	if err != nil && !errors.Is(err, flat.ErrEnough) {
		return err
	}
	if e.lookupsWork || tried == 0 {
		return nil
	}
	return fault.Fail("check --record-url", "the URL of one record does not find those that the API lists, so it cannot confirm a delete")
}
