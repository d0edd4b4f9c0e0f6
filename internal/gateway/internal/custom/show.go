package custom

import (
	"maps"
	"slices"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// historyCellBytes is the room for one argument in a listing.
const historyCellBytes = 200

// ShowArguments returns a call's arguments for a history. One that is named after a column is treated as
// that column. Any other that is free text could hold anything, and is masked. tool may be nil.
func (mask *Mask) ShowArguments(tool *manifest.Tool, args map[string]value.Value) []byte {
	var o value.Object
	for _, name := range slices.Sorted(maps.Keys(args)) {
		r, named := mask.ruleForParam(name)
		if named && !r.Visible {
			continue
		}
		arg := args[name]
		kind, free := paramKind(tool, name, arg)
		cell, err := kind.Append(nil, arg)
		switch {
		case err != nil:
		case named:
			cell, _, err = mask.appendField(nil, cell, r, jsonPlace{})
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

// Preview returns the arguments as a person who decides on the call reads them.
func (c *Call) Preview() ([]byte, error) {
	shown, err := c.JSON(true)
	if err != nil {
		return nil, err
	}
	if len(shown) > c.room() {
		return nil, refusal.TooLarge.Errorf("A person must read these arguments, and they take more than %d bytes. Nothing was run; shorten them.", c.room())
	}
	return new(value.Object).Text("tool", c.tool.ID).Raw("arguments", shown).Text("note", cannotUndo).JSON(), nil
}

// MaskArguments hides those that are named after fields which a mask does not show in the clear. The call is then
// good only for Preview.
func (c *Call) MaskArguments(mask *Mask) {
	for i := range c.args {
		a := &c.args[i]
		switch r, named := mask.ruleForParam(a.Name); {
		case !named || a.Filled() || a.value.IsNull():
		case !r.Clear:
			a.kind, a.value = value.Type{}, value.String(policy.Masked(manifest.MaskFull, ""))
		case r.spec.Mask != manifest.MaskNone:
			mask.SawClear = true
		}
	}
}
