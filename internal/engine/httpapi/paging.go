package httpapi

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"

	"etlctl/internal/engine/flat"
	"etlctl/internal/fault"
)

// Styles of paging.
const (
	byLink   = "link"
	byCursor = "cursor"
	byKey    = "key"
	byOffset = "offset"
	byPage   = "page"
	unpaged  = "none"
)

// position is where a pass goes on. The zero position is its start.
type position struct {
	// Value is that of the paging parameter.
	Value string `json:"value,omitempty"`
	// Link lacks the parameters that it shares with the source's URL, which may be secret. Shared names them.
	Link   string   `json:"link,omitempty"`
	Shared []string `json:"shared,omitempty"`
	Done   bool     `json:"done,omitempty"`
}

func (at position) first() bool { return at.Link+at.Value == "" }

// pager walks the pages of one URL.
type pager struct {
	*client
	start *url.URL
	// keys are the paths of the key's fields.
	keys []string
}

func (g *pager) style() string {
	if g.Paging == "" && g.Next != "" && g.PageParam != "" {
		return byCursor
	}
	return cmp.Or(g.Paging, byLink)
}

// isTold reports whether each page says where the next one is, and so whether there is one.
func (g *pager) isTold() bool { return g.style() == byLink || g.style() == byCursor }

func (g *pager) param() string {
	return cmp.Or(g.PageParam, map[string]string{byLink: "cursor", byCursor: "cursor", byKey: "after", byOffset: "offset", byPage: "page"}[g.style()])
}

// withParam sets one parameter, and leaves the others as they are spelled.
func withParam(u *url.URL, name, value string) *url.URL {
	out := *u
	if query := u.Query(); query.Has(name) {
		query.Set(name, value)
		out.RawQuery = query.Encode()
	} else if out.RawQuery = (url.Values{name: {value}}).Encode(); u.RawQuery != "" {
		out.RawQuery = u.RawQuery + "&" + out.RawQuery
	}
	return &out
}

// value is the paging parameter at a position. The source's URL may give the first.
func (g *pager) value(at position) string {
	return cmp.Or(at.Value, g.start.Query().Get(g.param()), map[string]string{byOffset: "0", byPage: "1"}[g.style()])
}

func (g *pager) url(at position) (*url.URL, error) {
	if at.Link != "" {
		u, err := g.follow(g.start, at.Link)
		for i := 0; i < len(at.Shared) && err == nil; i++ {
			u = withParam(u, at.Shared[i], g.start.Query().Get(at.Shared[i]))
		}
		return u, err
	}
	u := *g.start
	u.User = nil
	if g.PageSize > 0 {
		u = *withParam(&u, cmp.Or(g.SizeParam, "limit"), strconv.FormatInt(g.PageSize, 10))
	}
	if value := g.value(at); value != "" {
		return withParam(&u, g.param(), value), nil
	}
	return &u, nil
}

func (g *pager) linkTo(p *page, link string) (position, error) {
	u, err := g.follow(p.url, link)
	if err != nil {
		return position{}, err
	}
	var at position
	query := u.Query()
	for name, values := range g.start.Query() {
		if len(values) == 1 && slices.Equal(values, query[name]) {
			at.Shared = append(at.Shared, name)
			query.Del(name)
			u.RawQuery = query.Encode()
		}
	}
	slices.Sort(at.Shared)
	at.Link = u.String()
	return at, nil
}

// advance returns the position after a page. Only the API's own word or an empty page ends a pass: a short page may
// be one that the server has capped.
func (g *pager) advance(at position, p *page) (position, error) {
	more := flat.At(p.body, g.More)
	switch {
	case g.style() == unpaged:
		return position{Done: true}, nil
	case g.More != "" && more == nil && (len(p.records) > 0 || !at.first()):
		return at, fault.Fail("check --has-more; if that is right, run again later", "GET %s: the reply has no %s", shown(p.url), g.More)
	case g.More != "" && !truthy(more):
		return position{Done: true}, nil
	case g.isTold():
		return g.told(at, p)
	case len(p.records) == 0 && g.More == "":
		return position{Done: true}, nil
	case g.style() == byKey:
		return g.afterKey(at, p)
	}
	n, err := strconv.ParseInt(g.value(at), 10, 64)
	if err != nil {
		return at, fault.Fail("take it out of --source", "the parameter %s of the URL is not a number", g.param())
	}
	step := map[string]int{byOffset: len(p.records), byPage: 1}[g.style()]
	return position{Value: strconv.FormatInt(n+int64(step), 10)}, nil
}

func (g *pager) afterKey(at position, p *page) (position, error) {
	if len(p.records) == 0 {
		return at, nil
	}
	last := keyOf(p.records[len(p.records)-1], g.keys)
	if len(last) != 1 {
		return at, fault.Fail("give one column as --key", "GET %s: paging by key needs a key of one field, in each record", shown(p.url))
	}
	// An API whose bound is inclusive ends with the last record by itself.
	return position{Value: last[0], Done: last[0] == at.Value && len(p.records) == 1}, nil
}

// told follows the page's own link or token.
func (g *pager) told(at position, p *page) (position, error) {
	next, hints := p.text(g.Next), p.hints(nextName)
	if g.Next == "" && g.style() == byLink {
		next = p.linked()
		if i := slices.IndexFunc(hints, func(path string) bool { return linkValue.MatchString(p.text(path)) }); next == "" && i >= 0 {
			next = p.text(hints[i])
		}
	}
	switch unsaid := g.Next == "" && len(p.header.Values("Link")) == 0 || g.Next != "" && flat.At(p.body, g.Next) == nil; {
	case next == "" && g.More != "":
		return at, fault.Fail("check --next", "GET %s: the reply says that there is more, and not where", shown(p.url))
	case next == "" && unsaid && len(hints) > 0 && at.first():
		return at, fault.Fail("say how to get them with --paging, --next and --page-param; if there are none, give --paging none",
			"GET %s: the reply's %s speaks of further pages", shown(p.url), hints[0])
	case next == "", next == at.Value && len(p.records) == 0:
		return position{Done: true}, nil
	case g.style() == byCursor || g.Paging == "" && g.Next != "" && !linkValue.MatchString(next):
		return position{Value: next}, nil
	}
	return g.linkTo(p, next)
}
