package exec

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Classified is an error whose step said what it means.
type Classified struct {
	Ending history.Ending
	After  time.Duration
	Err    error
}

func (c *Classified) Error() string { return c.Err.Error() }
func (c *Classified) Unwrap() error { return c.Err }

// classify says what an attempt's error proves.
func (t *Task) classify(ctx *attemptContext, err error) (history.Ending, time.Duration) {
	if t.doubt() == history.Doubt && t.joinsDoubt(err) {
		return history.Doubt, 0
	}
	if c, ok := errors.AsType[*Classified](err); ok {
		if anyIn(err, func(e error) bool { c, ok := e.(*Classified); return ok && c.Ending == history.Doubt }) { //nolint:errorlint // anyIn unwraps.
			return t.doubt(), 0
		}
		return c.Ending, c.After
	}
	switch {
	case t.env.Registry.Errors.IsRejection(err):
		return history.Rejection, 0
	case failedDial(err):
		// An HTTP client that sent a request may dial again by itself, to follow
		// a redirect or to resend on a broken connection. A step with progress is partly done.
		if ctx.sent.Load() {
			return t.doubt(), 0
		}
		return history.Failure, 0
	case t.Safety.Has(history.CleanErrors) && ctx.Err() == nil && !anyIn(err, cutOff) &&
		!errors.Is(err, value.ErrCanceled) && !errors.Is(err, value.ErrDeadline): // A heartbeat's word to give up.
		return history.Failure, 0
	}
	return t.doubt(), 0
}

// joinsDoubt reports whether err has a request that was cut off beside, and not inside, an error that
// says nothing happened. A second provider's "no" proves nothing of the first one's timeout.
func (t *Task) joinsDoubt(err error) bool {
	speaks := func(e error) bool {
		_, ok := errors.AsType[*Classified](e)
		return ok || t.env.Registry.Errors.IsRejection(e)
	}
	all := causes(err)
	if _, ok := err.(*Classified); ok || !slices.ContainsFunc(all, speaks) { //nolint:errorlint // It unwraps below.
		return false
	}
	return slices.ContainsFunc(all, func(e error) bool {
		if speaks(e) {
			return t.joinsDoubt(e)
		}
		return anyIn(e, cutOff) && !failedDial(e)
	})
}

// doubt is the ending of an attempt that proved nothing.
func (t *Task) doubt() history.Ending {
	if t.Role != history.Do || t.Safety.Has(history.ReadOnly|history.Transactional) {
		return history.Failure
	}
	return history.Doubt
}

func causes(err error) []error {
	switch e := err.(type) { //nolint:errorlint // This is the unwrapping.
	case interface{ WrappedErrors() []error }: // go-multierror, whose Unwrap makes siblings look like causes.
		return e.WrappedErrors()
	case interface{ Unwrap() error }:
		if cause := e.Unwrap(); cause != nil {
			return []error{cause}
		}
	case interface{ Unwrap() []error }:
		return e.Unwrap()
	case interface{ Errors() []error }: // Kubernetes' aggregates.
		return e.Errors()
	}
	return nil
}

func anyIn(err error, is func(error) bool) bool {
	return is(err) || slices.ContainsFunc(causes(err), func(e error) bool { return anyIn(e, is) })
}

// failedDial reports whether every cause of err is a connection that was never made.
func failedDial(err error) bool {
	switch e := err.(type) { //nolint:errorlint // It unwraps below.
	case *net.OpError:
		if e.Op == "dial" {
			return true
		}
	case *net.DNSError:
		return true
	}
	all := causes(err)
	return len(all) > 0 && !slices.ContainsFunc(all, func(e error) bool { return !failedDial(e) })
}

// cutOff reports whether err itself is a timeout, a broken connection, or the outcome of a run that left effects.
func cutOff(err error) bool {
	if _, ok := err.(*net.OpError); ok { //nolint:errorlint // anyIn unwraps.
		return true
	}
	if t, ok := err.(interface{ Timeout() bool }); ok && t.Timeout() {
		return true
	}
	return slices.ContainsFunc(cutOffErrors, func(b error) bool { return errors.Is(err, b) }) ||
		slices.ContainsFunc(cutOffTexts, func(prefix string) bool { return strings.HasPrefix(err.Error(), prefix) })
}

var cutOffErrors = []error{context.Canceled, context.DeadlineExceeded, io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe,
	net.ErrClosed, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE, value.ErrUnknownOutcome, value.ErrNeedsReview, value.ErrTerminated}

// cutOffTexts begin the errors that net/http does not export, and those of gRPC, which is not imported.
var cutOffTexts = []string{"stream error: ", "connection error: ", "http2: ", "http: server closed idle connection",
	"net/http: HTTP/1.x transport connection broken",
	"rpc error: code = Unavailable ", "rpc error: code = DeadlineExceeded ", "rpc error: code = Canceled "}
