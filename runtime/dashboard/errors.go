package dashboard

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/sagagen/sagagen/runtime/engine"
)

// fail answers in the form that the route speaks.
func fail(w http.ResponseWriter, r *http.Request, err error) {
	status, code := classify(err)
	switch {
	case strings.HasPrefix(r.URL.Path, apiFolder):
		writeJSON(w, status, map[string]string{"code": code, "error": err.Error()})
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		http.Error(w, sentence(err.Error()), status) // A page would need the style sheet, which may be refused too.
	default:
		render(w, r, page{Template: "error", Title: http.StatusText(status), Problem: err})
	}
}

// refusal is an error of the dashboard's own, with its status.
type refusal struct {
	status int
	text   string
}

func (e refusal) Error() string { return e.text }

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return refuse(http.StatusBadRequest, format, args...) }

// classify returns an error's HTTP status, and its code in the API.
func classify(err error) (status int, code string) {
	if own, ok := errors.AsType[refusal](err); ok {
		return own.status, map[int]string{http.StatusBadRequest: "invalid", http.StatusUnauthorized: "unauthorized", http.StatusForbidden: "forbidden",
			http.StatusNotFound: "not_found", http.StatusMethodNotAllowed: "invalid", http.StatusRequestEntityTooLarge: "too_large"}[own.status]
	}
	switch {
	case errors.Is(err, engine.ErrInvalid), errors.Is(err, engine.ErrBadFilter):
		return http.StatusBadRequest, "invalid"
	case errors.Is(err, engine.ErrNotFound):
		return http.StatusNotFound, "not_found"
	case errors.Is(err, engine.ErrConflict):
		return http.StatusConflict, "conflict"
	case errors.Is(err, engine.ErrTooLate):
		return http.StatusConflict, "too_late"
	case errors.Is(err, engine.ErrRefused):
		return http.StatusConflict, "refused"
	}
	return http.StatusInternalServerError, "internal"
}

// unreadable is the error of a body that could not be read.
func unreadable(err error) error {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, "the body is larger than the limit of %d bytes", maxBody)
	}
	return invalid("the body cannot be read: %v", err)
}
