package bad

import (
	"context"
	"errors"
)

//saga:step readonly

func Detached(context.Context) error {
	//saga:step readonly
	return nil
}

//saga:step readonly
type NotFunction struct {
	//saga:rejection
	Field error
}

//saga:signal Flow
func NotType() {}

//saga:rejection
var (
	ErrA = errors.New("a")
	ErrB = errors.New("b") //saga:rejection
)

//saga:rejection
//saga:error
var ErrBoth = errors.New("both")

//saga:rejection
var _ = errors.New("blank")

//saga:step readonly
//saga:step no-undo
func Twice(context.Context) error { return nil }
