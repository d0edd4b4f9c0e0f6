package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/testkit"
)

const (
	skillsNotice  = "notifications/resources/list_changed"
	skillsBuiltin = "postern-manifest postern-query postern-test-first"
)

func skillsQuote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func skillsJoin(items []testkit.JSON) string {
	var texts []string
	for _, item := range items {
		texts = append(texts, item.Str())
	}
	return strings.Join(texts, " ")
}

func skillsAsk(t *testing.T, s *testkit.Session, method, params string) testkit.JSON {
	t.Helper()
	reply := s.Request(method, params)
	if reply.Err != nil {
		t.Fatalf("%s %s: %v", method, params, reply.Err)
	}
	return reply.Result
}

func skillsRefused(t *testing.T, s *testkit.Session, method, params string, want ...string) {
	t.Helper()
	reply := s.Request(method, params)
	if reply.Err == nil || reply.Err.Code != -32602 {
		t.Fatalf("%s %s: want -32602, got %s", method, params, reply.Raw)
	}
	wireHas(t, reply.Err.Message, want...)
}

func skillsRead(t *testing.T, s *testkit.Session, uri string) string {
	t.Helper()
	contents := skillsAsk(t, s, "resources/read", `{"uri":"`+uri+`"}`).Get("contents.0")
	wireEqual(t, "uri", contents.Get("uri").Str(), uri)
	return contents.Get("text").Str()
}

// skillsOwn returns the names of the project's skills, in the server's order.
func skillsOwn(t *testing.T, s *testkit.Session) string {
	t.Helper()
	var own []string
	for _, uri := range skillsAsk(t, s, "resources/list", "").Get("resources").Pluck("uri") {
		if name, ok := strings.CutPrefix(uri.Str(), "skill://"); ok && !slices.Contains(strings.Fields(skillsBuiltin), name) {
			own = append(own, name)
		}
	}
	return strings.Join(own, " ")
}

func TestSkillsAreResourcesOnEveryVersion(t *testing.T) {
	wireEachVersion(t, func(t *testing.T, version string) {
		const billing = "---\nname: billing\ndescription: >\n  How invoices\n  work.\n---\n# Billing\n"
		p := testkit.NewProject(t)
		p.Write("packages/money/SKILL.md", billing)
		p.Write("skills/deploy/SKILL.md", "\n# Deploying\n\nPush.\n")
		p.Write(".claude/skills/style/SKILL.md", "Short files.")
		p.Write("docs/other/SKILL.md", "Not under a default glob.")
		s := p.Serve(testkit.Version(version))
		wireEqual(t, "skills", skillsOwn(t, s), "billing deploy style")
		listed := s.OK("read_skill", "").Get("skills")
		wireEqual(t, "listed", skillsJoin(listed.Pluck("name")), skillsBuiltin+" billing deploy style")
		wireEqual(t, "descriptions", skillsJoin(listed.Pluck("description")[3:]), "How invoices work. Deploying Short files.")
		wireEqual(t, "resource", skillsRead(t, s, "skill://billing"), billing)
		wireEqual(t, "alias", skillsRead(t, s, "arqel-skill://billing"), billing)
		wireEqual(t, "tool", s.OK("read_skill", `{"name":"billing"}`).Get("text").Str(), billing)
		for method, params := range map[string]string{"resources/list": "", "resources/templates/list": "", "resources/read": `{"uri":"skill://style"}`, "prompts/list": ""} {
			wireEqual(t, method, skillsAsk(t, s, method, params).Get("cacheScope"), `"private"`)
		}
		completion := skillsAsk(t, s, "completion/complete", `{"ref":{"type":"ref/resource","uri":"skill://{name}"},"argument":{"name":"name","value":"B"}}`)
		wireEqual(t, "completion", completion.Get("completion.values"), `["billing"]`)
		for _, uri := range []string{"skill://money", "skill://", "skill://../deploy", "arqel-skill://Billing", "file:///SKILL.md", "postern://glossary", ""} {
			skillsRefused(t, s, "resources/read", `{"uri":"`+uri+`"}`, "Unknown")
		}
		skillsRefused(t, s, "tools/call", `{"name":"read_skill","arguments":{"name":"biling"}}`, `Did you mean "billing"`)
		skillsRefused(t, s, "tools/call", `{"name":"read_skill","arguments":{"skill":"billing"}}`, "Unknown argument")
		s.Close()
		wireLacks(t, s.Transcript(), "list_changed")
		wireLacks(t, s.Stderr(), "SKILL.md")
	})
}

