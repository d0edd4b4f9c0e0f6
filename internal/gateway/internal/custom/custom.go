// Package custom runs the handlers of custom tools, and masks their results by the names of their members. A handler's
// work is its author's: no scope applies, and Postern does not know it row by row.
package custom

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// Request is what an agent asks of a custom tool. Given are among the params that it may give.
type Request struct {
	Given   []scope.Arg
	Confirm bool
}

// Call is a custom tool with a value for each of its params.
type Call struct {
	m    *manifest.Manifest
	tool *manifest.Tool
	log  *slog.Logger
	args []argument
}

type argument struct {
	manifest.Param
	kind  value.Type
	value value.Value
}

// Plan gives each param its value. One that is left out is NULL. team is nil unless the call names one.
func (r Request) Plan(m *manifest.Manifest, tool *manifest.Tool, caller *policy.Caller, team *policy.Team, log *slog.Logger) (*Call, error) {
	var faults refusal.Faults
	c := &Call{m: m, tool: tool, log: log, args: make([]argument, len(tool.Params))}
	for i, p := range tool.Params {
		a := &c.args[i]
		a.Param, a.kind = p, tool.ParamType(p)
		var err error
		switch at := slices.IndexFunc(r.Given, func(arg scope.Arg) bool { return arg.Name == p.Name }); {
		case p.Type == manifest.ParamTeam && team == nil:
			return nil, scope.ErrNoTeam
		case p.Type == manifest.ParamTeam:
			a.kind, a.value = idValue(team.ID)
		case p.Filled() && caller.ID == "":
			return nil, refusal.Setup.Errorf(`This tool acts under the user's id, and the user has none. Nothing was run; tell the user to set their "id" in the manifest's "users".`)
		case p.Filled():
			a.kind, a.value = idValue(caller.ID)
		// "" stands for a param that is left out, unless it could be the value.
		case at >= 0 && (string(r.Given[at].Raw) != `""` || !p.Optional || a.kind.Kind == value.Text):
			a.value, err = a.kind.Decode(r.Given[at].Raw)
		}
		if err != nil {
			faults.Add("%q %v.", p.Name, err)
		} else if a.value.IsNull() && !p.Optional {
			faults.Add("%q is required.", p.Name)
		}
	}
	return c, faults.Err()
}

// idValue returns a user's or a team's id as an integer if it spells one, and else as text.
func idValue(id string) (value.Type, value.Value) {
	if n, err := strconv.ParseInt(id, 10, 64); err == nil && strconv.FormatInt(n, 10) == id {
		return value.Type{Kind: value.Integer}, value.Int(n)
	}
	return value.Type{}, value.String(id)
}

// Check refuses a write one of whose arguments is a mask or a cut cell on its way back.
func (c *Call) Check(mask *Mask) error {
	var faults refusal.Faults
	for _, a := range c.args {
		r, _ := mask.ruleForParam(a.Name)
		if text := a.value.String(); c.tool.Writes() && !a.Filled() && (value.IsCut(text) || r.Mask != manifest.MaskNone && policy.IsMasked(text)) {
			faults.Add("%q is a masked or cut value, not the real one. Nothing was run; ask the user for it.", a.Name)
		}
	}
	return faults.Err()
}

// Values returns the arguments by name.
func (c *Call) Values() map[string]value.Value {
	values := map[string]value.Value{}
	for _, a := range c.args {
		values[a.Name] = a.value.AsUTC(a.kind.Kind == value.Instant)
	}
	return values
}

// JSON returns the object that a command or a Go function gets. A command gets an integer that
// its parser might round as a string.
func (c *Call) JSON(quoteBig bool) ([]byte, error) {
	var o value.Object
	for _, a := range c.args {
		switch {
		case a.value.Class() == value.ClassBytes:
			o.Text(a.Name, base64.StdEncoding.EncodeToString([]byte(a.value.String())))
		case a.kind.Kind == value.Integer && !a.value.IsNull() && !quoteBig:
			o.Raw(a.Name, []byte(a.value.String()))
		default:
			cell, err := a.kind.Append(nil, a.value)
			if err != nil {
				return nil, refusal.Invalid.Errorf("%q %v.", a.Name, err)
			}
			o.Raw(a.Name, cell)
		}
	}
	return o.JSON(), nil
}

// Failed returns the refusal for a handler that started and did not end well.
func (c *Call) Failed(format string, args ...any) error {
	next := "Tell the user."
	if c.tool.Writes() {
		next = "It may have done some or all of its work, so tell the user, and check before you repeat it."
	}
	return refusal.Failed.Errorf("The action %s. %s", fmt.Sprintf(format, args...), next)
}

// room returns how many bytes a handler's result may take.
func (c *Call) room() int { return c.m.Settings.MaxResultBytes - scope.EnvelopeBytes }

// Outcome is what a call comes to.
type Outcome struct {
	result    []byte // masked JSON
	truncated bool
	ChangeID  string // "" unless the call is in the journal
	Notes     []string
}

// NotRunNote is the note of NotRun.
const NotRunNote = "This is a rehearsal, so the handler was not run."

// NotRun is the outcome, in a rehearsal, of a handler that could not be taken back.
func NotRun() *Outcome { return &Outcome{result: []byte("null"), Notes: []string{NotRunNote}} }

const cannotUndo = "This action cannot be undone."

// Result returns the tool's result.
func (c *Call) Result(out *Outcome) []byte {
	if out.truncated {
		out.Notes = append(out.Notes, "The result is too large to show whole.")
	}
	if c.tool.Writes() {
		out.Notes = append(out.Notes, cannotUndo)
	}
	return value.NewObject(len(out.result)+128).Flag("ok", true).Raw("result", out.result).Flag("truncated", out.truncated).
		TextIfAny("change_id", out.ChangeID).TextIfAny("note", strings.Join(out.Notes, " ")).JSON()
}
