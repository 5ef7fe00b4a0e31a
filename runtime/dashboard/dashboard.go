// Package dashboard shows an engine's runs to people, lets them mend the stopped
// ones, and serves the same calls to other programs as JSON.
//
// [New] gives a handler for a service to mount, and [Listen] a server of its own
// on loopback. The package uses only the engine's public API.
package dashboard

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/sagagen/sagagen/runtime/engine"
)

// Role is what the sender of a request may do.
type Role int

// The roles.
const (
	// None may do nothing.
	None Role = iota
	// Viewer may read every run, with its values.
	Viewer
	// Operator may also start, signal, cancel and mend runs, close findings and control schedules.
	Operator
)

// Authorizer says who sent a request and what they may do. It is asked about
// every request. The actor is written to the audit trail, and a request with no
// actor is refused whatever its role.
type Authorizer func(r *http.Request) (actor string, role Role)

type dashboard struct {
	eng       *engine.Engine
	authorize Authorizer
	routes    *http.ServeMux
	origins   *http.CrossOriginProtection
	locked    string // What a request with no actor is told.
}

// New returns the dashboard. Mount it at any path that ends in a slash:
//
//	mux.Handle("/ops/sagas/", handler)
//
// Its links are relative, so it does not matter whether a router or a proxy strips the prefix.
func New(eng *engine.Engine, authorize Authorizer) (http.Handler, error) {
	d, err := newDashboard(eng, authorize)
	if err != nil {
		return nil, err
	}
	return d, nil
}

func newDashboard(eng *engine.Engine, authorize Authorizer) (*dashboard, error) {
	if eng == nil {
		return nil, errors.New("dashboard: the engine is nil")
	}
	if authorize == nil {
		return nil, errors.New("dashboard: an Authorizer is required, since the dashboard shows every run's values and can undo its effects")
	}
	d := &dashboard{eng: eng, authorize: authorize, routes: http.NewServeMux(), origins: http.NewCrossOriginProtection(),
		locked: "sign in to use this dashboard"}
	d.routes.HandleFunc("GET /assets/{name}", serveAsset)
	d.addPages()
	d.addAPI()
	return d, nil
}

const policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// maxBody leaves room for the engine's largest value.
const maxBody = 17 << 20

func (d *dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", policy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")

	// StripPrefix leaves no path of "/ops", below which relative links would not resolve.
	if asked, err := url.ParseRequestURI(r.RequestURI); r.URL.Path == "" && err == nil && !strings.HasSuffix(asked.Path, "/") {
		redirect(w, "./"+path.Base(asked.EscapedPath())+"/")
		return
	}
	actor, role := d.authorize(r)
	inner := r.Clone(context.WithValue(r.Context(), visitorKey{}, visitor{actor, role == Operator}))
	inner.URL.Path, inner.URL.RawPath = route(r.URL.Path), ""
	inner.Body = http.MaxBytesReader(w, r.Body, maxBody)

	switch {
	case d.origins.Check(r) != nil:
		fail(w, inner, refuse(http.StatusForbidden, "the request came from another site"))
	case strings.TrimSpace(actor) == "":
		fail(w, inner, refuse(http.StatusUnauthorized, "%s", d.locked))
	case role != Viewer && role != Operator:
		fail(w, inner, refuse(http.StatusForbidden, "%s may not use this dashboard", actor))
	case role != Operator && r.Method != http.MethodGet && r.Method != http.MethodHead:
		fail(w, inner, refuse(http.StatusForbidden, "%s may view runs, but not act on them", actor))
	default:
		d.routes.ServeHTTP(w, inner)
	}
}

const apiFolder = "/api/v1/"

// route returns the end of a path, which is all that the dashboard owns of it.
func route(p string) string {
	folder, name := path.Split("/" + p)
	for _, own := range []string{apiFolder, "/assets/"} {
		if name != "" && strings.HasSuffix(folder, own) {
			return own + name
		}
	}
	return "/" + name
}

// redirect keeps the address relative. [http.Redirect] would resolve it against a path that lacks the prefix.
func redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	w.WriteHeader(http.StatusSeeOther)
}

type visitor struct {
	Actor  string
	MayAct bool
}

type visitorKey struct{}

func visitorOf(r *http.Request) visitor {
	v, _ := r.Context().Value(visitorKey{}).(visitor)
	return v
}
