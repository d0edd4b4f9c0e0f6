package install

import (
	"os"
	"path/filepath"
	"testing"
)

func TestPackagedClaudeDir(t *testing.T) {
	const (
		store = "Local/Packages/Claude_x1/LocalCache/Roaming/Claude"
		usual = "Roaming/Claude/" + claudeFile
	)
	for name, c := range map[string]struct {
		files []string
		want  string
	}{
		"no package":            {[]string{"Local/Packages/Other_x1/keep", usual}, ""},
		"a new package":         {[]string{"Local/Packages/Claude_x1/keep"}, store},
		"both files":            {[]string{store + "/" + claudeFile, usual}, store},
		"only the usual file":   {[]string{store + "/keep", usual}, ""},
		"a stale package later": {[]string{store + "/" + claudeFile, "Local/Packages/Claude_x2/keep"}, store},
	} {
		dir := t.TempDir()
		t.Setenv("APPDATA", filepath.Join(dir, "Roaming"))
		for _, file := range c.files {
			path := filepath.Join(dir, file)
			if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, nil, 0o644) != nil {
				t.Fatal("cannot write", path)
			}
		}
		if c.want != "" {
			c.want = filepath.Join(dir, c.want)
		}
		if got := packagedClaudeDir(filepath.Join(dir, "Local")); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
