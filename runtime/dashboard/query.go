package dashboard

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/sagagen/sagagen/internal/filter"
	"github.com/sagagen/sagagen/runtime/engine"
)

// Pages and the API take the same parameters. An empty one is the same as none.

func (d *dashboard) describe(r *http.Request) (engine.Run, error) {
	query := r.URL.Query()
	if query.Get("workflow") == "" || query.Get("id") == "" {
		return engine.Run{}, invalid("a run is named by the parameters workflow and id")
	}
	return d.eng.Describe(r.Context(), query.Get("workflow"), query.Get("id"))
}

func runFilter(query url.Values) (f engine.Filter, err error) {
	f = engine.Filter{Statuses: filter.Statuses(given(query, "status")), Workflow: query.Get("workflow"), IDPrefix: query.Get("id_prefix"), After: query.Get("after")}
	var errs [4]error
	f.Labels, errs[0] = filter.Labels(given(query, "label"))
	f.OlderThan, errs[1] = age(query, "older_than")
	f.NewerThan, errs[2] = age(query, "newer_than")
	f.Limit, errs[3] = count(query, "limit")
	return f, cmp.Or(errs[:]...)
}

const maxFindings = 1000

func findingFilter(query url.Values) (f engine.FindingFilter, err error) {
	closed := cmp.Or(query.Get("closed"), "false")
	f = engine.FindingFilter{Workflow: query.Get("workflow"), RunID: query.Get("id"), Closed: closed == "true", After: query.Get("after")}
	switch f.Limit, err = count(query, "limit"); {
	case f.RunID != "" && f.Workflow == "":
		return f, invalid("an id needs its workflow")
	case !f.Closed && closed != "false":
		return f, invalid("closed is %.40q, and must be true or false", closed)
	case f.Limit > maxFindings:
		return f, invalid("the limit is %d, and must be from 1 to %d", f.Limit, maxFindings)
	}
	return f, err
}

func given(query url.Values, name string) []string {
	return slices.DeleteFunc(slices.Clone(query[name]), func(v string) bool { return v == "" })
}

func age(query url.Values, name string) (time.Duration, error) {
	var a filter.Age
	if text := query.Get(name); text != "" {
		if err := a.UnmarshalText([]byte(text)); err != nil {
			return 0, invalid("%s: %v", name, err)
		}
	}
	return time.Duration(a), nil
}

func count(values url.Values, name string) (int, error) {
	text := values.Get(name)
	if text == "" {
		return 0, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, invalid("%s is %.40q, and must be a whole number", name, text)
	}
	return n, nil
}