func TestSkillsAndSchemasFollowTheCaller(t *testing.T) {
	t.Parallel()
	admin := []string{`["Notes", "Orders"]`, `["*"]`}
	for name, c := range map[string]struct {
		user           string
		edits          []string
		dev, hasOrders bool
	}{
		"admin":        {"ana", admin, true, true},
		"dev disabled": {"ana", append([]string{`"database":`, `"dev": {"enabled": false}, "database":`}, admin...), false, true},
		"guest":        {"bo", admin, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := wireShop(t, c.edits...)
			p.Write("skills/deploy/SKILL.md", "Inside knowledge.")
			s := p.Serve(testkit.Args("--user", c.user))
			uris := skillsJoin(skillsAsk(t, s, "resources/list", "").Get("resources").Pluck("uri"))
			wireHas(t, uris, "skill://postern-query", "postern://schema/note", "postern://glossary")
			wireEqual(t, "project skill", strings.Contains(uris, "deploy"), c.dev)
			wireEqual(t, "order lines", strings.Contains(uris, "order_lines"), c.hasOrders)
			wireEqual(t, "prompts", strings.Contains(string(skillsAsk(t, s, "prompts/list", "")), "review_resource"), c.dev)
			wireEqual(t, "schema", skillsRead(t, s, "postern://schema/note"), string(s.OK("describe_resource", `{"slug":"note"}`)))
			wireHas(t, skillsRead(t, s, "postern://glossary"), "**line**: One product in an order.")
			if !c.hasOrders {
				skillsRefused(t, s, "resources/read", `{"uri":"postern://schema/order_lines"}`, "Unknown resource")
			}
			if !c.dev {
				skillsRefused(t, s, "resources/read", `{"uri":"skill://deploy"}`, "Unknown skill")
				skillsRefused(t, s, "tools/call", `{"name":"read_skill","arguments":{"name":"deploy"}}`, "Unknown skill")
				skillsRefused(t, s, "prompts/get", `{"name":"review_resource","arguments":{"resource_file":"skills/deploy/SKILL.md"}}`, "Unknown prompt")
				skillsRefused(t, s, "completion/complete", promptsCompleting("review_resource", "resource_file", ""), "Unknown prompt")
				wireLacks(t, s.Transcript(), "Inside knowledge", "secret")
			}
		})
	}
	t.Run("unknown caller", func(t *testing.T) {
		t.Parallel()
		s := wireShop(t, `"auth": { "local_user": "ana" },`, "").Serve()
		for method, key := range map[string]string{"resources/list": "resources", "resources/templates/list": "resourceTemplates", "prompts/list": "prompts"} {
			wireEqual(t, method, skillsAsk(t, s, method, "").Get(key), "[]")
		}
		for _, uri := range []string{"skill://postern-query", "postern://glossary", "postern://schema/note"} {
			skillsRefused(t, s, "resources/read", `{"uri":"`+uri+`"}`, "Unknown resource")
		}
	})
}

