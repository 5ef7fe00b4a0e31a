package faultproxy

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
)

const (
	chunkSize = 64 << 10
	// chunksInFlight bounds what one direction of a hung link holds.
	chunksInFlight = 256
)

// A link is one client connection and its connection to the server.
type link struct {
	proxy          *Proxy
	client, server net.Conn
	// doomed is the CutAfter whose request was forwarded on this link.
	doomed  atomic.Pointer[trap]
	done    chan struct{}
	closing sync.Once
}

func (l *link) close() {
	l.closing.Do(func() {
		close(l.done)
		_ = l.client.Close() // nothing is left to do with a connection that fails to close
		_ = l.server.Close()
	})
}

// forward copies both ways until either side closes or the link is cut.
func (l *link) forward() {
	requests, replies := make(chan []byte, chunksInFlight), make(chan []byte, chunksInFlight)
	var wg sync.WaitGroup
	wg.Go(func() { l.read(l.client, requests) })
	wg.Go(func() { l.read(l.server, replies) })
	wg.Go(func() { l.deliver(requests, l.request) })
	wg.Go(func() { l.deliver(replies, l.reply) })
	wg.Wait()

	if t := l.doomed.Load(); t != nil {
		close(t.sprung)
	}
}

func (l *link) read(from net.Conn, to chan<- []byte) {
	defer close(to)
	buf := make([]byte, chunkSize)
	for {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		select {
		case to <- bytes.Clone(buf[:n]):
		case <-l.done:
			return
		}
	}
}

// deliver sends each chunk unless the proxy hangs, for as long as send reports true.
func (l *link) deliver(chunks <-chan []byte, send func([]byte) bool) {
	defer l.close()
	for c := range chunks {
		if hung := l.proxy.holding(); hung != nil {
			select {
			case <-hung:
			case <-l.done:
				return
			}
		}
		if !send(c) {
			return
		}
	}
}

func (l *link) request(data []byte) bool {
	if l.doomed.Load() == nil {
		if t := l.proxy.take(data); t != nil {
			l.doomed.Store(t)
			if !t.after {
				return false
			}
		}
	}
	_, err := l.server.Write(data)
	return err == nil
}

func (l *link) reply(data []byte) bool {
	if l.doomed.Load() != nil {
		return !endsReply(data)
	}
	_, err := l.client.Write(data)
	return err == nil
}
