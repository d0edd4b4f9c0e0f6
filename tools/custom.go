package tools

import (
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
)

// customOutput leaves out "result", which may be of any type: a schema cannot say so to every client.
var customOutput = []property{boolean("ok", "").needed(), boolean("truncated", ""), text("change_id", ""), text("note", "")}

func defineCustom(s *Set, tool *manifest.Tool) definition {
	d := definition{output: customOutput}
	warning := "It cannot be undone."
	switch isSQL := len(s.m.Handlers[tool.Handler].SQL) > 0; {
	case tool.ReadOnly && isSQL:
		d.effect, warning = reads, ""
	case tool.ReadOnly:
		d.effect, warning = looksOut, ""
	case isSQL:
		d.effect = alters
	default:
		d.effect = reachesOut
	}
	d.description = describe(tool, "Run the application's action "+tool.ID, warning)
	for _, param := range tool.Params {
		if !param.Filled() {
			p := typed(param.Name, tool.ParamType(param))
			p.required = !param.Optional
			d.input = append(d.input, p)
		}
	}
	return d
}

func decodeCustom(tool *manifest.Tool, a *arguments) gateway.Request {
	var given []gateway.Arg
	for _, param := range tool.Params {
		if param.Filled() {
			a.remove(param.Name)
		} else {
			given = append(given, a.fields([]string{param.Name})...)
		}
	}
	return gateway.Request{Custom: &gateway.Custom{Given: given, Confirm: a.flag("confirm")}}
}
