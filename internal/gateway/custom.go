package gateway

import (
	"context"
	"encoding/base64"
	"slices"
	"strconv"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/value"
)

// Outcome is what a custom tool's call comes to.
type Outcome struct {
	Result    []byte // masked JSON
	Truncated bool
	ChangeID  string // "" unless the call is in the journal
	Notes     []string
}

// argument is a param with its value.
type argument struct {
	manifest.Param
	kind  value.Type
	value value.Value
}

// Custom runs the tool's handler. given are among the params that the agent may give.
func (g *Grant) Custom(ctx context.Context, given []Arg, confirm bool) (out Outcome, err error) {
	args, err := g.arguments(given)
	if err != nil {
		return out, err
	}
	if policy.NeedsConfirm(g.m, g.Tool) && !confirm {
		return out, refuse("This call needs confirm: true, and cannot be undone. Nothing was run; tell the user what it will do, and repeat it with confirm once they agree.")
	}
	if err := g.awaitPerson(ctx, args); err != nil {
		return out, err
	}
	if handler := g.m.Handlers[g.Tool.Handler]; len(handler.SQL) > 0 {
		out, err = g.runSQL(ctx, handler.SQL, args)
	} else {
		out, err = g.runOutside(ctx, handler, args)
	}
	if out.Truncated {
		out.Notes = append(out.Notes, "The result is too large to show whole.")
	}
	if g.Tool.Writes() {
		out.Notes = append(out.Notes, "This action cannot be undone.")
	}
	return out, err
}

// arguments gives each param its value. One that is left out is NULL.
func (g *Grant) arguments(given []Arg) ([]argument, error) {
	var faults refusal.Faults
	args := make([]argument, len(g.Tool.Params))
	for i, p := range g.Tool.Params {
		a := &args[i]
		a.Param, a.kind = p, g.Tool.ParamType(p)
		var err error
		switch at := slices.IndexFunc(given, func(arg Arg) bool { return arg.Name == p.Name }); {
		case p.Type == manifest.ParamTeam && g.team == nil:
			return nil, errNoTeam
		case p.Type == manifest.ParamTeam:
			a.kind, a.value = idValue(g.team.ID)
		case p.Filled() && g.caller.ID == "":
			return nil, refuse(`This tool acts under the user's id, and the user has none. Nothing was run; tell the user to set their "id" in the manifest's "users".`)
		case p.Filled():
			a.kind, a.value = idValue(g.caller.ID)
		// "" stands for a param that is left out, unless it could be the value.
		case at >= 0 && (string(given[at].Raw) != `""` || !p.Optional || a.kind.Kind == value.Text):
			a.value, err = a.kind.Decode(given[at].Raw)
		}
		if err != nil {
			faults.Add("%q %v.", p.Name, err)
		} else if a.value.IsNull() && !p.Optional {
			faults.Add("%q is required.", p.Name)
		}
	}
	return args, faults.Err()
}

// idValue returns a user's or a team's id as an integer if it spells one, and else as text.
func idValue(id string) (value.Type, value.Value) {
	if n, err := strconv.ParseInt(id, 10, 64); err == nil && strconv.FormatInt(n, 10) == id {
		return value.Type{Kind: value.Integer}, value.Int(n)
	}
	return value.Type{}, value.String(id)
}

// prepare returns the caller's veil, once it has seen that no argument is a mask or a cut cell on its way back.
func (c *call) prepare(args []argument) (*veil, error) {
	v, err := c.veil(c.caller)
	if err != nil || !c.tool.Writes() {
		return v, err
	}
	var faults refusal.Faults
	for _, a := range args {
		r, _ := v.ruleForParam(a.Name)
		if text := a.value.String(); !a.Filled() && (value.IsCut(text) || r.Mask != manifest.MaskNone && policy.IsMasked(text)) {
			faults.Add("%q is a masked or cut value, not the real one. Nothing was run; ask the user for it.", a.Name)
		}
	}
	return v, faults.Err()
}

// auditClear records that a result showed masked fields in the clear.
func (g *Grant) auditClear(ctx context.Context, v *veil) {
	if v.sawClear {
		g.audit(ctx, state.Event{Kind: state.ClearRead, Tool: g.Tool.ID, Table: g.Tool.Entity.Table})
	}
}

// room returns how many bytes a custom tool's result may take.
func (g *Grant) room() int { return g.m.Settings.MaxResultBytes - envelopeBytes }

// argumentsJSON returns the object that a command or a Go function gets. A command gets an integer that
// its parser might round as a string.
func argumentsJSON(args []argument, quoteBig bool) ([]byte, error) {
	var o value.Object
	for _, a := range args {
		switch {
		case a.value.Class() == value.ClassBytes:
			o.Text(a.Name, base64.StdEncoding.EncodeToString([]byte(a.value.String())))
		case a.kind.Kind == value.Integer && !a.value.IsNull() && !quoteBig:
			o.Raw(a.Name, []byte(a.value.String()))
		default:
			cell, err := a.kind.Append(nil, a.value)
			if err != nil {
				return nil, refuse("%q %v.", a.Name, err)
			}
			o.Raw(a.Name, cell)
		}
	}
	return o.JSON(), nil
}
