package custom

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/postern/postern/internal/dev/process"
	"github.com/postern/postern/internal/refusal"
)

// Outside is a command or a Go function. It takes the arguments as a JSON object, and returns JSON.
type Outside func(ctx context.Context, arguments []byte) ([]byte, error)

// RunOutside runs a handler within its time limit, and fills in the outcome.
func (c *Call) RunOutside(ctx context.Context, run Outside, arguments []byte, mask *Mask, out *Outcome) error {
	seconds := cmp.Or(c.m.Handlers[c.tool.Handler].TimeoutSeconds, c.m.Settings.QueryTimeoutSeconds)
	limited, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
	defer cancel()
	printed, err := run(limited, arguments)
	var compact bytes.Buffer
	switch {
	case err != nil && refusal.Of(err) == nil && limited.Err() != nil:
		return cmp.Or(ctx.Err(), c.Failed("took more than %d seconds and was stopped", seconds))
	case err != nil:
		return err
	case !utf8.Valid(printed) || json.Compact(&compact, printed) != nil:
		return c.Failed("ran, but its output is not one JSON value in UTF-8")
	}
	masked, _, err := mask.appendValue(nil, compact.Bytes(), jsonPlace{quoteBig: true})
	if err != nil {
		return c.Failed("ran, but its result %v", err)
	}
	out.result, out.truncated = fitResult(masked, c.room())
	return nil
}

// fitResult keeps the first items of an array that is too large, and nothing of any other such value.
func fitResult(result []byte, room int) (_ []byte, truncated bool) {
	switch {
	case len(result) <= room:
		return result, false
	case result[0] != '[':
		return []byte("null"), true
	}
	end := 1
	for next := 1 + valueEnd(result[1:]); next < room; next += 1 + valueEnd(result[next+1:]) {
		end = next
	}
	return append(result[:end], ']'), true
}

// The most bytes kept of a command's output unless it says otherwise, of its stderr, and of its refusal.
const defaultOutputBytes, stderrBytes, refusalBytes = 1 << 20, 16 << 10, 2000

// Command finds a handler's program, on this process's PATH, and returns the function that runs it.
func (c *Call) Command() (Outside, error) {
	h := c.m.Handlers[c.tool.Handler]
	unstarted := func(err error) error {
		c.log.Error("a custom tool's command did not start", "tool", c.tool.ID, "error", err)
		return refusal.Setup.Errorf("The action's program could not be started, so nothing was run. Tell the user to run `postern lint`.")
	}
	program, err := process.Command{Argv: h.Command, Dir: c.m.Dir, Env: os.Environ()}.Find()
	if err != nil {
		return nil, unstarted(err)
	}
	cmd := process.Command{Argv: append([]string{program}, h.Command[1:]...), Dir: c.m.Dir}
	for _, name := range h.Env {
		if text, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+text)
		}
	}
	return func(ctx context.Context, input []byte) ([]byte, error) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		stdout := &capped{limit: cmp.Or(h.MaxOutputBytes, defaultOutputBytes), onFull: stop}
		stderr := &capped{limit: stderrBytes, onFull: func() {}}
		input = append(input, '\n')
		cmd.Stdin, cmd.Stdout, cmd.Stderr = input, stdout, stderr
		code, err := cmd.Run(ctx)
		if len(stderr.kept) > 0 || code != 0 {
			c.log.Warn("a custom tool's command ended", "tool", c.tool.ID, "status", code, "stderr", string(stderr.kept))
		}
		printed := bytes.TrimSpace(bytes.TrimPrefix(stdout.kept, []byte("\ufeff")))
		_, failedToStart := errors.AsType[process.StartError](err)
		switch sentence := refusalIn(printed); {
		case stdout.full:
			return nil, c.Failed("printed more than %d bytes and was stopped", stdout.limit)
		case failedToStart:
			return nil, unstarted(err)
		case err != nil:
			return nil, err
		case sentence != "":
			return nil, refusal.Failed.Errorf("%s", strings.ToValidUTF8(sentence[:min(len(sentence), refusalBytes)], ""))
		case code != 0:
			return nil, c.Failed("failed with exit status %d; the details are in the server's log", code)
		case len(printed) == 0:
			return []byte("null"), nil
		}
		return printed, nil
	}, nil
}

// refusalIn returns the sentence of {"refusal": "..."}, or "" for any other output.
func refusalIn(printed []byte) string {
	var object map[string]string
	if json.Unmarshal(printed, &object) != nil || len(object) != 1 {
		return ""
	}
	return object["refusal"]
}

// capped keeps the start of what is written to it.
type capped struct {
	kept   []byte
	limit  int
	full   bool
	onFull func()
}

func (c *capped) Write(p []byte) (int, error) {
	room := c.limit - len(c.kept)
	c.kept = append(c.kept, p[:min(len(p), room)]...)
	if len(p) > room {
		c.full = true
		c.onFull()
	}
	return len(p), nil
}
