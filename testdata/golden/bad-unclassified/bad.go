package bad

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
)

var errPlain = errors.New("plain")

//saga:error
var ErrKept = errors.New("keeps its identity, but is no rejection")

//saga:rejection
var ErrNo = errors.New("no")

type Failure struct{}

func (*Failure) Error() string { return "failure" }

type Code string

func (c Code) Error() string { return string(c) }

//saga:step pivot idempotent
func Returns(ctx context.Context, n int) (int, error) {
	switch n {
	case 0:
		return 0, errors.New("new")
	case 1:
		return 0, fmt.Errorf("status %d", n)
	case 2:
		return 0, fmt.Errorf("flattened: %v", ErrNo)
	case 3:
		return 0, fmt.Errorf("wrapped: %w", errPlain)
	case 4:
		return 0, ErrKept
	case 5:
		return 0, io.EOF
	case 6:
		return 0, &Failure{}
	case 7:
		return 0, errors.Join(new(Failure), syscall.EPIPE)
	}
	return 0, Code("converted")
}

//saga:step pivot
func Locals(ctx context.Context, n int) (err error) {
	first := errors.New("through two variables")
	second := first
	if n == 0 {
		return second
	}
	if err = ctx.Err(); err == nil && n == 1 {
		err = errPlain
	}
	return
}

var errBuilt = build("by a helper")

func build(why string) error { return errors.New(why) }

//saga:step pivot
func Built(context.Context) error { return errBuilt }
