package dashboard

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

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
	f = engine.Filter{Workflow: query.Get("workflow"), IDPrefix: query.Get("id_prefix"), After: query.Get("after"), Labels: map[string]string{}}
	for _, status := range query["status"] {
		if status != "" {
			f.Statuses = append(f.Statuses, engine.Status(status))
		}
	}
	for _, label := range query["label"] {
		if name, value, ok := strings.Cut(label, "="); ok {
			f.Labels[name] = value
		} else if label != "" {
			return f, invalid("the label is %.40q, and must be written as name=value", label)
		}
	}
	for name, age := range map[string]*time.Duration{"older_than": &f.OlderThan, "newer_than": &f.NewerThan} {
		if text := query.Get(name); text != "" {
			if *age, err = time.ParseDuration(text); err != nil {
				return f, invalid("%s is %.40q, and must be a duration such as 90m or 48h", name, text)
			}
		}
	}
	f.Limit, err = count(query, "limit")
	return f, err
}

const maxFindings = 1000

func findingFilter(query url.Values) (f engine.FindingFilter, err error) {
	f = engine.FindingFilter{Workflow: query.Get("workflow"), RunID: query.Get("id"), Closed: query.Get("closed") == "true", After: query.Get("after")}
	if f.RunID != "" && f.Workflow == "" {
		return f, invalid("an id needs its workflow")
	}
	if err := cmp.Or(checkName("the workflow", f.Workflow), checkName("the id", f.RunID)); err != nil {
		return f, err
	}
	if f.Limit, err = count(query, "limit"); f.Limit > maxFindings {
		return f, invalid("the limit is %d, and must be from 1 to %d", f.Limit, maxFindings)
	}
	return f, err
}

// maxName is the engine's limit on names, ids and keys.
const maxName = 1024

// checkName makes a bad name the caller's fault, where the engine's error would pass for its own.
func checkName(what, name string) error {
	if len(name) > maxName || !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
		return invalid("%s must be UTF-8 text of at most %d bytes, without NUL", what, maxName)
	}
	return nil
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
