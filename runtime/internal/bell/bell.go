// Package bell wakes a goroutine that has more to do. It imports nothing.
package bell

// Bell is received from by the one who waits. Rings that it has not heard yet count as one.
type Bell chan struct{}

// New returns a bell that has not been rung.
func New() Bell { return make(Bell, 1) }

// Ring never blocks. It does nothing to a nil bell.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
