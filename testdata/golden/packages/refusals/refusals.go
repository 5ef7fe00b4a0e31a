// Package refusals declares rejections, and is not generated.
package refusals

import "errors"

//saga:rejection name=no-address
var ErrNoAddress = errors.New("no address")

//saga:rejection
type Embargo struct{ Country string }

func (Embargo) Error() string { return "embargo" }
