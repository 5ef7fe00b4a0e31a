// Package web calls JSON services from steps.
package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/sagagen/sagagen/runtime/saga"
)

// Client calls one service.
type Client struct {
	URL  string
	HTTP *http.Client
}

// Post sends in with the step's idempotency key, and reads the reply into out unless that is nil.
//
// Only the service's refusal says that nothing happened. Any other error leaves
// the step in doubt, because a 500 can follow a charge.
func (c Client) Post(ctx context.Context, path string, in, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return saga.Reject(err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return saga.Reject(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", saga.Key(ctx))
	response, err := c.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch reply, err := io.ReadAll(io.LimitReader(response.Body, 1<<20)); {
	case err != nil:
		return err
	case response.StatusCode == http.StatusUnprocessableEntity:
		return saga.Reject(fmt.Errorf("POST %s: %s", path, bytes.TrimSpace(reply)))
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("POST %s: %s", path, response.Status)
	case out != nil:
		return json.Unmarshal(reply, out)
	}
	return nil
}
