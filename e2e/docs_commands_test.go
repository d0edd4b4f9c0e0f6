package e2e

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/postern/postern/internal/testkit"
)

func TestDocsReadmeRuns(t *testing.T) {
	t.Parallel()
	r := docsFollow(t, "README.md", false)
	for _, command := range []string{"go run ./cmd/postern demo --dir shop", "go test ./..."} {
		if !slices.Contains(r.ran, command) {
			t.Errorf("the README never says %s", command)
		}
	}
	wireHas(t, r.p.MustRun("sql", "SELECT count(*) FROM orders WHERE status = 'open'", "--user", "ana"), "2")
	s := r.startInstalled("postern-demo")
	if names := s.ToolNames(); !slices.Contains(names, "list_customers") {
		t.Errorf("the installed demo has the tools %q", names)
	}
	wireEqual(t, "the demo's customers", s.OK("list_customers", "{}").Get("total"), "5")
}

func TestDocsTutorialRuns(t *testing.T) {
	t.Parallel()
	s := docsFollow(t, "docs/tutorial.md", true).startInstalled("postern")
	if names := s.ToolNames(); !slices.Contains(names, "update_orders") || slices.Contains(names, "delete_orders") {
		t.Errorf("ben has the tools %q", names)
	}
	wireEqual(t, "ben's customers", s.OK("list_customers", `{"columns": ["id", "tier"]}`).Get("rows"), `[{"id":4,"tier":"***"},{"id":5,"tier":"***"}]`)
	wireEqual(t, "the order after its undo", s.OK("read_orders", `{"id": 5}`).Get("status"), `"open"`)
}

// The other pages' examples need their own databases and servers, so only their commands and flags are checked.
func TestDocsExamplesUseRealFlags(t *testing.T) {
	t.Parallel()
	p, checked := testkit.NewProject(t), map[string]bool{}
	for _, name := range docsPages(t) {
		for _, block := range docsRead(t, name).blocks {
			if block.language != "sh" {
				continue
			}
			file, err := syntax.NewParser().Parse(strings.NewReader(block.text), block.place)
			if err != nil {
				t.Fatal(err)
			}
			syntax.Walk(file, func(n syntax.Node) bool {
				call, ok := n.(*syntax.CallExpr)
				if !ok || len(call.Args) == 0 || call.Args[0].Lit() != "postern" {
					return true
				}
				var args []string
				for _, word := range call.Args[1:] {
					args = append(args, cmp.Or(word.Lit(), "VALUE")) // for one that is quoted or expanded
				}
				if line := strings.Join(args, " "); !checked[line] {
					checked[line] = true
					if out := p.Run(append(args, "--help")...); out.Code != 0 {
						t.Errorf("%s: postern %s: %s", block.place, line, out.Stderr)
					}
				}
				return true
			})
		}
	}
	if len(checked) == 0 {
		t.Error("found no example")
	}
}

// A docsReader does what a page's code blocks say, in order, in a new folder and home.
//
//	sh     is run. A command must exit with 0, or with 1 if its comment starts with "fails"
//	text   is all that the sh block before it printed. "…" stands for any text, and an id or a time for the real one
//	json   is a part of mcp.config.json, but for white space
//	diff   is applied to mcp.config.json
//	jsonc  is saved under the name in its first line, a comment
type docsReader struct {
	t         *testing.T
	p         *testkit.Project
	installed bool // whether postern is on the reader's PATH
	ran       []string
	printed   string
	ids       map[string]string // from the page's to the real ones
}

func docsFollow(t *testing.T, name string, installed bool) *docsReader {
	r := &docsReader{t: t, p: testkit.NewProject(t), installed: installed, ids: map[string]string{}}
	installOnPath(t, r.p)
	for _, block := range docsRead(t, name).blocks {
		switch block.language {
		case "sh":
			r.run(block)
		case "text":
			r.compare(block)
		case "json":
			wireHas(t, strings.Join(strings.Fields(r.p.Read("mcp.config.json")), " "), strings.Join(strings.Fields(block.text), " "))
		case "diff":
			r.patch(block)
		case "jsonc":
			first, _, _ := strings.Cut(block.text, "\n")
			file, named := strings.CutPrefix(first, "// ")
			if !named {
				t.Fatalf("%s: the block does not name its file", block.place)
			}
			r.p.Write(file, block.text)
		default:
			t.Fatalf("%s: nothing checks a %q block", block.place, block.language)
		}
	}
	return r
}

