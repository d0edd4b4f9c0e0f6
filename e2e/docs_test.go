package e2e

import (
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	table "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
)

// A docsPage is a Markdown file as GitHub reads it.
type docsPage struct {
	anchors    []string
	links      []string // of images too
	tableLinks []string
	messages   []string // the code spans in the first column of each table that heads it "Message"
	blocks     []docsBlock
}

// A docsBlock is a fenced code block.
type docsBlock struct{ place, language, text string }

// docsFile returns a file of the repository, by its slash-separated path from the root.
func docsFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("..", filepath.FromSlash(name)))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

func docsRead(t *testing.T, name string) (page docsPage) {
	t.Helper()
	source := []byte(docsFile(t, name))
	var visit func(n ast.Node, inTable bool)
	visit = func(n ast.Node, inTable bool) {
		switch n := n.(type) {
		case *table.Table:
			inTable = true
			page.messages = append(page.messages, docsMessages(t, n, source)...)
		case *ast.Heading:
			base := docsAnchor(n, source)
			anchor := base
			for i := 1; slices.Contains(page.anchors, anchor); i++ {
				anchor = base + "-" + strconv.Itoa(i)
			}
			page.anchors = append(page.anchors, anchor)
		case *ast.Image:
			page.links = append(page.links, string(n.Destination))
		case *ast.Link:
			page.links = append(page.links, string(n.Destination))
			if inTable {
				page.tableLinks = append(page.tableLinks, string(n.Destination))
			}
		case *ast.FencedCodeBlock:
			line := strings.Count(string(source[:n.Lines().At(0).Start]), "\n")
			page.blocks = append(page.blocks, docsBlock{name + ":" + strconv.Itoa(line), string(n.Language(source)), string(n.Lines().Value(source))})
		}
		for child := n.FirstChild(); child != nil; child = child.NextSibling() {
			visit(child, inTable)
		}
	}
	visit(goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source)), false)
	return page
}

// docsAnchor spells a heading's anchor as GitHub does.
func docsAnchor(n ast.Node, source []byte) (anchor string) {
	if leaf, ok := n.(*ast.Text); ok {
		return strings.Map(func(r rune) rune {
			switch {
			case r == ' ':
				return '-'
			case r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r):
				return unicode.ToLower(r)
			}
			return -1
		}, string(leaf.Value(source)))
	}
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		anchor += docsAnchor(child, source)
	}
	return anchor
}

// docsPages returns the paths of the pages under docs.
func docsPages(t *testing.T) (names []string) {
	t.Helper()
	found, err := filepath.Glob(filepath.Join("..", "docs", "*.md"))
	if err != nil || len(found) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	for _, file := range found {
		names = append(names, "docs/"+filepath.Base(file))
	}
	return names
}

func TestDocsLinksResolve(t *testing.T) {
	t.Parallel()
	for _, name := range append(docsPages(t), "README.md", "CONTRIBUTING.md") {
		for _, link := range docsRead(t, name).links {
			u, err := url.Parse(link)
			if err != nil {
				t.Errorf("%s: %v", name, err)
				continue
			} else if u.IsAbs() {
				continue
			}
			target := name
			if u.Path != "" {
				target = path.Join(path.Dir(name), u.Path)
			}
			if _, err := os.Stat(filepath.Join("..", target)); err != nil || !filepath.IsLocal(target) {
				t.Errorf("%s links to %s, which is not in the repository", name, link)
			} else if u.Fragment != "" && !slices.Contains(docsRead(t, target).anchors, u.Fragment) {
				t.Errorf("%s links to %s, and %s has no such heading", name, link, target)
			}
		}
	}
}

func TestDocsAreAllInTheReadme(t *testing.T) {
	t.Parallel()
	listed := docsRead(t, "README.md").tableLinks
	for _, name := range docsPages(t) {
		if !slices.Contains(listed, name) {
			t.Errorf("the README's table does not link to %s", name)
		}
	}
}

// A new subject goes into the guide for its job before it gets a page.
func TestDocsStayFew(t *testing.T) {
	t.Parallel()
	const most = 22
	if pages := docsPages(t); len(pages) > most {
		t.Errorf("docs has %d pages, and may have %d: %q", len(pages), most, pages)
	}
}
