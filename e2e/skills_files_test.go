package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

const skillsBilling = "---\nname: billing\ndescription: Invoices.\nlicense: MIT\n---\nSee references/tax rates.md\n"

// skillsWithFiles returns a project whose skill has files, and others that must not be served.
func skillsWithFiles(t *testing.T) *testkit.Project {
	t.Helper()
	p := testkit.NewProject(t)
	const dir = "app/.agents/skills/billing/"
	for name, text := range map[string]string{
		dir + "SKILL.md": skillsBilling, dir + "references/tax rates.md": "\ufeffRates\r\n", dir + "logo.png": "\x89PNG\x00", dir + "empty.txt": "",
		dir + ".env": "hunter2", dir + "node_modules/a.js": "hunter2", dir + "rows.db-wal": "hunter2", "app/notes.txt": "hunter2", "outside.txt": "hunter2",
		"app/skills/loose/skill.md": "---\ndescription: Use when: asked\n---\nBody",
	} {
		p.Write(name, text)
	}
	p.SQL(dir+"rows.db", "CREATE TABLE hunter2 (id)")
	for name, target := range map[string]string{"out.txt": p.Path("outside.txt"), "loop": "."} {
		if err := os.Symlink(target, p.Path(dir+name)); err != nil {
			t.Fatal(err)
		}
	}
	p.Dir = p.Path("app")
	return p
}

func TestSkillsServeTheirFiles(t *testing.T) {
	t.Parallel()
	s := skillsWithFiles(t).Serve()
	wireEqual(t, "files", s.OK("read_skill", `{"name":"billing"}`).Get("files"), `["empty.txt","logo.png","references/tax rates.md"]`)
	for file, want := range map[string]string{"references/tax rates.md": "Rates\n", `.\references\tax rates.md`: "Rates\n", "empty.txt": "", "SKILL.md": skillsBilling} {
		wireEqual(t, file, s.OK("read_skill", `{"name":"billing","file":`+skillsQuote(file)+`}`).Get("text").Str(), want)
	}
	refused := func(args, want string) {
		t.Helper()
		skillsRefused(t, s, "tools/call", `{"name":"read_skill","arguments":`+args+`}`, want)
	}
	refused(`{"name":"billing","file":"logo.png"}`, "is not text")
	refused(`{"file":"logo.png"}`, `needs the "name"`)
	refused(`{"name":"postern-query","file":"notes.txt"}`, "Unknown file")
	for _, file := range []string{".env", "node_modules/a.js", "rows.db", "rows.db-wal", "out.txt", "../../../notes.txt", "%2e%2e/%2e%2e/%2e%2e/notes.txt", "/notes.txt", "references", "loop/.env"} {
		refused(`{"name":"billing","file":"`+file+`"}`, "Unknown file")
		skillsRefused(t, s, "resources/read", `{"uri":"skill://billing/`+file+`"}`, "Unknown file")
	}
	wireLacks(t, s.Transcript(), "hunter2")
}

func TestSkillsExtension(t *testing.T) {
	wireEachVersion(t, func(t *testing.T, version string) {
		s := skillsWithFiles(t).Serve(testkit.Version(version))
		list := skillsAsk(t, s, "skills/list", "")
		wireHas(t, string(list), `"resultType":"complete"`, `"cacheScope":"private"`, `"ttlMs":0`)
		wireEqual(t, "skills", list.Get("skills").Len(), 5)
		wireEqual(t, "repaired", list.Get("skills.3.frontmatter"), `{"description":"Use when: asked","name":"loose"}`)
		wireEqual(t, "front matter", list.Get("skills.4.frontmatter"), `{"description":"Invoices.","license":"MIT","name":"billing"}`)
		wireEqual(t, "files", strings.ReplaceAll(skillsJoin(list.Get("skills.4.resources").Pluck("uri")), "skill://billing/", ""),
			"SKILL.md empty.txt logo.png references/tax%20rates.md")
		for _, skill := range list.Get("skills").Each() {
			wireEqual(t, "skills/get", skillsAsk(t, s, "skills/get", `{"uri":`+string(skill.Get("uri"))+`}`).Get("skill"), skill)
			for _, file := range skill.Get("resources").Each() {
				contents := skillsAsk(t, s, "resources/read", `{"uri":`+string(file.Get("uri"))+`}`).Get("contents.0")
				var content []byte
				if blob := contents.Get("blob"); blob != "" {
					content, _ = base64.StdEncoding.DecodeString(blob.Str())
				} else {
					content = []byte(contents.Get("text").Str())
				}
				wireEqual(t, "digest", file.Get("digest").Str(), fmt.Sprintf("sha256:%x", sha256.Sum256(content)))
				wireEqual(t, "size", file.Get("size").Int(), len(content))
			}
		}
		for _, params := range []string{"", `{"uri":"skill://billing"}`, `{"uri":"skill://billing/logo.png"}`, `{"uri":"skill://other/SKILL.md"}`} {
			skillsRefused(t, s, "skills/get", params, "Unknown skill")
		}
		skillsRefused(t, s, "skills/list", `{"cursor":"gone"}`, "Start again")
	})
}

func TestSkillsExtensionIsDeclaredAndGuarded(t *testing.T) {
	t.Parallel()
	p := wireShop(t)
	p.Write("skills/deploy/SKILL.md", "Inside knowledge.")
	p.Write("skills/deploy/steps.md", "Inside knowledge.")
	s := p.Serve(testkit.Args("--user", "bo"), testkit.NoHandshake())
	greeting := skillsAsk(t, s, "initialize", wireInitialize("2025-11-25"))
	wireEqual(t, "extensions", greeting.Get("capabilities.extensions"), `{"io.modelcontextprotocol/skills":{}}`)
	wireEqual(t, "the built-in skills", skillsAsk(t, s, "skills/list", "").Get("skills").Len(), 3)
	skillsRefused(t, s, "skills/get", `{"uri":"skill://deploy/SKILL.md"}`, "Unknown skill")
	skillsRefused(t, s, "resources/read", `{"uri":"skill://deploy/steps.md"}`, "Unknown skill")
}

func TestSkillsFilesKeepToTheExtensionsLimits(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.Write("skills/many/SKILL.md", "Many.")
	for i := range 520 {
		p.Write(fmt.Sprint("skills/many/", i), "")
	}
	for _, name := range []string{"a", "b", "c"} {
		p.Write("skills/"+name+"/SKILL.md", "Large.")
		p.Write("skills/"+name+"/first", strings.Repeat("x", 11<<20))
		p.Write("skills/"+name+"/second", strings.Repeat("x", 6<<20))
	}
	s := p.Serve()
	wireHas(t, string(s.OK("read_skill", `{"name":"a"}`)), `"files":["first"],"more_files":true`)
	wireEqual(t, "the second page", skillsAsk(t, s, "skills/list", "").Get("nextCursor"), `"many"`)
	wireEqual(t, "files", skillsAsk(t, s, "skills/list", `{"cursor":"many"}`).Get("skills.0.resources").Len(), 512)
}
