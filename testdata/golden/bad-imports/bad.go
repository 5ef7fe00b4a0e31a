package bad

import (
	"context"

	"github.com/sagagen/sagagen/runtime/saga"
	"github.com/sagagen/sagagen/testdata/golden/bad-imports/gateway"
	"github.com/sagagen/sagagen/testdata/golden/bad-imports/steps"
)

//saga:step pivot
func Charge(context.Context) error { return gateway.Charge() }

//saga:workflow
func Flow(ctx saga.Context) error { return steps.MailStep(ctx) }
