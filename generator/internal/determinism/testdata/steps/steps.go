package steps

import (
	"context"
	"time"
)

//saga:step name=charge-card
func Charge(ctx context.Context, cents int) (int, error) { return int(time.Now().Unix()), nil }

//saga:compensate Charge
func Refund(ctx context.Context) error { return nil }

//saga:probe Charge
func FindCharge(ctx context.Context) (int, bool, error) { return 0, false, nil }

type Mailer struct{}

//saga:step no-undo
func (Mailer) Send(ctx context.Context) error { return nil }

//saga:signal Misuse
type Remote struct{}
