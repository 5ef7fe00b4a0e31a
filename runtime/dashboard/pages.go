package dashboard

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/runtime/engine"
)

func (d *dashboard) addPages() {
	d.page("{$}", d.overviewPage, nil)
	d.page("runs", d.runsPage, nil)
	d.page("run", d.runPage, runCommand)
	d.page("findings", d.findingsPage, findingCommand)
	d.page("schedules", d.schedulesPage, scheduleCommand)
	d.page("workers", d.workersPage, nil)
	d.routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fail(w, r, refuse(http.StatusNotFound, "nothing here answers %s %.80q", r.Method, r.URL.Path))
	})
}

// page serves a page, and the form on it if it has one. A form that is applied
// leads on to the address that read gives. One that is not comes back with the reason.
func (d *dashboard) page(name string, view func(*http.Request) (page, error), read func(*http.Request) (c command, next string, err error)) {
	show := func(w http.ResponseWriter, r *http.Request, problem error) {
		p, err := view(r)
		if err != nil {
			fail(w, r, cmp.Or(problem, err))
			return
		}
		if problem != nil {
			p.Problem, p.Live = problem, false
		}
		render(w, r, p)
	}
	d.routes.HandleFunc("GET /"+name, func(w http.ResponseWriter, r *http.Request) { show(w, r, nil) })
	if read == nil {
		return
	}
	d.routes.HandleFunc("POST /"+name, func(w http.ResponseWriter, r *http.Request) {
		if err := r.ParseForm(); err != nil {
			fail(w, r, unreadable(err))
			return
		}
		c, next, err := read(r)
		if err == nil {
			_, err = c.apply(r.Context(), d.eng, visitorOf(r).Actor)
		}
		if err != nil {
			show(w, r, err)
			return
		}
		redirect(w, next)
	})
}

type runsView struct {
	engine.Page
	Query         url.Values
	Tabs          []tab
	Workflows     []string
	Ages          []option
	Newest, Older string
	Filtered      bool
}

type tab struct {
	Label, Link string
	Chosen      bool
}

type option struct {
	Label, Value string
	Chosen       bool
}

func (d *dashboard) runsPage(r *http.Request) (page, error) {
	query := r.URL.Query()
	with := func(name, value string) string {
		changed := maps.Clone(query)
		changed.Del("after")
		changed.Set(name, value)
		maps.DeleteFunc(changed, func(_ string, values []string) bool { return strings.Join(values, "") == "" })
		return withQuery("runs", changed)
	}
	v := runsView{Query: query, Filtered: with("after", "") != "./runs"}
	v.Tabs = []tab{{"All", with("status", ""), query.Get("status") == ""}}
	for _, s := range statuses {
		v.Tabs = append(v.Tabs, tab{statusLooks[s].Text, with("status", string(s)), slices.Contains(query["status"], string(s))})
	}
	v.Ages = ages(query.Get("newer_than"))
	workflows, err := d.eng.Workflows(r.Context())
	if err != nil {
		return page{}, err
	}
	for _, w := range workflows {
		v.Workflows = append(v.Workflows, w.Name)
	}
	if asked := query.Get("workflow"); asked != "" && !slices.Contains(v.Workflows, asked) {
		v.Workflows = append(v.Workflows, asked)
	}

	// A bad filter is shown above the form, where it can be mended.
	filter, problem := runFilter(query)
	if problem == nil {
		if v.Page, problem = d.eng.List(r.Context(), filter); problem != nil && !errors.Is(problem, engine.ErrBadFilter) {
			return page{}, problem
		}
	}
	if filter.After != "" {
		v.Newest = with("after", "")
	}
	if v.Next != "" {
		v.Older = with("after", v.Next)
	}
	return page{Template: "runs", Section: "runs", Title: "Runs", Data: v, Problem: problem}, nil
}

// ages are the usual ones, and the one that was asked for.
func ages(asked string) []option {
	ages := []option{{Label: "Any time"}, {Label: "Last hour", Value: "1h"}, {Label: "Last day", Value: "1d"}, {Label: "Last week", Value: "7d"}}
	if i := slices.IndexFunc(ages, func(o option) bool { return o.Value == asked }); i >= 0 {
		ages[i].Chosen = true
		return ages
	}
	return append(ages, option{"Last " + asked, asked, true})
}

type findingsView struct {
	Findings      []engine.Finding
	Closed        bool
	Newest, Older string
}

func (d *dashboard) findingsPage(r *http.Request) (page, error) {
	filter, err := findingFilter(r.URL.Query())
	if err != nil {
		return page{}, err
	}
	limit := cmp.Or(filter.Limit, 50)
	filter.Limit = limit + 1
	v := findingsView{Closed: filter.Closed}
	v.Findings, err = d.eng.Findings(r.Context(), filter)
	after := func(id string) string {
		return link("findings", "workflow", filter.Workflow, "id", filter.RunID, "closed", r.URL.Query().Get("closed"), "after", id)
	}
	if filter.After != "" {
		v.Newest = after("")
	}
	if len(v.Findings) > limit {
		v.Findings, v.Older = v.Findings[:limit], after(v.Findings[limit-1].ID)
	}
	return page{Template: "findings", Section: "findings", Title: "Findings", Data: v}, err
}

// findingCommand leads back to the page whose address the form was posted to.
func findingCommand(r *http.Request) (command, string, error) {
	return closeFinding{r.PostForm.Get("finding"), r.PostForm.Get("reason")}, withQuery(strings.TrimPrefix(r.URL.Path, "/"), r.URL.Query()), nil
}

func (d *dashboard) schedulesPage(r *http.Request) (page, error) {
	schedules, err := d.eng.Schedules(r.Context())
	return page{Template: "schedules", Section: "schedules", Title: "Schedules", Data: schedules, Live: true}, err
}

func scheduleCommand(r *http.Request) (command, string, error) {
	return controlSchedule{r.PostForm.Get("workflow"), r.PostForm.Get("do"), r.PostForm.Get("reason")}, link("schedules"), nil
}

type workersView struct {
	Workers   []engine.Worker
	Queues    []engine.QueueStatus
	Workflows []engine.Workflow
}

func (d *dashboard) workersPage(r *http.Request) (page, error) {
	overview, err := d.eng.Overview(r.Context())
	if err != nil {
		return page{}, err
	}
	v := workersView{Workers: overview.Workers}
	if v.Queues, err = d.eng.Queues(r.Context()); err != nil {
		return page{}, err
	}
	v.Workflows, err = d.eng.Workflows(r.Context())
	return page{Template: "workers", Section: "workers", Title: "Workers", Data: v, Live: true}, err
}
