// Package identity has each way in which workflow code tests or returns an error.
package identity

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"syscall"
	"time"

	"github.com/sagagen/sagagen/runtime/saga"
)

type Code string

func (c Code) Error() string { return string(c) }

var (
	//saga:rejection
	ErrPointer = &Limit{Max: 1}
	//saga:error name=old-name
	errRenamed = errors.New("renamed")

	ErrTested   = errors.New("tested")
	errReturned = errors.New("returned")
	errIgnored  = errors.New("its line is silenced")
	errHandled  = errors.New("a registered handler tests it")
	errUnused   = errors.New("only a step uses it")
	errRecorded = errors.New("only saga.Record uses it")
)

//saga:rejection
const ErrConstant = Code("constant")

//saga:rejection
type BadAddress = net.AddrError

type (
	Limit          struct{ Max int }
	Switched       struct{}
	Asserted       struct{}
	Made           struct{ Why string }
	Generic[T any] struct{ Value T }
)

func (*Limit) Error() string     { return "limit" }
func (*Limit) Temporary() bool   { return true }
func (Switched) Error() string   { return "switched" }
func (*Asserted) Error() string  { return "asserted" }
func (*Made) Error() string      { return "made" }
func (Generic[T]) Error() string { return "generic" }

//saga:step readonly
func Fetch(context.Context) error { return errUnused }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

var handlers = map[string]func(error) error{}

func register(name string, handler func(error) error) { handlers[name] = handler }

func init() { register("a", handle) }

func handle(err error) error {
	if errors.Is(err, errHandled) {
		return nil
	}
	return err
}

//saga:workflow
func Sort(ctx saga.Context) error {
	err := FetchStep(ctx)
	var limit *Limit
	var temporary interface{ Temporary() bool }
	switch {
	case errors.Is(err, ErrTested), err == io.EOF, errors.Is(err, syscall.ENOENT), errors.Is(err, errRenamed):
		return fmt.Errorf("wrapped: %w", errReturned)
	case errors.As(err, &limit), errors.As(err, &temporary), is[Generic[time.Month]](err), errors.Is(err, saga.ErrCanceled):
		return &Made{"why"}
	case is[*fs.PathError](err): //saga:ignore never true, and only here to be passed over
		return nil
	}
	if errors.Is(err, errIgnored) && time.Now().IsZero() { //saga:ignore the clock is never zero
		return handlers["a"](err)
	}
	if _, ok := err.(*Asserted); ok {
		return nil
	}
	switch err.(type) {
	case Switched, nil, interface{ Unwrap() error }:
		return nil
	}
	if saga.Record(ctx, func() bool { return errors.Is(err, errRecorded) }) {
		return errors.New("any other error keeps its text")
	}
	return err
}
