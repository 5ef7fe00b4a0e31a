package exec

// GrowStack gives a new goroutine at once the stack that executing a run takes.
// Growing it later, with many frames to move, costs several times as much.
//
//go:noinline
func GrowStack() byte {
	var frame [6 << 10]byte
	return last(&frame)
}

//go:noinline
func last(frame *[6 << 10]byte) byte { return frame[len(frame)-1] }
