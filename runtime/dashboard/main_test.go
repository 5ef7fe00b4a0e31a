package dashboard_test

import (
	"context"
	"errors"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/dashboard"
	"github.com/sagagen/sagagen/runtime/dashboard/internal/shop"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// site is the dashboard of a working engine, as one visitor sees it.
type site struct {
	testing.TB
	eng     *engine.Engine
	schema  string
	handler http.Handler
	header  http.Header
}

func byHeader(r *http.Request) (string, dashboard.Role) {
	actor := r.Header.Get("X-User")
	if actor == "" {
		return "", dashboard.Operator // A careless authorizer.
	}
	return actor, map[string]dashboard.Role{"olive": dashboard.Operator, "victor": dashboard.Viewer}[actor]
}

func idleSite(t testing.TB, edits ...func(*engine.Config)) site {
	s := site{TB: t, schema: pgtest.Schema(t), header: http.Header{"X-User": {"olive"}}}
	cfg := engine.Config{Schema: s.schema, Shards: pgtest.Shards(t), Logger: slog.New(slog.DiscardHandler)}
	for _, edit := range edits {
		edit(&cfg)
	}
	var err error
	s.eng, err = engine.Open(t.Context(), pgtest.Pool(t), cfg)
	s.must(err)
	t.Cleanup(s.eng.Close)
	s.handler, err = dashboard.New(s.eng, byHeader)
	s.must(err)
	s.must(shop.RegisterSagas(s.eng))
	return s
}

func newSite(t testing.TB, edits ...func(*engine.Config)) site {
	s := idleSite(t, edits...)
	ended := make(chan error, 1)
	go func() { ended <- s.eng.Work(t.Context()) }()
	t.Cleanup(func() { s.must(<-ended) })
	return s
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) with(name, value string) site {
	s.header = s.header.Clone()
	s.header.Set(name, value)
	return s
}

type reply struct {
	testing.TB
	*httptest.ResponseRecorder
	asked string
}

func (s site) do(method, target, body string) reply {
	r := httptest.NewRequestWithContext(s.Context(), method, "/"+strings.TrimLeft(target, "./"), strings.NewReader(body))
	r.Header = s.header.Clone()
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, r)
	return reply{s.TB, w, method + " " + target}
}

func (s site) get(target string) reply { return s.do("GET", target, "") }

func (s site) call(name, body string) reply { return s.do("POST", "api/v1/"+name, body) }

func (s site) submit(target string, form url.Values) reply {
	return s.with("Content-Type", "application/x-www-form-urlencoded").do("POST", target, form.Encode())
}

var tags = regexp.MustCompile(`<[^>]*>`)

// text is what a person reads.
func (r reply) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(r.Body.String(), ""))), " ")
}

func (r reply) is(status int, texts ...string) reply {
	r.Helper()
	text := r.text()
	if r.Code != status {
		r.Fatalf("%s gave %d, want %d: %.2000s", r.asked, r.Code, status, text)
	}
	for _, want := range texts {
		if !strings.Contains(text, want) {
			r.Errorf("%s lacks %q: %.3000s", r.asked, want, text)
		}
	}
	return r
}

// all returns the first group of each match in the markup.
func (r reply) all(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(r.Body.String(), -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

// link returns the address of the first link that matches, without its fragment.
func (r reply) link(pattern string) string {
	r.Helper()
	found := r.all(pattern)
	if found == nil {
		r.Fatalf("%s has no link like %s: %.2000s", r.asked, pattern, r.text())
	}
	address, _, _ := strings.Cut(found[0], "#")
	return address
}

// form presses a button of a run's page, and returns the hidden fields of the form that opens.
func (s site) form(page, verb string) url.Values {
	s.Helper()
	opened := s.get(s.get(page).link(`href="([^"]*)" data-do="` + verb + `"`)).is(http.StatusOK)
	form, values := url.Values{}, opened.all(`type="hidden" name="\w+" value="([^"]*)"`)
	for i, name := range opened.all(`type="hidden" name="(\w+)"`) {
		form.Set(name, values[i])
	}
	return form
}

func pageOf(workflow, id string) string {
	return "run?" + url.Values{"workflow": {workflow}, "id": {id}}.Encode()
}

// checkout starts a run, waits until it can go no further, and returns its page.
func (s site) checkout(id string, o shop.Order, opts ...engine.Option) string {
	s.Helper()
	run, err := shop.StartCheckout(s.Context(), s.eng, id, o, opts...)
	s.must(err)
	page := pageOf("Checkout", id)
	if o.Wait {
		s.until(page, "Now at signal Release")
	} else if _, err := run.Result(s.Context()); !o.Refuse && !errors.Is(err, saga.ErrNeedsReview) {
		s.must(err)
	}
	return page
}

// until reloads a page until it has a text.
func (s site) until(page, text string) reply {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	for ticks := time.Tick(10 * time.Millisecond); ; <-ticks {
		if r := s.get(page); strings.Contains(r.text(), text) {
			return r
		} else if ctx.Err() != nil {
			s.Fatalf("%s never had %q: %.3000s", page, text, r.text())
		}
	}
}
