package steps

import (
	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/saga"
)

func ChargeStep(ctx saga.Context, cents int) (int, error) {
	return bind.Call[int](ctx, "charge-card", &cents)
}

func SendStep(ctx saga.Context) error {
	_, err := bind.Call[struct{}](ctx, "Send")
	return err
}

func AwaitRemote(ctx saga.Context) (Remote, error) { return bind.Await[Remote](ctx, "Remote") }
