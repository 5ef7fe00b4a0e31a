package faultproxy

import (
	"bytes"
	"slices"
)

// A Match chooses a request by the bytes that the client sent in one write,
// up to 64 KiB of them. A nil Match chooses the next request.
//
// A prepared statement's text is sent only once on each connection, so an
// argument, such as a run's id or a step's result, is the better thing to match.
type Match func(request []byte) bool

// Containing matches a request that holds the text.
func Containing(text string) Match {
	return func(request []byte) bool { return bytes.Contains(request, []byte(text)) }
}

// CutBefore closes the connection of the next matching request instead of
// forwarding it. The returned channel is closed when that has happened.
func (p *Proxy) CutBefore(match Match) <-chan struct{} {
	return p.arm(&trap{match: match})
}

// CutAfter forwards the next matching request, waits for the server to finish
// it, and closes its connection instead of forwarding the reply. The returned
// channel is closed when that has happened.
func (p *Proxy) CutAfter(match Match) <-chan struct{} {
	return p.arm(&trap{match: match, after: true})
}

// A trap is a cut that waits for its request.
type trap struct {
	match  Match
	after  bool
	sprung chan struct{}
}

func (p *Proxy) arm(t *trap) <-chan struct{} {
	t.sprung = make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = append(p.traps, t)
	return t.sprung
}

// take disarms and returns the oldest trap that matches the request, or nil.
func (p *Proxy) take(request []byte) *trap {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, t := range p.traps {
		if t.match == nil || t.match(request) {
			p.traps = slices.Delete(p.traps, i, i+1)
			return t
		}
	}
	return nil
}

// endsReply reports whether the bytes end with ReadyForQuery, which the server
// sends once it has committed: a type byte, a length of 5 and a status byte.
func endsReply(reply []byte) bool {
	return len(reply) > 0 && bytes.HasSuffix(reply[:len(reply)-1], []byte{'Z', 0, 0, 0, 5})
}
