package gateway

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/value"
)

// OpCustom is a custom tool's call. Its entry has no key, and holds the arguments.
const OpCustom Op = "custom"

func imageOf(args []argument) image {
	im := image{}
	for _, a := range args {
		im[a.Name] = a.value
	}
	return im
}

// journalCall records a custom tool's call in the call's transaction, and returns its id.
func (c *call) journalCall(args []argument) (string, error) {
	if err := c.spend(serial.New()); err != nil {
		return "", err
	}
	stored, err := json.Marshal(imageOf(args))
	if err != nil {
		return "", err
	}
	table := ""
	if e := c.tool.Entity; e != nil {
		table = c.catalog.Table(e.Table).Name // prepare has found it
	}
	return c.journalAs(c.tool.ID, []value.Value{
		value.String(string(OpCustom)), value.String(db.Clip(table)), value.String(""),
		value.String("{}"), value.String("null"), value.String(string(stored)),
	})
}

// callEvent returns a call's entry for the state database. Nothing masks an event when it is read, so its
// arguments are as a caller with no program sees them.
func (c *call) callEvent(args []argument) (state.Event, error) {
	event := state.Event{Kind: state.EventKind(OpCustom), Tool: c.tool.ID, Table: c.tool.Table}
	v, err := c.veil(&policy.Caller{})
	if err == nil {
		event.Detail = string(v.showArguments(c.tool, imageOf(args)))
	}
	return event, err
}

// recordCall stores the entry of a call that is about to start. Unlike other events, it can stop the call.
func (g *Grant) recordCall(ctx context.Context, event state.Event) error {
	if g.rehearsal || g.m.Settings.Audit != manifest.AuditStrict {
		g.audit(ctx, event)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, auditPatience)
	defer cancel()
	event.User, event.Client = g.caller.Login, g.client
	if err := g.state.Record(ctx, event); err != nil {
		g.log.Error("the state database did not take a custom tool's entry", "tool", event.Tool, "error", err)
		return refuse("The call could not be recorded, so nothing was run. Tell the user to check Postern's state database.")
	}
	return nil
}

// revealCall is reveal for a custom tool's call, which its author and admins may see.
func (c *call) revealCall(e *manifest.Entity, r *record, operator bool) bool {
	if !operator && !c.caller.IsAdmin(c.m) && (c.caller.Login == "" || r.User != c.caller.Login) {
		return false
	}
	switch table := c.catalog.Table(r.Table); {
	case r.Table == "":
		r.After = new(veil).showArguments(c.m.Tool(r.Tool), r.after)
	case e != nil && table != nil:
		r.After = newVeil(c.m, c.caller, e, table).showArguments(c.m.Tool(r.Tool), r.after)
	}
	return true
}

// historyCellBytes is the room for one argument in a listing.
const historyCellBytes = 200

// showArguments returns a call's arguments for a history. One that is named after a column is treated as
// that column. Any other that is free text could hold anything, and is masked. tool may be nil.
func (v *veil) showArguments(tool *manifest.Tool, args image) []byte {
	var o value.Object
	for _, name := range slices.Sorted(maps.Keys(args)) {
		r, named := v.ruleForParam(name)
		if named && !r.Visible {
			continue
		}
		arg := args[name]
		kind, free := paramKind(tool, name, arg)
		cell, err := kind.Append(nil, arg)
		switch {
		case err != nil:
		case named:
			cell, _, err = v.appendField(nil, cell, r, jsonPlace{})
		case free:
			cell = value.AppendString(nil, policy.Masked(manifest.MaskFull, ""))
		}
		if err == nil {
			o.Raw(name, fitCell(cell, historyCellBytes))
		}
	}
	return o.JSON()
}

// paramKind returns the type of a recorded argument, and whether it is free text.
func paramKind(tool *manifest.Tool, name string, arg value.Value) (kind value.Type, free bool) {
	isText := arg.Class() == value.ClassText
	if !isText {
		kind.Kind = value.Integer
	}
	if tool != nil {
		if at := slices.IndexFunc(tool.Params, func(p manifest.Param) bool { return p.Name == name }); at >= 0 {
			if tool.Params[at].Filled() {
				return kind, false
			}
			kind = tool.ParamType(tool.Params[at])
		}
	}
	_, unfit := kind.Parse(arg.String()) // the param may have had another type then
	return kind, isText && (kind.Kind == value.Text || !kind.Kind.IsOrdered() || unfit != nil)
}

// fitCell cuts a masked JSON value that takes more than limit bytes.
func fitCell(cell []byte, limit int) []byte {
	if len(cell) <= limit {
		return cell
	}
	return value.AppendCut(nil, value.Literal(cell), limit)
}