func (r *docsReader) run(block docsBlock) {
	script := block.text
	for shown, actual := range r.ids {
		script = strings.ReplaceAll(script, shown, actual)
	}
	file, err := syntax.NewParser(syntax.KeepComments(true), syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(script), block.place)
	if err != nil {
		r.t.Fatal(err)
	}
	r.printed = ""
	for _, stmt := range file.Stmts {
		call, simple := stmt.Cmd.(*syntax.CallExpr)
		if !simple || stmt.Background || stmt.Negated || len(stmt.Redirs)+len(call.Assigns) > 0 {
			r.t.Fatalf("%s: only plain commands can be followed", block.place)
		}
		words, err := expand.Fields(&expand.Config{Env: expand.ListEnviron("PWD=" + r.p.Dir), ReadDir2: os.ReadDir, NoUnset: true}, call.Args...)
		if err != nil {
			r.t.Fatalf("%s: %v", block.place, err)
		}
		status := 0
		if slices.ContainsFunc(stmt.Comments, func(c syntax.Comment) bool { return strings.HasPrefix(c.Text, " fails") }) {
			status = 1
		}
		out := r.command(block, words)
		r.printed += out.Stdout + out.Stderr
		if out.Code != status {
			r.t.Fatalf("%s: %q exited with %d, want %d\n%s", block.place, words, out.Code, status, r.printed)
		}
	}
}

func (r *docsReader) command(block docsBlock, words []string) (out testkit.Output) {
	line := strings.Join(words, " ")
	r.ran = append(r.ran, line)
	switch {
	case words[0] == "postern" && r.installed:
		return r.p.Run(words[1:]...)
	case strings.HasPrefix(line, "go run ./cmd/postern "):
		return r.p.Run(words[3:]...)
	case words[0] == "cd":
		r.p.Dir = r.p.Path(words[1])
	case line == "go install ./cmd/postern": // testkit has built that package
		r.installed = true
	case strings.HasPrefix(line, "go test "): // which cannot run itself
		if !slices.Contains(strings.Split(docsFile(r.t, ".ci/run"), "\n"), "step "+line) {
			r.t.Errorf("%s: .ci/run does not run %s", block.place, line)
		}
	default:
		r.t.Fatalf("%s: a reader with only Go cannot run %s here", block.place, line)
	}
	return out
}

func (r *docsReader) compare(block docsBlock) {
	const id = `\b[0-9][0-9a-z]{19}\b`
	ids := regexp.MustCompile(id)
	pattern := ids.ReplaceAllLiteralString(regexp.QuoteMeta(block.text), "("+id+")")
	pattern = regexp.MustCompile(`[-\d]{10}T[:\d]{8}\\\.\d{3}Z`).ReplaceAllLiteralString(pattern, `[-\d]{10}T[:.\d]{12}Z`)
	pattern = strings.NewReplacer("\n…\n", `\n(?:.*\n)+`, "…", ".+").Replace("\n" + pattern)
	match := regexp.MustCompile("^" + pattern + "$").FindStringSubmatch("\n" + r.printed)
	if match == nil {
		r.t.Fatalf("%s: the page shows\n%s\nbut the commands printed\n%s", block.place, block.text, r.printed)
	}
	for i, shown := range ids.FindAllString(block.text, -1) {
		if known, seen := r.ids[shown]; seen && known != match[i+1] {
			r.t.Errorf("%s: %s stands for both %s and %s", block.place, shown, known, match[i+1])
		}
		r.ids[shown] = match[i+1]
	}
}

func (r *docsReader) patch(block docsBlock) {
	var before, after string
	for line := range strings.Lines(block.text) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	manifest := r.p.Read("mcp.config.json")
	if n := strings.Count(manifest, before); n != 1 {
		r.t.Fatalf("%s: the lines to change occur %d times in\n%s", block.place, n, manifest)
	}
	r.p.Write("mcp.config.json", strings.Replace(manifest, before, after, 1))
}

// startInstalled starts a server as Cursor's configuration says, from another folder.
func (r *docsReader) startInstalled(name string) *testkit.Session {
	entry := testkit.JSON(r.p.Read(".cursor/mcp.json")).Get("mcpServers." + name)
	args := installedArgs(entry)
	if at := slices.Index(args, "${workspaceFolder}"); at >= 0 {
		args[at] = r.p.Dir
	}
	r.p.Dir = r.t.TempDir()
	if entry.Get("command").Str() != "postern" || len(args) == 0 || args[0] != "serve" {
		r.t.Fatalf("install wrote %s", entry)
	}
	return r.p.Serve(testkit.Args(args[1:]...))
}
