package httpapi_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"etlctl/internal/clitest"
	"etlctl/internal/testdb"
)

func TestMain(m *testing.M) { clitest.Main(m) }

type item struct {
	ID      int    `json:"id"`
	Name    string `json:"name"`
	Updated string `json:"updated_at"`
}

const longAgo = "2020-01-01T00:00:00Z"

// api serves its items at /items in every style of paging at once, and each at /items/ID.
type api struct {
	*clitest.Pair
	url string

	mu    sync.Mutex
	items []item
	// most is the cap on a page, and firstPage the number of the first.
	most, firstPage int
	// says are the members that a page has besides its data: token, link, total or more; or header for a Link header.
	says string
	// before sees each request first, and returns true if it has answered it.
	before   func(w http.ResponseWriter, r *http.Request) bool
	requests []string
}

func newAPI(t *testing.T, target string, items int) *api {
	t.Parallel()
	a := &api{most: 10, firstPage: 1}
	for id := 1; id <= items; id++ {
		a.items = append(a.items, item{id, fmt.Sprint("n", id), longAgo})
	}
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	db := testdb.Get(t, target).NewDB(t)
	a.url = server.URL
	a.Pair = &clitest.Pair{CLI: clitest.New(t).With("ETLCTL_SOURCE="+a.url+"/items", "ETLCTL_TARGET="+db.URL, "ETLCTL_KEY=id"), Target: db}
	return a
}

// set changes the server between runs, and forgets its requests.
func (a *api) set(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
	a.requests = nil
}

func (a *api) remove(ids ...int) {
	a.items = slices.DeleteFunc(a.items, func(it item) bool { return slices.Contains(ids, it.ID) })
}

// asked counts the requests that have a text in them.
func (a *api) asked(text string) (n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range a.requests {
		if strings.Contains(r, text) {
			n++
		}
	}
	return n
}

func (a *api) inStep() {
	a.T.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	var want []string
	for _, it := range a.items {
		want = append(want, fmt.Sprint(it.ID, "|", it.Name))
	}
	a.TargetHas("SELECT id, name FROM items", want...)
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.requests = append(a.requests, r.URL.String()); a.before != nil && a.before(w, r) {
		return
	}
	if r.URL.Path != "/items" {
		i := slices.IndexFunc(a.items, func(it item) bool { return r.URL.Path == fmt.Sprint("/items/", it.ID) })
		if i < 0 {
			http.NotFound(w, r)
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]item{"item": a.items[i]})
		return
	}
	q := r.URL.Query()
	number := func(name string) int {
		n, _ := strconv.Atoi(strings.TrimPrefix(q.Get(name), "t+/"))
		return n
	}
	all := slices.DeleteFunc(append([]item{}, a.items...), func(it item) bool { return it.ID <= number("after") || it.Updated < q.Get("since") })
	size, from := a.most, number("offset")+number("cursor")
	if q.Has("limit") {
		size = min(size, number("limit"))
	}
	if q.Has("page") {
		from = max(0, number("page")-a.firstPage) * size
	}
	to := min(from+size, len(all))
	page := map[string]any{"data": all[min(from, to):to]}
	q.Set("offset", fmt.Sprint(to))
	for what, value := range map[string]any{"token": fmt.Sprint("t+/", to), "link": "?" + q.Encode()} {
		if strings.Contains(a.says, what) {
			if to == len(all) {
				value = nil
			}
			page["meta"] = map[string]any{"next_" + what: value}
		}
	}
	for what, value := range map[string]any{"total": len(all), "more": to < len(all)} {
		if strings.Contains(a.says, what) {
			page[what] = value
		}
	}
	if strings.Contains(a.says, "header") && to < len(all) {
		w.Header().Set("Link", fmt.Sprintf(`<%s/items>; rel="first", <%[1]s/items?%s>; title="a, b"; rel="next"`, a.url, q.Encode()))
	}
	_ = json.NewEncoder(w).Encode(page)
}

// answer makes the server give every request this body.
func (a *api) answer(status int, body string) {
	a.set(func() {
		a.before = func(w http.ResponseWriter, _ *http.Request) bool {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
			return true
		}
	})
}
