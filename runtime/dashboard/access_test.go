package dashboard_test

import (
	"context"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/sagagen/sagagen/runtime/dashboard"
	"github.com/sagagen/sagagen/runtime/dashboard/internal/shop"
	"github.com/sagagen/sagagen/runtime/engine"
)

var (
	readable = []string{"", "runs", "findings", "schedules", "workers", "assets/base.css",
		"api/v1/overview", "api/v1/runs", "api/v1/findings", "api/v1/workflows", "api/v1/queues", "api/v1/schedules"}
	writable = []string{"run", "findings", "schedules",
		"api/v1/start", "api/v1/signal", "api/v1/cancel", "api/v1/act", "api/v1/close-finding", "api/v1/control-schedule"}
)

func TestThereIsNoDashboardWithoutAnAuthorizer(t *testing.T) {
	t.Parallel()
	if h, err := dashboard.New(idleSite(t).eng, nil); h != nil || err == nil {
		t.Errorf("New gave %v, %v", h, err)
	}
}

func TestTheAuthorizerSeparatesViewingFromActing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	page := s.checkout("o-1", shop.Order{Doubt: true})
	nobody, stranger, viewer := s.with("X-User", ""), s.with("X-User", "sam"), s.with("X-User", "victor")
	for _, target := range append([]string{page, "api/v1/" + page}, readable...) {
		nobody.get(target).is(http.StatusUnauthorized)
		stranger.get(target).is(http.StatusForbidden)
		if forms := viewer.get(target).is(http.StatusOK).all(`(method="post"|data-do)`); forms != nil {
			t.Errorf("%q offers a viewer %v", target, forms)
		}
	}
	for _, target := range writable {
		nobody.do("POST", target, "{}").is(http.StatusUnauthorized)
		viewer.do("POST", target, "{}").is(http.StatusForbidden, "not act")
	}
}

func TestACrossSiteRequestChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	page := s.checkout("o-1", shop.Order{Doubt: true})
	terminate := url.Values{"do": {"terminate"}, "reason": {"because"}}
	for _, other := range []site{s.with("Sec-Fetch-Site", "cross-site"), s.with("Sec-Fetch-Site", "same-site"), s.with("Origin", "https://other.test")} {
		other.submit(page, terminate).is(http.StatusForbidden, "another site")
		for _, target := range writable {
			other.do("POST", target, "{}").is(http.StatusForbidden, "another site")
		}
	}
	s.get(page+"&"+terminate.Encode()+"&op=0").is(http.StatusOK, "Terminate this run")
	s.get(page).is(http.StatusOK, "o-1 Needs review")
	s.with("Sec-Fetch-Site", "same-origin").submit(page, terminate).is(http.StatusSeeOther)
	s.get(page).is(http.StatusOK, "o-1 Terminated", "Left owed", "Undo Reserve")
}

// fetch returns the last response's status, address and body.
func fetch(s site, client *http.Client, method, address, body string, edit func(*http.Request)) (int, *url.URL, string) {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), method, address, strings.NewReader(body))
	s.must(err)
	edit(request)
	response, err := client.Do(request)
	s.must(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	s.must(err)
	return response.StatusCode, response.Request.URL, string(data)
}

func TestEveryLinkStaysUnderThePrefixHoweverItIsMounted(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.checkout("a/../b?c#d %2F", shop.Order{Doubt: true}, engine.Labels(map[string]string{"a&b": "c=d"}))
	mux := http.NewServeMux()
	mux.Handle("/plain/runs/", s.handler)
	mux.Handle("/stripped/", http.StripPrefix("/stripped", s.handler))
	mux.Handle("/stripped", http.StripPrefix("/stripped", s.handler))
	mux.Handle("/api/v1/", http.StripPrefix("/api/v1/", s.handler))
	server := httptest.NewServer(mux)
	defer server.Close()
	for _, prefix := range []string{"/plain/runs", "/stripped", "/api/v1"} {
		seen := map[string]bool{}
		for queue := []string{server.URL + prefix}; len(queue) > 0; queue = queue[1:] {
			status, at, body := fetch(s, server.Client(), "GET", queue[0], "", func(r *http.Request) { r.Header = s.header })
			if status != http.StatusOK || !strings.HasPrefix(at.Path, prefix+"/") {
				t.Fatalf("%s gave %d at %s", queue[0], status, at)
			}
			page := reply{t, httptest.NewRecorder(), queue[0]}
			page.Body.WriteString(body)
			for _, href := range page.all(`(?:href|src|action)="([^"#][^"]*)`) {
				next, err := at.Parse(href)
				s.must(err)
				// One link of each form is enough.
				form := next.Path + next.Query().Get("do") + strings.Repeat("&", len(next.Query()))
				if !seen[form] {
					seen[form], queue = true, append(queue, next.String())
				}
			}
		}
		if !seen[prefix+"/runconfirm&&&&"] || !seen[prefix+"/api/v1/run&&"] {
			t.Errorf("under %s the links led only to %v", prefix, seen)
		}
	}
}

