package tools

import (
	"fmt"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/value"
)

func defineBatch(_ *Set, tool *manifest.Tool) definition {
	step := object("", "", text("tool", "").needed(), object("arguments", ""), text("as", "Names its result."),
		object("from", `Arguments from earlier results, for every row: {"order_id":"order.id"}.`))
	return definition{
		description: describe(tool, "Make several writes as one change", fmt.Sprintf("Up to %d calls of your write tools, in order. It refuses all if one is refused.", gateway.MaxSteps)),
		input:       []property{array("steps", "", step).needed()},
		output:      []property{array("results", "", object("", "")).needed(), text("change_id", "")},
		effect:      alters,
	}
}

func decodeBatch(_ *manifest.Tool, a *arguments) gateway.Request {
	b := &gateway.Batch{Control: a.controls()}
	a.objects("steps", `{"tool": "create_orders", "arguments": {…}}`, func(item *arguments) {
		step := gateway.Step{Name: item.required("tool"), As: item.text("as"), From: item.object("from")}
		own := &arguments{rest: item.object("arguments")}
		own.remove("wait_for_previous")
		if a.set.m.HasTeams() {
			if team := own.text("team"); team != "" && team != a.team {
				item.faults.Add(`A batch is in one team, which its own "team" names.`)
			}
			own.rest = append(own.rest, gateway.Arg{Name: "team", Raw: value.AppendString(nil, a.team)})
		}
		step.Tool, step.Arguments = a.set.stepTool(step.Name, own), &toolCall{set: a.set, parsed: own}
		b.Steps = append(b.Steps, step)
	})
	return gateway.Request{Batch: b}
}

// stepTool returns the manifest's tool that a call by that name would go to, or nil.
func (s *Set) stepTool(name string, a *arguments) *manifest.Tool {
	if f := foldNamed(name); f != nil && s.m.Folds(f.verb) {
		return s.behind(*f, a.required("resource"), a)
	}
	return s.m.Tool(name)
}
