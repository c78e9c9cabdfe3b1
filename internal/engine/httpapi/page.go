package httpapi

import (
	"bytes"
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"etlctl/internal/engine/flat"
	"etlctl/internal/fault"
	"etlctl/internal/row"
)

// page is a reply that has records.
type page struct {
	reply
	records [][]byte
	// path is where they were found.
	path string
	// blank says that it has no list, nor anything else: it is null, or of status 204.
	blank bool
}

// usualLists are where records are looked for without --records.
var usualLists = []string{"data", "items", "results", "records", "value", "rows"}

func isList(value []byte) bool { return len(value) > 0 && value[0] == '[' }

// truthy is false for what an API writes to say no or nothing.
func truthy(value []byte) bool {
	return !slices.Contains([]string{"", "null", "false", "0", `""`, "[]", "{}"}, string(value))
}

// document checks that a reply is JSON, and no error in disguise.
func (r *reply) document() error {
	if err := r.failure(); err != nil {
		return err
	}
	if r.body = bytes.TrimSpace(bytes.TrimPrefix(r.body, []byte("\uFEFF"))); r.status == http.StatusNoContent {
		r.body = []byte("[]")
	}
	if err := flat.CheckJSON(r.body, func() string { return "GET " + shown(r.url) }); err != nil {
		return fault.New(fault.Failed, err, "it may be an error page or a login page: check the URL and --header, or run again later")
	}
	return nil
}

// complaint returns the member by which a document says that it is an error, or "".
func complaint(document []byte) string {
	for name, value := range flat.Members(document) {
		switch text := strings.ToLower(string(value)); strings.ToLower(string(name)) {
		case "error", "errors", "error_code", "errorcode", "error_message", "errormessage":
			if truthy(value) {
				return string(name)
			}
		case "ok", "success", "status":
			if text == "false" || text == `"error"` || text == `"fail"` || text == `"failed"` {
				return string(name)
			}
		}
	}
	return ""
}

// readPage finds a reply's records: at path, or else in one of the usual places or under the table's name.
func readPage(r reply, path, table string) (*page, error) {
	if err := r.document(); err != nil {
		return nil, err
	}
	if member := complaint(r.body); member != "" {
		return nil, fault.Fail("check the URL and --header, or run again later", "GET %s: the reply is an error, by its member %q", shown(r.url), member)
	}
	places := []string{path}
	if path == "" {
		places = slices.Concat(places, usualLists, []string{table})
	}
	for _, place := range places {
		// Some servers write an empty list as null.
		list := flat.At(r.body, place)
		if r.status == http.StatusNoContent || isList(list) || string(list) == "null" && flat.At(r.body, "message") == nil && (path != "" || place == "") {
			p := &page{reply: r, path: place, blank: r.status == http.StatusNoContent || string(r.body) == "null"}
			for _, record := range flat.Members(list) {
				p.records = append(p.records, record)
			}
			return p, nil
		}
	}
	return nil, fault.Fail("give the path to the list with --records; if that is right, the reply is an error page",
		"GET %s: the reply has no list of records at %s", shown(r.url), cmp.Or(path, "its top, or in "+strings.Join(usualLists, ", ")))
}

var (
	nextName  = regexp.MustCompile(`(?i)(^|[._@])(next[a-z_]*|has_?more|has_?next[a-z_]*|more|(end_?)?cursor|continuation[a-z_]*)$`)
	totalName = regexp.MustCompile(`(?i)(^|\.)total(_?(count|records|items|results|entries))?$`)
	linkValue = regexp.MustCompile(`^(https?://|[/?])`)
	// linkEntry is one link of a Link header, and nextRelation finds rel="next" in its parameters.
	linkEntry    = regexp.MustCompile(`<([^>]*)>((?:[^<"]|"[^"]*")*)`)
	nextRelation = regexp.MustCompile(`(?i);\s*rel\s*=\s*(next\b|"([^"]* )?next( [^"]*)?")`)
)

// hints returns the paths beside the records whose names match, and whose values say something.
func (p *page) hints(name *regexp.Regexp) (paths []string) {
	var walk func(document []byte, prefix string, depth int)
	walk = func(document []byte, prefix string, depth int) {
		for member, value := range flat.Members(document) {
			switch path := prefix + string(member); {
			case value[0] == '{' && depth < 3:
				walk(value, path+".", depth+1)
			case name.MatchString(strings.TrimSuffix(path, ".href")) && truthy(value) && !isList(value):
				paths = append(paths, path)
			}
		}
	}
	if !isList(p.body) {
		walk(p.body, "", 1)
	}
	return paths
}

// text returns the value at a path as a parameter takes it; "" for none.
func (p *page) text(path string) string {
	value := flat.At(p.body, path)
	if v := flat.ValueOf(value); path != "" && truthy(value) {
		return v.String()
	}
	return ""
}

func (p *page) linked() string {
	for _, m := range linkEntry.FindAllStringSubmatch(strings.Join(p.header.Values("Link"), ","), -1) {
		if nextRelation.MatchString(m[2]) {
			return m[1]
		}
	}
	return ""
}

// total returns how many records the page says there are in all, or -1.
func (p *page) total(path string) (int64, error) {
	text := p.header.Get("X-Total-Count")
	switch hints := p.hints(totalName); {
	case path == "none":
		return -1, nil
	case path != "":
		text = flat.ValueOf(flat.At(p.body, path)).String()
	case len(hints) > 0:
		text = p.text(hints[0])
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil && path != "" && len(p.records) > 0 {
		return -1, fault.Fail("check --total", "GET %s: the reply has no count at %s", shown(p.url), path)
	} else if err != nil {
		return -1, nil
	}
	return n, nil
}

// keyOf returns the texts of a record's key fields, which are at the paths; nil if it lacks one.
func keyOf(record []byte, paths []string) (key []string) {
	for _, path := range paths {
		value := flat.At(record, path)
		if value == nil {
			for name, member := range flat.Members(record) {
				if row.MatchName([]string{string(name)}, path) == 0 {
					value = member
				}
			}
		}
		v := flat.ValueOf(value)
		if v.IsNull() {
			return nil
		}
		key = append(key, v.String())
	}
	return key
}
