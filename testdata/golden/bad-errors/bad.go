package bad

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/sagagen/sagagen/runtime/saga"
	"github.com/sagagen/sagagen/testdata/golden/bad-errors/lib"
)

//saga:rejection
var NotError = "no"

//saga:rejection
type NoMethod struct{}

//saga:error
type Interface interface{ error }

type List []string

func (List) Error() string { return "list" }

//saga:error
var ErrList = List{}

//saga:rejection
type Private struct{ code int }

func (Private) Error() string { return "private" }

type Hidden struct{ reason string }

func (*Hidden) Error() string { return "hidden" }

//saga:error name=ErrOld
var ErrNew = errors.New("new")

var ErrOld = errors.New("old")

//saga:step readonly
func Fetch(context.Context) error { return nil }

//saga:workflow
func Flow(ctx saga.Context) error {
	type local struct{ error }
	err := FetchStep(ctx)
	var timeout interface{ Timeout() bool }
	if _, ok := errors.AsType[*json.MarshalerError](err); ok || errors.As(err, &timeout) || lib.IsBusy(err) {
		return &Hidden{"why"}
	}
	if err == ErrOld {
		return local{err}
	}
	return err
}
