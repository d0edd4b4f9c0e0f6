package e2e

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tailscale/hujson"

	"github.com/postern/postern/internal/testkit"
)

// ruleCases returns the folders of testdata/rules. Each has a rule of a real application, with its policy tests.
func ruleCases(t *testing.T) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join("..", "testdata", "rules"))
	if err != nil || len(entries) == 0 {
		t.Fatalf("found no cases: %v", err)
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// ruleCaseIn sets a case up in a project, and returns its manifest.
func ruleCaseIn(t *testing.T, p *testkit.Project, db *testkit.Database, name string) string {
	t.Helper()
	db.Exec(strings.TrimSpace(docsFile(t, "testdata/rules/"+name+"/schema.sql")))
	for _, file := range []string{"mcp.config.json", "rules.policy.json"} {
		p.Write(file, docsFile(t, "testdata/rules/"+name+"/"+file))
	}
	return p.Read("mcp.config.json")
}

// ruleCase is ruleCaseIn for a new project on SQLite.
func ruleCase(t *testing.T, name string) (p *testkit.Project, db *testkit.Database, manifest string) {
	t.Helper()
	p = testkit.NewProject(t)
	db = p.Database("sqlite")
	return p, db, ruleCaseIn(t, p, db, name)
}

func TestRuleCasesLintCleanAndPass(t *testing.T) {
	t.Parallel()
	for _, name := range ruleCases(t) {
		t.Run(name, func(t *testing.T) {
			testkit.EachEngine(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
				ruleCaseIn(t, p, db, name)
				wireEqual(t, "lint", p.Run("lint", "--strict").Stdout, "No problems found.\n")
				report := testkit.JSON(p.MustRun("test", "--json"))
				wireEqual(t, "passed", report.Get("passed").Int(), strings.Count(p.Read("rules.policy.json"), `"expect"`))
			})
		})
	}
}

// Each clause is made true and then false, each value NULL, and allow_transfer false. A policy test must notice.
func TestRuleCasesFailWithoutAnyOneClause(t *testing.T) {
	t.Parallel()
	for _, name := range ruleCases(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, _, text := ruleCase(t, name)
			tried := 0
			for key, v := range ruleTexts(t, text) {
				instead := []string{`"NULL"`}
				if strings.HasSuffix(key, "_if") {
					instead = []string{`"true"`, `"false"`}
				} else if key == "allow_transfer" {
					instead = []string{"false"}
				}
				for _, sql := range instead {
					tried++
					p.Write("mcp.config.json", text[:v.StartOffset]+sql+text[v.EndOffset:])
					out := p.Run("test", "--json")
					if out.Stdout == "" || testkit.JSON(out.Stdout).Get("failed").Int() == 0 {
						t.Errorf("no case fails with %s for the %s %s\n%s", sql, key, v.Value, out.Stderr)
					}
				}
			}
			if tried == 0 {
				t.Error("the manifest has no rule")
			}
		})
	}
}

// ruleTexts yields the SQL of each clause and value in some JSON, and each allow_transfer, with its key.
func ruleTexts(t *testing.T, text string) iter.Seq2[string, *hujson.Value] {
	t.Helper()
	root, err := hujson.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return func(yield func(string, *hujson.Value) bool) {
		for v := range root.All() {
			object, ok := v.Value.(*hujson.Object)
			for i := 0; ok && i < len(object.Members); i++ {
				key := object.Members[i].Name.Value.(hujson.Literal).String()
				if !strings.HasSuffix(key, "_if") && !slices.Contains([]string{"on_create", "on_update", "default", "allow_transfer"}, key) {
					continue
				}
				for _, clause := range ruleClauses(&object.Members[i].Value) {
					if !yield(key, clause) {
						return
					}
				}
			}
		}
	}
}

func ruleClauses(rule *hujson.Value) (clauses []*hujson.Value) {
	switch v := rule.Value.(type) {
	case *hujson.Array:
		for i := range v.Elements {
			clauses = append(clauses, ruleClauses(&v.Elements[i])...)
		}
		return clauses
	case *hujson.Object:
		rule = rule.Find("/sql")
	}
	return []*hujson.Value{rule}
}

func TestDocsRecipesAreRuleCases(t *testing.T) {
	t.Parallel()
	tested := map[string]bool{}
	for _, name := range ruleCases(t) {
		for key, sql := range ruleTexts(t, docsFile(t, "testdata/rules/"+name+"/mcp.config.json")) {
			tested[fmt.Sprint(key, ": ", sql.Value)] = true
		}
	}
	for _, page := range []string{"docs/rules.md", "skills/builtin/postern-manifest/SKILL.md"} {
		found := 0
		for _, block := range docsRead(t, page).blocks {
			if block.language != "jsonc" {
				continue
			}
			if !strings.HasPrefix(block.text, "{") {
				block.text = "{" + block.text + "}"
			}
			for key, sql := range ruleTexts(t, block.text) {
				found++
				if recipe := fmt.Sprint(key, ": ", sql.Value); !tested[recipe] {
					t.Errorf("%s: no manifest in testdata/rules has %s", block.place, recipe)
				}
			}
		}
		if found == 0 {
			t.Errorf("%s has no recipe", page)
		}
	}
}
