package gateway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/postern/postern/internal/dev/process"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
)

// Func is a Go handler. It takes the arguments as a JSON object and returns JSON. A *refusal.Error goes to the
// agent, and any other error to the log.
type Func func(ctx context.Context, g *Grant, arguments []byte) ([]byte, error)

// WithFuncs gives a new gateway its Go handlers, by name.
func (g *Gateway) WithFuncs(funcs map[string]Func) *Gateway {
	g.funcs = funcs
	return g
}

// NotRunNote is the note of notRun.
const NotRunNote = "This is a rehearsal, so the handler was not run."

// notRun is the outcome, in a rehearsal, of a handler that could not be taken back.
var notRun = Outcome{Result: []byte("null"), Notes: []string{NotRunNote}}

// runOutside runs a command or a Go function. Neither can be taken back, so its entry is stored first.
func (g *Grant) runOutside(ctx context.Context, h manifest.Handler, args []argument) (out Outcome, err error) {
	input, err := argumentsJSON(args, len(h.Command) > 0)
	if err != nil {
		return out, err
	}
	run := g.runFunc
	if len(h.Command) > 0 {
		if run, err = g.command(h); err != nil {
			return out, err
		}
	}
	v, err := g.announce(ctx, args, &out)
	if err != nil {
		return out, err
	}
	if g.rehearsal && g.Tool.Writes() {
		return notRun, nil
	}
	if err := g.guardStart(ctx); err != nil {
		return out, err
	}
	seconds := cmp.Or(h.TimeoutSeconds, g.m.Settings.QueryTimeoutSeconds)
	limited, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
	defer cancel()
	printed, err := run(limited, input)
	if _, refused := errors.AsType[*refusal.Error](err); err != nil && !refused && limited.Err() != nil {
		return out, cmp.Or(ctx.Err(), g.failed("took more than %d seconds and was stopped", seconds))
	} else if err != nil {
		return out, err
	}
	var compact bytes.Buffer
	if !utf8.Valid(printed) || json.Compact(&compact, printed) != nil {
		return out, g.failed("ran, but its output is not one JSON value in UTF-8")
	}
	masked, _, err := v.appendValue(nil, compact.Bytes(), jsonPlace{quoteBig: true})
	if err != nil {
		return out, g.failed("ran, but its result %v", err)
	}
	g.auditClear(ctx, v)
	out.Result, out.Truncated = fitResult(masked, g.room())
	return out, nil
}

// announce stores the call's entry, and returns the veil for its result.
func (g *Grant) announce(ctx context.Context, args []argument, out *Outcome) (v *veil, err error) {
	hasDatabase := g.m.DSNs[g.Tool.Database] != ""
	if g.Tool.Writes() && hasDatabase {
		err = g.connect(ctx, g.Tool.Database, g.Tool, writing, func(c *call) (err error) {
			if v, err = c.prepare(args); err == nil {
				out.ChangeID, err = c.journalCall(args)
			}
			out.Notes = c.notes
			return err
		})
		return v, err
	}
	var event state.Event
	plan := func(c *call) (err error) {
		if v, err = c.prepare(args); err == nil {
			event, err = c.callEvent(args)
		}
		return err
	}
	if g.Tool.Entity == nil {
		err = plan(&call{Session: g.Session, ctx: ctx, tool: g.Tool})
	} else {
		err = g.connect(ctx, g.Tool.Database, g.Tool, snapshot, plan) // whose schema is never stale
	}
	if err != nil {
		return nil, err
	}
	return v, g.recordCall(ctx, event)
}

// failed returns the refusal for a handler that started and did not end well.
func (g *Grant) failed(format string, args ...any) error {
	next := "Tell the user."
	if g.Tool.Writes() {
		next = "It may have done some or all of its work, so tell the user, and check before you repeat it."
	}
	return refuse("The action %s. %s", fmt.Sprintf(format, args...), next)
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

func (g *Grant) runFunc(ctx context.Context, input []byte) (printed []byte, err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("the handler %q panicked: %v\n%s", g.Tool.Handler, panicked, debug.Stack())
		}
	}()
	return g.funcs[g.Tool.Handler](ctx, g, input)
}

// The most bytes kept of a command's output unless it says otherwise, of its stderr, and of its refusal.
const defaultOutputBytes, stderrBytes, refusalBytes = 1 << 20, 16 << 10, 2000

// command finds a handler's program, on this process's PATH, and returns the function that runs it.
func (g *Grant) command(h manifest.Handler) (func(context.Context, []byte) ([]byte, error), error) {
	unstarted := func(err error) error {
		g.log.Error("a custom tool's command did not start", "tool", g.Tool.ID, "error", err)
		return refuse("The action's program could not be started, so nothing was run. Tell the user to run `postern lint`.")
	}
	program, err := process.Command{Argv: h.Command, Dir: g.m.Dir, Env: os.Environ()}.Find()
	if err != nil {
		return nil, unstarted(err)
	}
	cmd := process.Command{Argv: append([]string{program}, h.Command[1:]...), Dir: g.m.Dir}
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
			g.log.Warn("a custom tool's command ended", "tool", g.Tool.ID, "status", code, "stderr", string(stderr.kept))
		}
		printed := bytes.TrimSpace(bytes.TrimPrefix(stdout.kept, []byte("\ufeff")))
		_, failedToStart := errors.AsType[process.StartError](err)
		switch sentence := refusalIn(printed); {
		case stdout.full:
			return nil, g.failed("printed more than %d bytes and was stopped", stdout.limit)
		case failedToStart:
			return nil, unstarted(err)
		case err != nil:
			return nil, err
		case sentence != "":
			return nil, refuse("%s", strings.ToValidUTF8(sentence[:min(len(sentence), refusalBytes)], ""))
		case code != 0:
			return nil, g.failed("failed with exit status %d; the details are in the server's log", code)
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
	if c.kept = append(c.kept, p[:min(len(p), room)]...); len(p) > room {
		c.full = true
		c.onFull()
	}
	return len(p), nil
}
