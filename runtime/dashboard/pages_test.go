package dashboard_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/dashboard/internal/shop"
	"github.com/sagagen/sagagen/runtime/engine"
)

func TestARunOffersOnlyTheActionsThatFitIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for i, c := range []struct {
		order shop.Order
		want  string
	}{
		{shop.Order{}, ""},
		{shop.Order{Refuse: true}, ""},
		{shop.Order{Wait: true}, "signal cancel terminate"},
		{shop.Order{Doubt: true}, "terminate confirm deny"},
		{shop.Order{Refuse: true, Jam: true}, "terminate retry confirm deny skip"},
	} {
		page := s.get(s.checkout(fmt.Sprint("o-", i), c.order)).is(http.StatusOK)
		if got := strings.Join(page.all(`data-do="(\w+)"`), " "); got != c.want {
			t.Errorf("%+v offers %q, want %q", c.order, got, c.want)
		}
	}
}

func TestARefusedFormKeepsWhatWasTypedAndAGoodOneMendsTheRun(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	page := s.checkout("o-1", shop.Order{Doubt: true})
	s.get("").is(http.StatusOK, "A step is in doubt: Charge", "o-1")
	s.get(page).is(http.StatusOK, "no reply", "Still owed", "Undo Reserve")

	form := s.form(page, "confirm")
	form.Set("value", `{"Amount": "lots"}`)
	s.submit(page, form).is(http.StatusBadRequest, "A reason is required", `{"Amount": "lots"}`)
	form.Set("reason", "it is on the statement")
	if kept := s.submit(page, form).is(http.StatusConflict, "takes its result").all(`name="reason" value="([^"]*)"`); !slices.Equal(kept, form["reason"]) {
		t.Errorf("the form kept the reason %q", kept)
	}
	form.Set("value", "{\r\n  \"Amount\": 9007199254740993\r\n}\r\n")
	s.submit(page, form).is(http.StatusSeeOther)
	s.until(page, "o-1 Completed").is(http.StatusOK, `"Amount": 9007199254740993`, "Confirm by olive", "it is on the statement", "point of no return")
	s.get("").is(http.StatusOK, "Nothing needs a person")
}

func TestAFormFromBeforeAnotherOperatorActedIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	page := s.checkout("o-1", shop.Order{Refuse: true, Jam: true})
	skip, retry := s.form(page, "skip"), s.form(page, "retry")
	skip.Set("reason", "hopeless")
	retry.Set("reason", "once more")
	s.submit(page, retry).is(http.StatusSeeOther)
	s.until(page, "rejected · attempt 2")
	s.until(page, "A compensation failed")
	s.submit(page, skip).is(http.StatusConflict, "another operator has acted")

	skip = s.form(page, "skip")
	skip.Set("reason", "hopeless")
	s.submit(page, skip).is(http.StatusSeeOther)
	s.until(page, "o-1 Compensated").is(http.StatusOK, "undo skipped")
}

func TestASignalSubmittedTwiceIsSentOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	page := s.checkout("o-1", shop.Order{Wait: true, Doubt: true})
	form := s.form(page, "signal")
	form.Set("value", `{"Amount": 7}`)
	s.submit(page, form).is(http.StatusSeeOther)
	s.submit(page, form).is(http.StatusSeeOther)
	if text := s.until(page, "o-1 Needs review").text(); strings.Contains(text, "Unread signals") {
		t.Error("the second signal arrived too")
	}
	form.Set("key", "another")
	s.submit(page, form).is(http.StatusSeeOther)
	s.get(page).is(http.StatusOK, "Unread signals")
}

func TestARunShowsWhatItAnsweredToEachSignal(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	run, err := shop.StartHaggle(t.Context(), s.eng, "h-1")
	s.must(err)
	if _, err := run.AskOffer(t.Context(), shop.Offer{}); err == nil {
		t.Fatal("nothing was a good offer")
	}
	_, err = run.AskOffer(t.Context(), shop.Offer{Amount: 7, Card: "4242-4242"})
	s.must(err)
	page := s.get(pageOf("Haggle", "h-1")).is(http.StatusOK, "Refusal<b>too little</b>", `Reply{ "Amount": 8, "Card": "[secret]" }`)
	if replies := page.all(`<dt>(Reply|Refusal)</dt>`); !slices.Equal(replies, []string{"Refusal", "Reply"}) {
		t.Errorf("the timeline has %v", replies)
	}
}

