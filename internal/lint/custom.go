package lint

import (
	"fmt"
	"os"
	"slices"

	"github.com/postern/postern/internal/dev/process"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
)

func (l *linter) checkCustomTools() {
	for _, tool := range l.m.Tools {
		if tool.Kind != manifest.KindCustom || tool.Handler == "" {
			continue
		}
		id, path := names.Quote(tool.ID), manifest.JSONPath("handlers", tool.Handler)
		if tool.Entity == nil {
			l.warn(tool.Path(), `"entity": "<table>"`, "Tool %s has no entity, so nothing masks its result.", id)
		}
		if allowed := l.m.Settings.CustomToolsAllowed; !slices.Contains(allowed, tool.Handler) {
			l.warn(tool.Path()+".handler", fmt.Sprintf(`In "settings": "custom_tools_allowed": [%q]`, tool.Handler),
				"Nobody has the tool %s, because its handler is not in custom_tools_allowed.%s", id, l.hint(tool.Handler, allowed))
		}
		handler := l.m.Handlers[tool.Handler]
		if len(handler.Command) > 0 {
			if _, err := (process.Command{Argv: handler.Command, Dir: l.m.Dir, Env: os.Environ()}).Find(); err != nil {
				l.fail(path+".command", "", "Tool %s cannot run. %v", id, err)
			}
		}
		l.checkStatements(tool, path, handler.SQL)
	}
}

func (l *linter) checkStatements(tool *manifest.Tool, handlerPath string, texts []string) {
	var params, used []string
	for _, p := range tool.Params {
		params = append(params, p.Name)
	}
	for i, text := range texts {
		path := fmt.Sprintf("%s.sql[%d]", handlerPath, i)
		named, err := gateway.CheckStatement(l.m.DSNs[tool.Database], text)
		if err != nil {
			l.fail(path, "", "The statement %v.", err)
			used = append(used, params...) // there is no telling
			continue
		}
		for _, name := range named {
			used = append(used, name)
			if !slices.Contains(params, name) {
				l.fail(path, `Add it to the tool's "params".`, "The statement uses :%s, which is no param of the tool %s.%s", name, names.Quote(tool.ID), l.hint(name, params))
			}
		}
	}
	for i, name := range params {
		if len(texts) > 0 && !slices.Contains(used, name) {
			l.warn(fmt.Sprintf("%s.params[%d]", tool.Path(), i), "", "No statement of the tool %s uses :%s, so it limits nothing.", names.Quote(tool.ID), name)
		}
	}
}
