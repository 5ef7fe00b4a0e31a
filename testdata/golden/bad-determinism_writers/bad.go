package bad

import "github.com/sagagen/sagagen/runtime/saga"

var Limit, Fixed, Region = 1, 2, ""

//saga:workflow
func Check(ctx saga.Context, cents int) (bool, error) {
	if Region == "" {
		return cents < Fixed, nil
	}
	return cents < Limit, nil
}
