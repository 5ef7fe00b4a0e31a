package ledger

import (
	"context"
	"io"
	"net/rpc"
	"time"
)

// landing is how long after it was sent a request may take effect. A step's settle= must be longer.
const landing = 500 * time.Millisecond

// Client calls a ledger in another process.
type Client struct{ rpc *rpc.Client }

// NewClient takes the other end of the connection given to [Ledger.Serve].
func NewClient(conn io.ReadWriteCloser) *Client { return &Client{rpc.NewClient(conn)} }

// Close closes the connection.
func (c *Client) Close() error { return c.rpc.Close() }

// Call sends a request, as an HTTP client would: not at all once ctx has ended, and
// with no way to take it back. After an error the request may still take effect.
func (c *Client) Call(ctx context.Context, r Request) (Reply, error) {
	sent := time.Now()
	if err := ctx.Err(); err != nil {
		return Reply{}, err
	}
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(sent) {
		return Reply{}, context.DeadlineExceeded
	}
	r.NotAfter = sent.Add(landing)
	reply := new(Reply)
	select {
	case call := <-c.rpc.Go("Ledger.Call", r, reply, make(chan *rpc.Call, 1)).Done:
		return *reply, call.Error
	case <-ctx.Done():
		return Reply{}, ctx.Err()
	}
}
