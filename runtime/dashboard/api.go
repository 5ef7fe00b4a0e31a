package dashboard

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"unicode/utf8"

	"github.com/sagagen/sagagen/runtime/engine"
)

func (d *dashboard) addAPI() {
	d.call("GET", "overview", func(r *http.Request) (any, error) { return d.eng.Overview(r.Context()) })
	d.call("GET", "run", func(r *http.Request) (any, error) { return d.describe(r) })
	d.call("GET", "runs", func(r *http.Request) (any, error) {
		filter, err := runFilter(r.URL.Query())
		if err != nil {
			return nil, err
		}
		return d.eng.List(r.Context(), filter)
	})
	d.call("GET", "findings", func(r *http.Request) (any, error) {
		return listOf("findings", func(ctx context.Context) ([]engine.Finding, error) {
			filter, err := findingFilter(r.URL.Query())
			if err != nil {
				return nil, err
			}
			return d.eng.Findings(ctx, filter)
		})(r)
	})
	d.call("GET", "workflows", listOf("workflows", d.eng.Workflows))
	d.call("GET", "queues", listOf("queues", d.eng.Queues))
	d.call("GET", "schedules", listOf("schedules", d.eng.Schedules))

	d.call("POST", "start", applying[startRun](d.eng))
	d.call("POST", "signal", applying[signalRun](d.eng))
	d.call("POST", "cancel", applying[cancelRun](d.eng))
	d.call("POST", "act", applying[actOnRun](d.eng))
	d.call("POST", "close-finding", applying[closeFinding](d.eng))
	d.call("POST", "control-schedule", applying[controlSchedule](d.eng))
}

type answer func(*http.Request) (any, error)

func (d *dashboard) call(method, name string, answer answer) {
	d.routes.HandleFunc(method+" "+apiFolder+name, func(w http.ResponseWriter, r *http.Request) {
		if reply, err := answer(r); err != nil {
			fail(w, r, err)
		} else {
			writeJSON(w, http.StatusOK, reply)
		}
	})
	d.routes.HandleFunc(apiFolder+name, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Allow", method)
		fail(w, r, refuse(http.StatusMethodNotAllowed, "%s takes %s", name, method))
	})
}

func listOf[T any](name string, list func(context.Context) ([]T, error)) answer {
	return func(r *http.Request) (any, error) {
		items, err := list(r.Context())
		return map[string][]T{name: append([]T{}, items...)}, err
	}
}

func applying[C command](eng *engine.Engine) answer {
	return func(r *http.Request) (any, error) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, unreadable(err)
		}
		// The decoder would replace a bad byte, and so make one id of two.
		if !utf8.Valid(body) {
			return nil, invalid("the body is not valid UTF-8")
		}
		var c C
		decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&c); err != nil {
			return nil, unreadable(err)
		}
		if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
			return nil, invalid("more follows the body's JSON object")
		}
		return c.apply(r.Context(), eng, visitorOf(r).Actor)
	}
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	data, err := json.Marshal(v)
	if err != nil {
		writeJSON(w, http.StatusInternalServerError, map[string]string{"code": "internal", "error": err.Error()})
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(data, '\n')) // Nobody is left to tell.
}
