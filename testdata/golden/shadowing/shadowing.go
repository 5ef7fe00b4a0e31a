// Package shadowing declares the names that generated code would like to use.
package shadowing

import (
	stdcontext "context"
	. "time"

	flow "github.com/sagagen/sagagen/runtime/saga"
	"github.com/sagagen/sagagen/testdata/golden/shadowing/a/money"
	other "github.com/sagagen/sagagen/testdata/golden/shadowing/b/money"
	sdk "github.com/sagagen/sagagen/testdata/golden/shadowing/sdk/v2"
)

type (
	context struct{ N int }
	engine  struct{}
	bind    string
	ctx     int
	in      int
	run     int
	err     int
	Func    struct{}
)

const time, saga, c, r = 1, 2, 3, 4

func any() {}

//saga:step timeout=3s
func (engine) Convert(_ stdcontext.Context, money money.Amount, money2 other.Amount, SagaPackage bind, string Duration) (ctx, error) {
	return 0, nil
}

//saga:compensate Convert
func (Func) Revert(stdcontext.Context, ctx) (err, error) { return 0, nil }

//saga:step no-undo
func out(_ stdcontext.Context, out in, token sdk.Token) error { return nil }

//saga:workflow
func Exchange(f flow.Context, id context) (run, error) { return 0, outStep(f, 1, "") }
