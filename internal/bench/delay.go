package main

import (
	"bytes"
	"context"
	"io"
	"net"
	"time"
)

// roundTrip is what the scene delay adds to each exchange with the database.
const roundTrip = 2 * time.Millisecond

// delayed returns an address on loopback that leads to another, a roundTrip later, until ctx ends.
func delayed(ctx context.Context, target string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, target)
		}
	}()
	return listener.Addr().String(), nil
}

// relay holds back each of a client's writes by itself, so that those which follow one another still travel together.
func relay(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 64)
	defer close(packets)
	go func() {
		defer server.Close()
		for p := range packets {
			time.Sleep(time.Until(p.due))
			_, _ = server.Write(p.data) // a failure ends the copy below, and so the client
		}
	}()
	go func() {
		defer client.Close()
		_, _ = io.Copy(client, server)
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := client.Read(buffer)
		if err != nil {
			return
		}
		packets <- packet{bytes.Clone(buffer[:n]), time.Now().Add(roundTrip)}
	}
}
