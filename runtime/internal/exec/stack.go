package exec

// GrowStack gives a new goroutine at once the stack that executing a run takes.
// Growing it later, with many frames to move, costs several times as much.
func GrowStack() { reserve(false) }

// reserve has a large frame, which it does not touch.
//
//go:noinline
func reserve(use bool) byte {
	if use {
		var frame [5 << 10]byte
		return last(&frame)
	}
	return 0
}

//go:noinline
func last(frame *[5 << 10]byte) byte { return frame[len(frame)-1] }
