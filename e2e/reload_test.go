package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

const reloadNotice = "notifications/tools/list_changed"

// reloadRenamed returns the shop's manifest with another name for read_note.
func reloadRenamed(t *testing.T, name string) string {
	return wireManifest(t, `"read_note"`, `"`+name+`"`)
}

func reloadMust(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reloadSave replaces a file in one step, as editors do.
func reloadSave(t *testing.T, p *testkit.Project, name, text string) {
	t.Helper()
	p.Write(name+".tmp", text)
	reloadMust(t, os.Rename(p.Path(name+".tmp"), p.Path(name)))
}

// reloadLink makes name a symbolic link to target, in one step.
func reloadLink(t *testing.T, p *testkit.Project, name, target string) {
	t.Helper()
	testkit.Need(t, os.Symlink(target, p.Path(name+".tmp")) == nil, "this account cannot make symbolic links")
	reloadMust(t, os.Rename(p.Path(name+".tmp"), p.Path(name)))
}

func TestReloadAfterEachWayOfSaving(t *testing.T) {
	t.Parallel()
	const file = "mcp.config.json"
	type save func(t *testing.T, p *testkit.Project, round, text string)
	for name, save := range map[string]save{
		"in place":  func(_ *testing.T, p *testkit.Project, _, text string) { p.Write(file, text) },
		"by rename": func(t *testing.T, p *testkit.Project, _, text string) { reloadSave(t, p, file, text) },
		"with its size and time as they were": func(t *testing.T, p *testkit.Project, _, text string) {
			p.Write(file, fmt.Sprintf("%-*s", 1<<14, text))
			reloadMust(t, os.Chtimes(p.Path(file), time.Unix(1, 0), time.Unix(1, 0)))
		},
		"after a move to a backup": func(t *testing.T, p *testkit.Project, _, text string) {
			reloadMust(t, os.Rename(p.Path(file), p.Path(file+"~")))
			p.Write(file, text)
		},
		"at a link's target": func(t *testing.T, p *testkit.Project, round, text string) {
			reloadSave(t, p, "real/shop.json", text)
			if round == "first" {
				reloadLink(t, p, file, "real/shop.json")
			}
		},
		"by pointing a link elsewhere": func(t *testing.T, p *testkit.Project, round, text string) {
			p.Write(round+"/shop.json", text)
			reloadLink(t, p, file, round+"/shop.json")
		},
		"by swapping a linked folder": func(t *testing.T, p *testkit.Project, round, text string) {
			p.Write(round+"/"+file, text)
			reloadLink(t, p, "current", round)
			if round == "first" {
				reloadLink(t, p, file, "current/"+file)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := wireShop(t)
			save(t, p, "first", reloadRenamed(t, "first"))
			s := p.Serve(testkit.Args("--db", p.Path("shop.db")))
			old := "first"
			for _, round := range []string{"second", "third", "fourth"} {
				s.OK(old, `{"id":1}`)
				save(t, p, round, reloadRenamed(t, round))
				s.WaitNotification(reloadNotice)
				names := s.ToolNames()
				wireEqual(t, round+" is listed", slices.Contains(names, round), true)
				wireEqual(t, old+" is listed", slices.Contains(names, old), false)
				wireEqual(t, "calling "+old, wireCode(s.Call(old, `{"id":1}`).Err), -32602)
				old = round
			}
		})
	}
}

func TestReloadIsAnnounced(t *testing.T) {
	wireEachVersion(t, func(t *testing.T, version string) {
		p := wireShop(t)
		s := p.Serve(testkit.Version(version))
		var subscription testkit.JSON
		if version == wireStateless {
			subscription = s.Start("subscriptions/listen", `{"notifications":{"toolsListChanged":true}}`).ID
			agreed := s.WaitNotification("notifications/subscriptions/acknowledged")
			wireEqual(t, "acknowledged", agreed.Params.Get("notifications.toolsListChanged"), "true")
		}
		s.OK("read_note", `{"id":1}`)
		reloadSave(t, p, "mcp.config.json", reloadRenamed(t, "fetch_note"))
		notice := s.WaitNotification(reloadNotice)
		wireEqual(t, "subscription", notice.Params.Get("_meta.io.modelcontextprotocol/subscriptionId"), subscription)
		s.OK("fetch_note", `{"id":1}`)
		wireLacks(t, strings.Join(s.ToolNames(), " "), "read_note", "placeholder")
		wireEqual(t, "exit status", s.Close(), 0)
	})
}

func TestReloadKeepsTheLastGoodManifest(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		text string // none deletes the file
		why  string
	}{
		"bad syntax":       {"{\n\"database\": }", "mcp.config.json:2"},
		"a typo in a rule": {wireManifest(t, `"owner_column"`, `"owner_colum"`), "owner_column"},
		"unset variable":   {wireManifest(t, `"shop.db"`, `"${POSTERN_TEST_UNSET}"`), "POSTERN_TEST_UNSET"},
		"missing database": {wireManifest(t, `"shop.db"`, `"shpo.db"`), "shpo.db"},
		"blank":            {"\n", "mcp.config.json"},
		"deleted":          {"", "mcp.config.json"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := wireShop(t)
			s := p.Serve()
			if c.text == "" {
				reloadMust(t, os.Remove(p.Path("mcp.config.json")))
			} else {
				reloadSave(t, p, "mcp.config.json", c.text)
			}
			s.WaitStderr("keeping the last good manifest")
			s.WaitStderr(c.why)
			wireEqual(t, "ana's notes", s.OK("list_note", "").Get("total"), "1")
			wireLacks(t, s.Transcript(), reloadNotice)

			reloadSave(t, p, "mcp.config.json", reloadRenamed(t, "mended"))
			s.WaitNotification(reloadNotice)
			s.OK("mended", `{"id":1}`)
		})
	}
}