func TestStandingAloneItNeedsItsTokenAndALoopbackHost(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const token = "0123456789-abcdef"
	for _, readOnly := range []bool{false, true} {
		local, err := dashboard.Listen(s.eng, dashboard.LocalConfig{Actor: "me", Token: token, ReadOnly: readOnly})
		s.must(err)
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- local.Serve(ctx) }()

		jar, err := cookiejar.New(nil)
		s.must(err)
		browser, script := &http.Client{Jar: jar}, &http.Client{}
		base, asIs := strings.TrimSuffix(local.URL(), "?token="+token), func(*http.Request) {}
		bearer := func(token string) func(*http.Request) {
			return func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+token) }
		}
		acting := map[bool]int{false: http.StatusOK, true: http.StatusForbidden}[readOnly]
		for i, c := range []struct {
			client          *http.Client
			method, address string
			edit            func(*http.Request)
			want            int
		}{
			{browser, "GET", base, asIs, http.StatusUnauthorized},
			{browser, "GET", local.URL() + "x", asIs, http.StatusUnauthorized},
			{browser, "GET", local.URL(), asIs, http.StatusOK},
			{script, "GET", base + "api/v1/runs", bearer(token + "x"), http.StatusUnauthorized},
			{script, "GET", base + "api/v1/runs", bearer(token), http.StatusOK},
			{script, "POST", base + "api/v1/start", bearer(token), acting},
			{script, "GET", base, func(r *http.Request) { bearer(token)(r); r.Host = "localhost:1234" }, http.StatusOK},
			{script, "GET", base, func(r *http.Request) { bearer(token)(r); r.Host = "localhost.other.test" }, http.StatusForbidden},
		} {
			status, at, body := fetch(s, c.client, c.method, c.address, `{"workflow":"Checkout","id":"o-1","input":{}}`, c.edit)
			if status != c.want || status == http.StatusOK && strings.Contains(at.String()+body, token) {
				t.Errorf("request %d gave %d at %s, want %d and no sign of the token", i, status, at, c.want)
			}
		}
		stop()
		s.must(<-ended)
	}
}

func TestABrowserKeepsTheTokenFromOtherLocalServers(t *testing.T) {
	t.Parallel()
	s := idleSite(t)
	local, err := dashboard.Listen(s.eng, dashboard.LocalConfig{Actor: "me"})
	s.must(err)
	ended := make(chan error, 1)
	go func() { ended <- local.Serve(t.Context()) }()
	t.Cleanup(func() { s.must(<-ended) })
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("Cookie"))
	}))
	defer neighbour.Close()
	jar, err := cookiejar.New(nil)
	s.must(err)
	browser, asIs := &http.Client{Jar: jar}, func(*http.Request) {}

	_, home, _ := fetch(s, browser, "GET", local.URL(), "", asIs)
	for _, page := range readable {
		fetch(s, browser, "GET", strings.Replace(local.URL(), "?", page+"?", 1), "", asIs)
		if status, _, _ := fetch(s, browser, "GET", home.String()+page, "", asIs); status != http.StatusOK {
			t.Errorf("%s%s gave %d", home, page, status)
		}
		if _, _, cookie := fetch(s, browser, "GET", neighbour.URL+"/"+page, "", asIs); cookie != "" {
			t.Errorf("another server was sent %q at /%s", cookie, page)
		}
	}
}

func TestListenRefusesWhatWouldExposeIt(t *testing.T) {
	t.Parallel()
	eng := idleSite(t).eng
	for cfg, want := range map[dashboard.LocalConfig]string{
		{Actor: "me", Address: ":0"}:             "not a loopback address",
		{Actor: "me", Address: "0.0.0.0:0"}:      "not a loopback address",
		{Actor: "me", Address: "7242"}:           "write it like",
		{Actor: "me", Token: "short"}:            "at least 16",
		{Actor: "me", Token: "0123456789; abcd"}: "nothing else",
		{Actor: " "}:                             "an actor is required",
	} {
		if _, err := dashboard.Listen(eng, cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", cfg, err, want)
		}
	}
}