func TestSkillsWithFaultsAreSettledAndReported(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	for file, text := range map[string]string{
		"packages/api":    "first",
		"skills/api":      "second",
		"skills/api-2":    "third",
		"skills/b":        "---\nname: postern-query\n---\nimpostor",
		"skills/c":        "---\nname: Café Rules\n---\nx",
		"skills/d":        "---\nname: other\ntags: [a\n---\nx",
		"skills/e":        "---\nname: other\nx",
		"skills/empty":    "\n",
		"skills/huge":     strings.Repeat("x", 256<<10+1),
		"skills/my_thing": "caf\xe9",
		"skills/名前":       "x",
	} {
		p.Write(file+"/SKILL.md", text)
	}
	s := p.Serve()
	wireEqual(t, "skills", skillsOwn(t, s), "api api-2 api-3 postern-query-2 cafe-rules d e my-thing")
	for name, text := range map[string]string{"api": "first", "api-3": "second", "api-2": "third"} {
		wireEqual(t, name, skillsRead(t, s, "skill://"+name), text)
	}
	wireLacks(t, skillsRead(t, s, "skill://postern-query"), "impostor")
	s.Close()
	wireHas(t, s.Stderr(), "api-3", "a built-in skill has the name", "cafe-rules", "front matter is ignored: yaml: line", "a line of ---", "it is empty", "over the limit", "UTF-8", "give it a name")
	wireEqual(t, "warnings of one clash", strings.Count(s.Stderr(), "api-3"), 1)
}

func TestSkillsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	const clean = "---\nname: tidy\ndescription: Café.\n---\n# Title\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, c := range map[string]struct{ file, text string }{
		"BOM and CRLF":    {"SKILL.md", "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")},
		"CR":              {"SKILL.md", strings.ReplaceAll(clean, "\n", "\r")},
		"no-break spaces": {"SKILL.md", strings.ReplaceAll(clean, " ", "\u00a0")},
		"pasted block":    {"SKILL.md", strings.ReplaceAll("--- \nname : 'tidy' \ndescription: > \n  Café.\n--- \n", " ", "\u00a0")},
		"UTF-16":          {"SKILL.md", string(wide)},
		"lower-case file": {"skill.md", clean},
		"loose spacing":   {"SKILL.md", "\n\n" + strings.ReplaceAll(clean, "\n", " \t\n")},
		"capital keys":    {"SKILL.md", "---\n# a comment\nName: 'tidy'\nDESCRIPTION: Café.\ntags: [a]\n---"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t)
			p.Write("skills/folder/"+c.file, c.text)
			wireEqual(t, "entry", p.Serve().OK("read_skill", "").Get("skills.3"), `{"name":"tidy","description":"Café."}`)
		})
	}
}

func TestSkillsStayInTheProject(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.Write("app-secret/out/SKILL.md", "Outside knowledge.")
	p.Write("app/mcp.config.json", `{"skills": {"paths": ["./guides/**/SKILL.md", "notes\\*.md", "../app-secret/*/SKILL.md", "node_modules/**", "["]}}`)
	for _, file := range []string{"guides/a/b/deep/SKILL.md", "guides/node_modules/dep/SKILL.md", "node_modules/dep/SKILL.md", "notes/tips.md", "skills/default/SKILL.md", "shared/SKILL.md", "guides/file/other.md"} {
		p.Write("app/"+file, "Text of "+file)
	}
	for name, target := range map[string]string{"linked": "../shared", "folder": "../../app-secret/out", "file/SKILL.md": "../../../app-secret/out/SKILL.md", "loop": "."} {
		reloadLink(t, p, "app/guides/"+name, target)
	}
	s := p.Serve(testkit.Args("--manifest", "app/mcp.config.json"))
	wireEqual(t, "skills", skillsOwn(t, s), "deep linked tips")
	s.Close()
	wireLacks(t, s.Transcript(), "Outside knowledge")
	wireHas(t, s.Stderr(), "guides/folder", "guides/file/SKILL.md", "../app-secret", "node_modules/**")
}