func TestReloadOutlivesTheManifestsFolder(t *testing.T) {
	t.Parallel()
	p := wireShop(t)
	p.Write("deploy/conf/shop.json", wireManifest(t))
	s := p.Serve(testkit.Args("--manifest", "deploy/conf/shop.json", "--db", p.Path("shop.db")))
	reloadSave(t, p, "deploy/conf/shop.json", reloadRenamed(t, "before"))
	s.WaitNotification(reloadNotice)
	reloadMust(t, os.RemoveAll(p.Path("deploy")))
	s.WaitStderr("keeping the last good manifest")
	p.Write("deploy/conf/shop.json", reloadRenamed(t, "after"))
	s.WaitNotification(reloadNotice)
	s.OK("after", `{"id":1}`)
}

func TestReloadAppliesRulesAndConnections(t *testing.T) {
	t.Parallel()
	p := wireShop(t)
	p.SQL("other.db", wireFile(t, "shop.sql")+"UPDATE note SET title = 'Elsewhere';")
	s := p.Serve()
	wireEqual(t, "before", s.OK("read_note", `{"id":1}`).Get("email"), `"one@***"`)
	reloadSave(t, p, "mcp.config.json", wireManifest(t,
		`"shop.db"`, `"other.db"`, `"expose": true, "pii": true`, `"expose": false`, `["staff"]`, `["guests"]`))
	s.WaitNotification(reloadNotice)
	wireEqual(t, "after", s.OK("read_note", `{"id":1}`), `{"id":1,"title":"Elsewhere","state":"open"}`)
	wireEqual(t, "a tool now denied", wireCode(s.Call("delete_note", `{"id":1,"confirm":true}`).Err), -32602)
}

func TestReloadWithoutUsersLeavesNoCaller(t *testing.T) {
	t.Parallel()
	p := wireShop(t)
	s := p.Serve(testkit.Args("--user", "bo"))
	reloadSave(t, p, "mcp.config.json", wireManifest(t, `"users":`, `// "users":`, `"auth":`, `// "auth":`))
	s.WaitNotification(reloadNotice)
	wireEqual(t, "tools", len(s.Tools()), 0)
	wireEqual(t, "a call", wireCode(s.Call("list_note", "").Err), -32602)
	s.WaitStderr("serving no tools")

	reloadSave(t, p, "mcp.config.json", wireManifest(t))
	s.WaitNotification(reloadNotice)
	wireEqual(t, "bo's note", s.OK("list_note", "").Get("rows.0.title"), `"Second"`)
}
