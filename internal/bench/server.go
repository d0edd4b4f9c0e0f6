package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const protocolVersion = "2025-11-25"

// A launch says how to start a server.
type launch struct {
	argv   []string
	listen string // the flag that takes a port of loopback
	token  string
}

// A server is a running contender.
type server struct {
	transport
	cmd  *exec.Cmd
	kill context.CancelFunc
}

type transport interface {
	// exchange sends the requests, keeping inFlight of them unanswered.
	exchange(requests [][]byte, inFlight int) (timed, error)
	notify(message []byte) error
	close()
}

// timed is the outcome of an exchange.
type timed struct {
	replies [][]byte
	each    []float64 // round trips in µs, which hold with one in flight
	all     time.Duration
}

func micros(since time.Time) float64 { return time.Since(since).Seconds() * 1e6 }

func request(id int, method, params string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, method, params)
}

// environment keeps the person's own settings from reaching a server.
func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "POSTERN_") })
}

// lifetime ends a server that has stopped answering.
const lifetime = 10 * time.Minute

// start returns once the server has listed its tools.
func (c *contender) start(ctx context.Context) error {
	log, err := os.Create(filepath.Join(c.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	ctx, kill := context.WithTimeout(ctx, lifetime)
	s := &server{cmd: exec.CommandContext(ctx, c.launch.argv[0], c.launch.argv[1:]...), kill: kill}
	s.cmd.Env, s.cmd.Stdout, s.cmd.Stderr = environment(), log, log
	c.running = s
	if c.overHTTP {
		s.transport, err = startHTTP(ctx, s.cmd, c.launch)
	} else {
		s.transport, err = startPipes(s.cmd)
	}
	if err != nil {
		return err
	}
	hello := `{"protocolVersion":"` + protocolVersion + `","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`
	if err := s.expect("initialize", hello, protocolVersion); err != nil {
		return err
	}
	if err := s.notify([]byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n")); err != nil {
		return err
	}
	tool, _ := c.call(question{listCustomer, 1})
	return s.expect("tools/list", "{}", tool)
}

func (s *server) expect(method, params, word string) error {
	t, err := s.exchange([][]byte{request(0, method, params)}, 1)
	if err == nil && !bytes.Contains(t.replies[0], []byte(`"`+word+`"`)) {
		err = fmt.Errorf("the reply to %s lacks %q: %.400s", method, word, t.replies[0])
	}
	return err
}

func (c *contender) stop() {
	if s := c.running; s != nil {
		if s.transport != nil {
			s.close()
		}
		s.kill()
		_ = s.cmd.Wait() // which reports the kill
		c.running = nil
	}
}

// logTail returns the end of the server's log.
func (c *contender) logTail() []byte {
	text, err := os.ReadFile(filepath.Join(c.dir, "log"))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return text[max(0, len(text)-1000):]
}