func TestStoredTextStaysTextAndSecretsStayHidden(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const markup = `"'></textarea></title><marquee onstart=x>`
	page := s.checkout(markup, shop.Order{Note: markup + "\u202e", Card: "4242-4242", Doubt: true}, engine.Labels(map[string]string{markup: markup}))
	form := s.form(page, "confirm")
	form.Set("reason", markup)
	form.Set("value", markup)
	replies := []reply{s.get(""), s.get("runs?id_prefix=" + url.QueryEscape(markup)), s.submit(page, form), s.get("runs?status=" + url.QueryEscape(markup))}
	s.submit(page, url.Values{"do": {"terminate"}, "reason": {markup}}).is(http.StatusSeeOther)
	for _, r := range append(replies, s.get(page).is(http.StatusOK, `\u202e`), s.get("api/v1/"+page)) {
		if body := r.Body.String(); strings.Contains(body, "<marquee") || strings.Contains(body, "4242-4242") || !strings.Contains(body, "marquee") {
			t.Errorf("%s gave %s", r.asked, body)
		}
		if policy := r.Header().Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", r.asked, policy)
		}
	}
}

func TestALargeValueIsCutAndSaysSo(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	page := s.get(s.checkout("o-1", shop.Order{Note: strings.Repeat("é", 1<<20), Doubt: true})).is(http.StatusOK, "The run’s JSON has all of it")
	if page.Body.Len() > 100<<10 {
		t.Errorf("the page has %d bytes", page.Body.Len())
	}
}

func TestTheListFiltersAndPages(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for i := range 5 {
		s.checkout(fmt.Sprint("north-", i), shop.Order{Refuse: i == 2})
	}
	s.checkout("south-1", shop.Order{})
	var ids []string
	for next := []string{"runs?id_prefix=north&status=completed&workflow=&label=&limit=3"}; next != nil; {
		page := s.get(next[0]).is(http.StatusOK)
		ids, next = append(ids, page.all(`<bdi>(\w+-\d)</bdi>`)...), page.all(`rel="next" href="([^"]*)"`)
	}
	if want := []string{"north-4", "north-3", "north-1", "north-0"}; !slices.Equal(ids, want) {
		t.Errorf("the pages list %v, want %v", ids, want)
	}
	// A search keeps the filters that its form has no field for.
	if kept := s.get("runs?label=a=b&label=c=d&older_than=5m").all(`name="(?:label|older_than)" value="([^"]*)"`); !slices.Equal(kept, []string{"a=b", "c=d", "5m"}) {
		t.Errorf("the form has %q", kept)
	}
	s.get("runs?id_prefix=east").is(http.StatusOK, "No run matches")
	s.get("runs?label=east").is(http.StatusBadRequest, "name=value", "Search")
}

func TestARunThatNoWorkerServesIsPointedOut(t *testing.T) {
	t.Parallel()
	s := idleSite(t)
	s.get("").is(http.StatusOK, "Nothing needs a person", "No run has been started", "No worker is live")
	s.call("start", `{"workflow": "Checkout", "id": "o-1", "input": {}}`).is(http.StatusOK)
	s.get("").is(http.StatusOK, "No worker can serve Checkout")
	s.get(pageOf("Checkout", "o-1")).is(http.StatusOK, "No worker can serve this run", "Nothing has happened yet")
}

func TestStuckRunsArePointedOut(t *testing.T) {
	t.Parallel()
	impatient := func(cfg *engine.Config) { cfg.StuckAfter = time.Millisecond }
	idle, working := idleSite(t, impatient), newSite(t, impatient)
	for i := range 7 {
		idle.call("start", fmt.Sprintf(`{"workflow": "Checkout", "id": "o-%d", "input": {}}`, i)).is(http.StatusOK)
	}
	idle.until("", "7 runs are stuck").is(http.StatusOK, "Stuck: o-", "no worker has taken it")
	working.call("start", `{"workflow": "Checkout", "id": "o-1", "input": {"Busy": true}}`).is(http.StatusOK)
	working.until("", "at Charge: the bank is busy")
	working.until(pageOf("Checkout", "o-1"), "Next attempt")
}

