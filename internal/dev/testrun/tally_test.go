package testrun

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

// On Windows, Go prints a path with forward slashes, Node as a URL, and the rest with backslashes.
func TestEverySpellingOfTheRootIsFound(t *testing.T) {
	root := filepath.Join(t.TempDir(), "my app")
	file := filepath.Join(root, "a_test.go")
	if err := os.CopyFS(root, fstest.MapFS{"a_test.go": {}}); err != nil {
		t.Fatal(err)
	}
	slashed := filepath.ToSlash(file)
	for _, spelt := range []string{file, slashed, "file:///" + strings.ReplaceAll(strings.TrimPrefix(slashed, "/"), " ", "%20")} {
		found := tallyIn(root)
		found.fail(Failure{Name: "T", Message: spelt + ":12: wrong"})
		if got, want := found.failures[0], (Failure{Name: "T", File: "a_test.go", Line: 12, Message: "wrong"}); got != want {
			t.Errorf("%s: got %+v", spelt, got)
		}
	}
}
