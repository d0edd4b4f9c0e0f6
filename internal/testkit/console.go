package testkit

import (
	"bufio"
	"bytes"
	"context"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A Console is a running "postern console".
type Console struct {
	// Link signs in.
	Link string

	cmd    *exec.Cmd
	stderr bytes.Buffer
	stop   sync.Once
}

// Console starts "postern console", and waits for its link. It is stopped when the test ends.
func (p *Project) Console(args ...string) *Console {
	p.t.Helper()
	ctx, kill := context.WithCancel(context.Background())
	c := &Console{cmd: p.command(ctx, Binary(p.t), append([]string{"console"}, args...))}
	c.cmd.Stderr = &c.stderr
	stdout, err := c.cmd.StdoutPipe()
	if err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		p.t.Fatalf("starting postern: %v", err)
	}
	p.t.Cleanup(func() {
		defer kill()
		checkRace(p.t, c.Stop(syscall.SIGTERM).Stderr)
	})
	defer time.AfterFunc(patience, kill).Stop()
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		c.Link = strings.TrimSpace(lines.Text())
		if strings.HasPrefix(c.Link, "http://") {
			return c
		}
	}
	p.t.Fatalf("the console printed no link: %+v", c.Stop(os.Kill))
	return nil
}

// Stop signals the console, unless it has been stopped, and returns its log and exit code. On Windows,
// which cannot ask a process to stop, it kills it.
func (c *Console) Stop(sig os.Signal) Output {
	c.stop.Do(func() {
		if runtime.GOOS == "windows" {
			sig = os.Kill
		}
		_ = c.cmd.Process.Signal(sig) // it may have ended already
		defer time.AfterFunc(patience, func() { _ = c.cmd.Process.Kill() }).Stop()
		_ = c.cmd.Wait() // the outcome is in ProcessState
	})
	return Output{Stderr: c.stderr.String(), Code: c.cmd.ProcessState.ExitCode()}
}
