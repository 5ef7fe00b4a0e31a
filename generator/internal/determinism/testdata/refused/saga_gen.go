package refused

import (
	"context"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/saga"
)

func StartOther(ctx context.Context) error             { return bind.Start(ctx, "Other") }
func OtherChild(ctx saga.Context) (int, error)         { return bind.Child[int](ctx, "Other") }
func ContinueOther(ctx saga.Context) (int, error)      { return bind.Continue[int](ctx, "other") }
func AwaitApproval(ctx saga.Context) (Approval, error) { return bind.Await[Approval](ctx, "ok") }
func SetProgress(ctx saga.Context, v Progress)         { bind.SetState(ctx, "Progress", &v) }