func TestAFindingIsShownUntilItIsClosedWithAReason(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	page := s.checkout("o-1", shop.Order{})
	for found := false; !found; {
		r, err := s.eng.Reconcile(t.Context(), "Checkout", "o-1")
		s.must(err)
		found = len(r.Findings) > 0
	}
	s.get("").is(http.StatusOK, "1 finding")
	s.get("findings").is(http.StatusOK, "Reserve: missing")
	form := url.Values{"finding": s.get(page).all(`name="finding" value="([^"]*)"`)}
	s.submit("findings", form).is(http.StatusBadRequest, "A reason is required")
	form.Set("reason", "reserved by hand")
	s.get(s.submit(page, form).is(http.StatusSeeOther).Header().Get("Location")).is(http.StatusOK, "o-1 Completed", "Closed by olive", "reserved by hand")
	s.get("findings").is(http.StatusOK, "No finding is open")
	s.get("api/v1/findings?closed=true").is(http.StatusOK, `"actor":"olive"`)
}

func TestSchedulesAreControlledAndQueuesShown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.until("schedules", "0 3 1 1 *")
	control := func(verb string) {
		s.submit("schedules", url.Values{"workflow": {"Sweep"}, "do": {verb}, "reason": {"stocktaking"}}).is(http.StatusSeeOther)
	}
	control("pause")
	s.until("schedules", "Paused by olive: stocktaking")
	control("trigger")
	s.until("runs?workflow=Sweep&status=completed", "trigger-")
	control("resume")
	s.until("schedules", "Next in")
	s.until("workers", "Checkout v1").is(http.StatusOK, "parcels", "50 in 1s", "signal Release")
}

func TestTheDiagramShowsScopesBranchesWaitsAndChildren(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	_, err := shop.StartTour(t.Context(), s.eng, "t-1")
	s.must(err)
	page := s.until(pageOf("Tour", "t-1"), "t-1 Needs review").is(http.StatusOK, "scope · failed", "branch · failed", "interrupted", "Is the parcel too heavy?", "Children")
	x := map[string][]string{}
	for _, node := range page.all(`class="node[^>]*translate\((\d+ \d+\)">\s*<title>\w+)`) {
		x[node[strings.LastIndex(node, ">")+1:]] = strings.Fields(node)
	}
	if len(x["Sleep"]) == 0 || len(x["Escalation"]) == 0 || x["Sleep"][0] == x["Escalation"][0] {
		t.Errorf("the sleeping branch is not in a lane of its own: %v", x)
	}
	s.get(page.link(`href="([^"]*id=child[^"]*)"`)).is(http.StatusOK, "Child of Tour t-1")
}

func TestARunOfManyStepsHasASmallPageThatReachesEveryStep(t *testing.T) {
	t.Parallel()
	for _, batch := range []shop.Batch{{Steps: 1000}, {Steps: 1000, Parallel: true}} {
		s := newSite(t)
		run, err := shop.StartStocktake(t.Context(), s.eng, "s-1", batch)
		s.must(err)
		if run.Result(t.Context()) == nil {
			t.Fatal("the run did not stop")
		}
		page := s.get(pageOf("Stocktake", "s-1")).is(http.StatusOK, "1,000 undos owed", "952 to 1,001 of 1,001", "and 988 more")
		if nodes := page.all(`class="(node) `); len(nodes) > 20 {
			t.Errorf("%+v is drawn with %d nodes", batch, len(nodes))
		}
		folded := s.get(page.link(`href="([^"]*)"><g class="node quiet fold`)).is(http.StatusOK)
		if len(folded.all(`(id="shown")`)) != 1 || folded.Body.Len() > 250<<10 {
			t.Errorf("the fold leads to a page of %d bytes, which should show its first step", folded.Body.Len())
		}
		rows := map[string]bool{}
		for next := []string{pageOf("Stocktake", "s-1") + "&page=-3"}; next != nil; {
			page := s.get(next[0]).is(http.StatusOK)
			for _, id := range page.all(`<details id="(step-[^"]*)"`) {
				rows[id] = true
			}
			next = page.all(`rel="next" href="([^"#]*)`)
		}
		if len(rows) != batch.Steps {
			t.Errorf("the pages of %+v have %d steps", batch, len(rows))
		}
	}
}
