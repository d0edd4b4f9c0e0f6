package tools

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/dev/generate"
	"github.com/postern/postern/internal/value"
)

const generateTool = "generate_resource"

func defineGenerateResource(*Set) definition {
	return definition{
		description: "Add a table's fields and its tools that read and write to the manifest; they work at once. " +
			"Call it again after a migration: it adds new columns as hidden, and changes nothing else. " +
			"For a table outside the manifest's dev.generate it only returns a proposal, with written: false. It never alters or drops a table.",
		input: []property{
			text("model", "The table, or its model's class name, such as order_items, OrderItem or catalog.Book.").needed(),
			boolean("fromModel", "True by default: read the table that exists. False creates it from fields, on SQLite only."),
			boolean("withPolicy", "True by default: write programs, a row scope and policy tests. With false, the tools stay closed until a person writes them."),
			array("fields", "The columns of a new table. An integer key named id is added unless there is a key.", object("", "",
				text("name", "").needed(), text("type", generate.Types).needed(),
				boolean("required", ""), boolean("unique", ""), boolean("pk", ""),
				text("references", "The table whose key this column holds."))),
			boolean("shared", "Every user may see every row. Without it, a table with no owner column such as user_id stays closed."),
			boolean("read_only", "Give it no tool that writes."),
			boolean("dry_run", "Check and show what would be written, and keep nothing."),
		},
		output: []property{
			boolean("success", "").needed(), boolean("written", "Whether the manifest changed.").needed(), text("model", "The table.").needed(),
			texts("tools", "The table's tools. The output says which are closed.").needed(), text("output", "").needed(),
		},
		effect: adds,
	}
}

func runGenerateResource(ctx context.Context, s *Set, a *arguments) ([]byte, error) {
	request := generate.Request{Model: strings.TrimSpace(a.required("model"))}
	fromModel := a.flagOr("fromModel", true)
	request.WithPolicy, request.Shared = a.flagOr("withPolicy", true), a.flag("shared")
	request.ReadOnly, request.DryRun = a.flag("read_only"), a.flag("dry_run")
	before := len(a.faults)
	request.Fields = a.newFields("fields")
	switch {
	case len(a.faults) > before:
	case fromModel && len(request.Fields) > 0:
		a.faults.Add(`"fields" describes a new table, so it needs fromModel: false.`)
	case !fromModel && len(request.Fields) == 0:
		a.faults.Add(`fromModel: false creates a table, so it needs "fields".`)
	}
	if err := a.doneStrictly(); err != nil {
		return nil, err
	}
	result, err := s.generate(ctx, request)
	if bad, ok := errors.AsType[*generate.ArgumentError](err); ok {
		return nil, invalidParams("%v", bad)
	} else if err != nil {
		return nil, err
	}
	encode := func(output string) []byte {
		return value.NewObject(1024).Raw("success", []byte("true")).Raw("written", fmt.Append(nil, result.Written)).
			Text("model", result.Table).Texts("tools", result.Tools).Text("output", output).JSON()
	}
	output := strings.Join(result.Output, "\n")
	if result.Written {
		output = strings.TrimSpace(output + "\n" + s.staleListNote(ctx))
	}
	encoded := encode(output)
	for len(encoded) > s.m.Settings.MaxResultBytes && output != "" {
		output = strings.ToValidUTF8(output[:len(output)*7/8], "")
		encoded = encode(output + "\n[The rest does not fit max_result_bytes.]")
	}
	return encoded, nil
}

// flagOr takes a flag that has a default.
func (a *arguments) flagOr(name string, absent bool) bool {
	if v := a.scalar(name, value.Boolean); !v.IsNull() {
		return v.Int() == 1
	}
	return absent
}

// newFields takes the columns of a new table.
func (a *arguments) newFields(name string) []generate.Field {
	raw := a.control(name)
	if raw == nil {
		return nil
	}
	items, ok := a.elements(name, raw)
	if !ok || len(items) > generate.MaxFields {
		a.faults.Add("%q must be an array of at most %d objects, each with a name and a type.", name, generate.MaxFields)
		return nil
	}
	fields := make([]generate.Field, len(items))
	for i, item := range items {
		var one arguments
		one.rest, ok = members(item)
		if !ok {
			a.faults.Add("%s[%d] must be an object with a name and a type.", name, i)
			continue
		}
		fields[i] = generate.Field{
			Name: one.required("name"), Type: one.required("type"), References: one.text("references"),
			PK: one.flag("pk"), Required: one.flag("required"), Unique: one.flag("unique"),
		}
		if err := one.done(); err != nil {
			a.faults.Add("%s[%d]: %v", name, i, err)
		}
	}
	return fields
}
