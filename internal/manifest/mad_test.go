package manifest

import (
	"regexp"
	"strings"
	"testing"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/testkit"
)

func TestMADExamplesLoadAsWritten(t *testing.T) {
	page := read(t, testkit.Shared(t, "background", "mad-manifest-server.txt"))
	blocks := regexp.MustCompile(`(?ms)^("scope": )?\{$.*?^\}$`).FindAllString(page, -1)
	example := func(mark string) string {
		for _, block := range blocks {
			if strings.Contains(block, mark) {
				return block
			}
		}
		t.Fatalf("no example has %s", mark)
		return ""
	}
	whole, opts := example(`"namespaces"`), withDB(env(), "erp.db")

	m := mustParse(t, whole, opts)
	equal(t, "findings", m.Findings, nil)
	equal(t, "tools", len(m.Tools), 3)
	equal(t, "DSNs", m.DSNs, map[string]string{"business": abs(t, "erp.db")})
	equal(t, "mask", m.Entities[0].Field("email").Mask, MaskPII)

	text := strings.Replace(whole, `"tools": [`, `"tools": [`+example(`"kind": "query"`)+","+example(`"kind": "custom"`)+",", 1)
	text = regexp.MustCompile(`(?ms)"scope": \{$.*?^    \}`).ReplaceAllLiteralString(text, example(`"owner_column"`))
	m = mustParse(t, text, opts)
	query, custom := m.Tools[0], m.Tools[1]
	equal(t, "query's filter", query.Query.Filters[0].Op, expr.Eq)
	equal(t, "query's scope", query.Entity.Scope.OwnerColumn, "created_by_user_id")
	equal(t, "query's lacks", query.Closed, `it has no program; its entity "teste_pedido" has no fields`)
	equal(t, "handler", custom.Handler, custom.Class+"::recalcular")
	equal(t, "custom params", custom.Params, []Param{{Name: "pedido_id", Type: "integer"}, {Name: "ator", Type: "scope"}})
	if custom.Closed == "" || m.Tools[2].Closed != "" {
		t.Errorf("the wrong tools are closed: %v", m.Findings)
	}
}
