package dashboard_test

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/sagagen/sagagen/runtime/dashboard/internal/shop"
	"github.com/sagagen/sagagen/runtime/engine"
)

func TestAProgramStartsSignalsAndReadsARunWithExactNumbers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const start = `{"workflow": "Checkout", "id": "..", "input": {"Wait": true}, "labels": {"shop": "north"}}`
	s.call("start", start).is(http.StatusOK, `"id":".."`)
	s.call("start", "\ufeff"+start+"\r\n").is(http.StatusOK)
	s.call("start", `{"workflow": "Checkout", "id": "..", "input": {}}`).is(http.StatusConflict, `"code":"conflict"`)
	s.call("signal", `{"workflow": "Checkout", "id": "..", "signal": "Release", "value": {"Amount": 18446744073709551615}, "key": "k"}`).is(http.StatusOK)
	s.until("api/v1/"+pageOf("Checkout", ".."), `"status":"completed"`).is(http.StatusOK, `"result":{"Amount":18446744073709551615}`)
	s.call("cancel", `{"workflow": "Checkout", "id": "..", "reason": "too dear"}`).is(http.StatusConflict, `"code":"too_late"`)
	s.get("api/v1/runs?label=shop=north&status=completed").is(http.StatusOK, `"id":".."`)
	s.get("api/v1/runs?status=live,completed&newer_than=7d").is(http.StatusOK, `"id":".."`)
	s.get("api/v1/runs?label=shop=south").is(http.StatusOK, `{"runs":[]}`)
}

func TestTheAuditTrailNamesWhomTheAuthorizerNamed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	waiting, stopped := s.checkout("o-1", shop.Order{Wait: true}), s.checkout("o-2", shop.Order{Doubt: true})
	s.call("cancel", `{"workflow": "Checkout", "id": "o-1", "reason": "too dear"}`).is(http.StatusOK)
	s.until(waiting, "o-1 Compensated").is(http.StatusOK, "by olive: too dear")

	const act = `{"workflow": "Checkout", "id": "o-2", "kind": "confirm", "reason": "seen", "result": {"Amount": 5}`
	s.call("act", act+`, "actor": "someone else"}`).is(http.StatusBadRequest, "actor")
	s.call("act", act+`, "revision": 7}`).is(http.StatusConflict, `"code":"refused"`)
	var run engine.Run
	s.must(json.Unmarshal(s.get("api/v1/"+stopped).Body.Bytes(), &run))
	s.call("act", act+`, "revision": `+strconv.Itoa(run.Revision)+"}").is(http.StatusOK)
	s.must(json.Unmarshal(s.until("api/v1/"+stopped, `"status":"completed"`).Body.Bytes(), &run))
	if len(run.Audit) != 1 || run.Audit[0].Actor != "olive" || run.Audit[0].Reason != "seen" {
		t.Errorf("the audit trail is %+v", run.Audit)
	}
}

func TestABadCallGetsJSONThatNamesTheCause(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.checkout("o-1", shop.Order{Wait: true})
	const run = `{"workflow": "Checkout", "id": "o-1", `
	for _, c := range []struct {
		name, body string
		status     int
		text       string
	}{
		{"start", `{`, 400, "cannot be read"},
		{"start", `{} {}`, 400, "more follows"},
		{"start", "{\"id\": \"\xff\"}", 400, "UTF-8"},
		{"start", `{"workflow": "Checkout", "input": {}}`, 400, "the id"},
		{"start", `{"workflow": "Checkout", "id": "o-2", "input": {"Amonut": 1}}`, 400, "Amonut"},
		{"start", `{"workflow": "Nope", "id": "o-2"}`, 404, "Nope"},
		{"start", strings.Repeat(" ", 18<<20), 413, "limit"},
		{"signal", run + `"signal": "Relase", "value": {}}`, 400, "Release"},
		{"signal", run + `"signal": "Release", "value": {}, "key": "\u0000"}`, 400, "key"},
		{"cancel", run + `"reason": " "}`, 400, "a reason is required"},
		{"cancel", run + `"reason": "` + strings.Repeat("r", 20_000) + `"}`, 400, "the limit is"},
		{"cancel", `{"workflow": "Checkout", "id": "o-2", "reason": "r"}`, 404, "not_found"},
		{"act", run + `"kind": "skip", "reason": "r"}`, 409, "not stopped"},
		{"close-finding", `{"finding": "f", "reason": "r"}`, 404, "no finding"},
		{"control-schedule", `{"workflow": "Sweep", "kind": "stop", "reason": "r"}`, 400, "pause, resume or trigger"},
		{"runs", `{}`, 405, "takes GET"},
		{"runs?status=done", "", 400, "no status"},
		{"runs?limit=many", "", 400, "whole number"},
		{"runs?older_than=2days", "", 400, "90m or 7d"},
		{"runs?newer_than=0s", "", 400, "newer_than"},
		{"runs?label=shop=north&label=shop=south", "", 400, "each once"},
		{"findings?closed=yes", "", 400, "true or false"},
		{"runs?label=north", "", 400, "name=value"},
		{"runs?after=%00", "", 400, "not the Next"},
		{"findings?id=o-1", "", 400, "needs its workflow"},
		{"findings?workflow=" + strings.Repeat("w", 5000), "", 400, "orkflow"},
		{"run?id=o-1", "", 400, "workflow and id"},
		{"run?workflow=Checkout&id=%00", "", 404, "not_found"},
		{"start", "", 405, "takes POST"},
		{"nothing", "", 404, "nothing here"},
	} {
		method := map[bool]string{true: "GET", false: "POST"}[c.body == ""]
		var body struct{ Code, Error string }
		r := s.do(method, "api/v1/"+c.name, c.body)
		if err := json.Unmarshal(r.Body.Bytes(), &body); err != nil || r.Code != c.status || body.Code == "" || !strings.Contains(body.Code+body.Error, c.text) {
			t.Errorf("%.40s %.80s gave %d %s, want %d and %q", c.name, c.body, r.Code, r.Body, c.status, c.text)
		}
	}
}