func TestSkillsChangesAreAnnounced(t *testing.T) {
	wireEachVersion(t, func(t *testing.T, version string) {
		p := testkit.NewProject(t)
		p.Write("mcp.config.json", "{}")
		s := p.Serve(testkit.Version(version))
		if version == wireStateless {
			s.Start("subscriptions/listen", `{"notifications":{"resourcesListChanged":true,"promptsListChanged":true}}`)
			s.WaitNotification("notifications/subscriptions/acknowledged")
		}
		wireEqual(t, "at first", skillsOwn(t, s), "")
		after := func(what, want string) {
			t.Helper()
			s.WaitNotification(skillsNotice)
			wireEqual(t, what, skillsOwn(t, s), want)
		}
		reloadSave(t, p, ".claude/skills/new/SKILL.md", "New.")
		after("new folders", "new")
		reloadSave(t, p, ".claude/skills/new/SKILL.md", "---\nname: renamed\n---\n")
		after("an edit", "renamed")
		reloadMust(t, os.Rename(p.Path(".claude"), p.Path("moved")))
		after("a move", "")
		reloadSave(t, p, "mcp.config.json", `{"skills": {"paths": ["guides/*"]}}`)
		s.WaitNotification("notifications/prompts/list_changed")
		after("a reload", "")
		reloadSave(t, p, "guides/late/SKILL.md", "Late.")
		after("new globs", "late")
		wireLacks(t, s.Transcript(), "placeholder")
	})
}

func TestSkillsArePagedWithinTheResultLimit(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.Env = append(p.Env, "POSTERN_MAX_RESULT_BYTES=1000")
	long := strings.Repeat("\"名\" \x01<é> ", 500)
	p.Write("packages/long/SKILL.md", long)
	for i := range 205 {
		p.Write(fmt.Sprintf("skills/s%03d/SKILL.md", i), "Short.")
	}
	s := p.Serve()
	pages := func(name string) (all []testkit.JSON) {
		for offset := testkit.JSON("0"); offset != ""; offset = all[len(all)-1].Get("next_offset") {
			page := s.OK("read_skill", `{"name":"`+name+`","offset":`+string(offset)+`}`)
			if all = append(all, page); len(page) > 1000 || len(all) > 100 {
				t.Fatalf("page %d has %d bytes", len(all), len(page))
			}
		}
		return all
	}
	var text strings.Builder
	for _, page := range pages("long") {
		text.WriteString(page.Get("text").Str())
	}
	wireEqual(t, "text", text.String(), long)
	listed := 0
	for _, page := range pages("") {
		listed += page.Get("skills").Len()
	}
	wireEqual(t, "listed", listed, 3+200)
	s.WaitStderr("first 200 of 206")
	for _, offset := range []string{"-1", "2", "999999"} {
		skillsRefused(t, s, "tools/call", `{"name":"read_skill","arguments":{"name":"long","offset":`+offset+`}}`, "offset")
	}
}

func TestSkillsBuiltInExamplesLoad(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	s := p.Serve()
	manifests := 0
	for name := range strings.FieldsSeq(skillsBuiltin) {
		for _, block := range regexp.MustCompile("(?s)```(jsonc?)\n(.*?)```").FindAllStringSubmatch(skillsRead(t, s, "skill://"+name), -1) {
			if block[1] == "json" {
				wireEqual(t, "valid JSON in "+name, json.Valid([]byte(block[2])), true)
				continue
			}
			manifests++
			m, err := manifest.Parse(p.Path("mcp.config.json"), []byte(block[2]), manifest.Options{})
			reloadMust(t, err)
			for _, finding := range m.Findings {
				t.Errorf("the example in %s has a finding: %s", name, finding.String())
			}
		}
	}
	wireEqual(t, "manifests", manifests, 2)
}

func TestSkillsSearchIsBounded(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.Write("mcp.config.json", `{"skills": {"paths": ["first/SKILL.md", "wide/*/SKILL.md"]}}`)
	p.Write("first/SKILL.md", "Found.")
	for i := range 5000 {
		reloadMust(t, os.MkdirAll(p.Path(fmt.Sprintf("wide/%04d", i)), 0o755))
	}
	p.Write("wide/last/SKILL.md", "Past the limit.")
	s := p.Serve()
	wireEqual(t, "skills", skillsOwn(t, s), "first")
	s.WaitStderr("stopped at its limit")
	completion := skillsAsk(t, s, "completion/complete", promptsCompleting("review_resource", "resource_file", "skill")).Get("completion")
	wireEqual(t, "completion", completion, `{"hasMore":true,"values":["first/SKILL.md"]}`)
}
