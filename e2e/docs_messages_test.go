package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	markdown "github.com/yuin/goldmark/ast"
	table "github.com/yuin/goldmark/extension/ast"
)

// Each message must be part of one string in the product's source, with "…" for whatever is filled in.
func TestDocsTroubleshootingQuotesRealMessages(t *testing.T) {
	t.Parallel()
	const page = "docs/troubleshooting.md"
	messages, texts := docsRead(t, page).messages, docsSourceStrings(t)
	if len(messages) == 0 {
		t.Fatalf("%s has no message", page)
	}
	for _, message := range messages {
		pattern := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(strings.TrimPrefix(message, "… ")), "…", ".+"))
		if !slices.ContainsFunc(texts, pattern.MatchString) {
			t.Errorf("%s quotes %q, which no string in the source says", page, message)
		}
	}
}

// docsMessages returns the code spans in a table's first column, if that is headed "Message".
func docsMessages(t *testing.T, n *table.Table, source []byte) (messages []string) {
	header := n.FirstChild()
	if docsAnchor(header.FirstChild(), source) != "message" {
		return nil
	}
	for row := header.NextSibling(); row != nil; row = row.NextSibling() {
		before := len(messages)
		for part := row.FirstChild().FirstChild(); part != nil; part = part.NextSibling() {
			if text, ok := part.FirstChild().(*markdown.Text); ok && part.Kind() == markdown.KindCodeSpan {
				messages = append(messages, string(text.Value(source)))
			}
		}
		if len(messages) == before {
			t.Errorf("the row %s quotes no message", docsAnchor(row.FirstChild(), source))
		}
	}
	return messages
}

// docsSourceStrings returns the strings of every Go file that is neither a test nor the tests' kit.
func docsSourceStrings(t *testing.T) (texts []string) {
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case slices.Contains([]string{".git", "testdata", "testkit"}, entry.Name()) && entry.IsDir():
			return filepath.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for n := range ast.Preorder(file) {
			if text := docsJoined(n); text != docsUnknown {
				texts = append(texts, text)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

// docsUnknown stands for an operand that is no string literal.
const docsUnknown = "%v"

// docsJoined returns the text of a string literal, or of several with + between them.
func docsJoined(n ast.Node) string {
	switch n := n.(type) {
	case *ast.BasicLit:
		if text, err := strconv.Unquote(n.Value); err == nil {
			return text
		}
	case *ast.BinaryExpr:
		if n.Op == token.ADD {
			return docsJoined(n.X) + docsJoined(n.Y)
		}
	}
	return docsUnknown
}
