package exec

import (
	"runtime"
	"slices"
)

// inPanic is the place in the Go runtime from which a panic calls deferred functions.
var inPanic = func() (pc uintptr) {
	defer func() {
		var pcs [1]uintptr
		runtime.Callers(2, pcs[:])
		pc, _ = pcs[0], recover()
	}()
	panic("probe")
}()

// panicking reports whether the caller is running because of a panic. An effect
// made then would be in the history, where the mended code does not expect it.
func panicking() bool {
	var pcs [24]uintptr
	return slices.Contains(pcs[:runtime.Callers(4, pcs[:])], inPanic)
}
