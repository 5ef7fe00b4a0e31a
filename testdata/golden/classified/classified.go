// Package classified has steps whose errors must not be refused.
package classified

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:rejection
var ErrNo = errors.New("no")

var (
	errPlain   = errors.New("plain")
	errDerived = fmt.Errorf("really %w", ErrNo)
	errMarked  = saga.Reject(errors.New("marked"))
	errHelped  = rejection("helped")
	injected   error
)

//saga:rejection
type Refusal struct{}

func (*Refusal) Error() string { return "refused" }

type wrapper struct{ err error }

func (w wrapper) Error() string { return w.err.Error() }
func (w wrapper) Unwrap() error { return w.err }

func rejection(why string) error { return saga.Reject(errors.New(why)) }

func provider() error { return errors.New("the provider's own") }

//saga:step pivot
func Returns(ctx context.Context, n int) error {
	err := provider()
	switch n {
	case 0:
		return ErrNo
	case 1:
		return &Refusal{}
	case 2:
		return fmt.Errorf("100%% sure of %*d: %w", 3, n, ErrNo)
	case 3:
		return fmt.Errorf("%[2]w after %[1]v", errPlain, err)
	case 4:
		return errors.Join(errPlain, err)
	case 5:
		return saga.RetryAfter(errPlain, time.Second)
	case 6:
		return errDerived
	case 7:
		return errMarked
	case 8:
		return wrapper{err}
	case 9:
		return injected
	case 10:
		return ctx.Err()
	case 11:
		return errHelped
	}
	return func() error { return errPlain }()
}

//saga:step pivot
func Locals(ctx context.Context, n int) (err error) {
	if n < 0 {
		err = errPlain
	}
	if err != nil {
		err = saga.Unknown(err)
		return
	}
	for range n {
		err = fmt.Errorf("again: %w", err)
	}
	return err
}

//saga:step pivot
func Deferred(context.Context) (err error) {
	defer func() {
		if err != nil {
			err = saga.Retry(err)
		}
	}()
	return errPlain
}

//saga:step pivot clean-errors
func Clean(context.Context) error { return errPlain }

//saga:step readonly
func Read(context.Context) error { return errPlain }

//saga:step no-undo
func Mail(context.Context) error { return errPlain }

//saga:step pivot
func Write(context.Context, pgx.Tx) error { return errPlain }

//saga:step pivot
func Probed(context.Context) error { return errPlain }

//saga:probe Probed
func Find(context.Context) (bool, error) { return false, errPlain }

//saga:step
func Guarded(context.Context) error { return errPlain }

//saga:compensate Guarded before
func Undo(context.Context) error { return errPlain }
