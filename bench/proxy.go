package main

import (
	"bytes"
	"io"
	"net"
	"time"
)

// startProxy forwards loopback connections to a server, and holds each request
// for the delay without limiting throughput. The whole delay is in one
// direction, because Go rounds a sleep up to a millisecond when it is idle.
func startProxy(server string, delay time.Duration) (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go forward(client, server, delay)
		}
	}()
	return listener, nil
}

// forward lasts until either side closes. The client learns of any error by losing its connection.
func forward(client net.Conn, address string, delay time.Duration) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		client.Close()
		return
	}
	type chunk struct {
		data []byte
		due  time.Time
	}
	requests := make(chan chunk, 256)
	go func() {
		defer client.Close()
		_, _ = io.Copy(client, server)
	}()
	go func() {
		defer server.Close()
		for c := range requests {
			time.Sleep(time.Until(c.due))
			_, _ = server.Write(c.data)
		}
	}()
	defer close(requests)
	for buf := make([]byte, 64<<10); ; {
		n, err := client.Read(buf)
		if err != nil {
			return
		}
		requests <- chunk{bytes.Clone(buf[:n]), time.Now().Add(delay)}
	}
}
