package process

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"
)

// TestMain also plays a child, and a grandchild that holds a connection for as long as it lives.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "child" && os.Args[1] != "grandchild" {
		os.Exit(m.Run())
	}
	if os.Args[1] == "child" {
		_ = exec.Command(os.Args[0], "grandchild", os.Args[2]).Run()
	} else if conn, err := net.Dial("tcp", os.Args[2]); err == nil {
		_, _ = io.Copy(io.Discard, conn)
	}
	os.Exit(0)
}

func TestCancellingEndsAGrandchild(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		_, err := Command{Argv: []string{self, "child", listener.Addr().String()}}.Run(ctx)
		ended <- err
	}()
	hang := time.Now().Add(time.Minute)
	_ = listener.SetDeadline(hang)
	conn, err := listener.Accept()
	if err != nil {
		cancel()
		t.Fatalf("no grandchild: %v, %v", err, <-ended)
	}
	defer conn.Close()
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("Run returned %v", err)
	}
	_ = conn.SetDeadline(hang)
	if _, err := conn.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the grandchild lives on")
	}
}
