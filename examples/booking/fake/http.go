package fake

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// ServeHTTP lets other processes use the line through [Remote]. If the line
// fails, the connection is dropped with no reply.
func (line Line) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request Request
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	reply, err := line(r.Context(), request)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	_ = json.NewEncoder(w).Encode(reply) // A caller that has gone is a lost reply.
}

// Remote is the line that another process serves at an address.
func Remote(address string) Line {
	return func(ctx context.Context, r Request) (reply Reply, err error) {
		body, err := json.Marshal(r)
		if err != nil {
			return reply, err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
		if err != nil {
			return reply, err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return reply, fmt.Errorf("no reply: %w", errors.Unwrap(err)) // Unwrapped, it leaves out the address.
		}
		defer response.Body.Close()
		err = json.NewDecoder(response.Body).Decode(&reply)
		return reply, err
	}
}
