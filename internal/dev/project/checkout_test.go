package project

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/postern/postern/internal/manifest"
)

func TestTheClientsCheckoutIsChosen(t *testing.T) {
	top, _ := filepath.EvalSymlinks(t.TempDir())
	origin := func(url string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte("[core]\r\n[remote \"origin\"]\r\n\turl = " + url + "\r\n")}
	}
	if err := os.CopyFS(top, fstest.MapFS{
		"main/.git/config": origin("git@example.com:Shop/app.git"), "main/app/x": {},
		"main/.git/worktrees/w/commondir": {Data: []byte("../..\n")},
		"main/.trees/w/.git":              {Data: []byte("gitdir: ../../.git/worktrees/w\n")}, "main/.trees/w/app/x": {},
		"clone/.git/config": origin("https://me@example.com/shop/app"), "clone/app/x": {},
		"local/.git/config": origin(filepath.Join(top, "main")), "local/app/x": {},
		"other/.git/config": origin("https://example.com/shop/other"), "other/app/x": {},
	}); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		folders []string
		want    string
		warns   bool
	}{
		{nil, "main/app", false},
		{[]string{"main"}, "main/app", false},
		{[]string{"."}, "main/app", false},
		{[]string{"main/.trees/w"}, "main/.trees/w/app", false},
		{[]string{"other", "clone/app"}, "clone/app", false},
		{[]string{"local"}, "local/app", false},
		{[]string{"clone", "main"}, "main/app", false},
		{[]string{"other"}, "main/app", true},
		{[]string{"gone"}, "main/app", false},
	} {
		var folders []string
		for _, folder := range c.folders {
			folders = append(folders, filepath.Join(top, folder))
		}
		p, warning, err := ForClient(&manifest.Manifest{Dir: filepath.Join(top, "main", "app")}, folders)
		if err != nil || p.Root != filepath.Join(top, c.want) || (warning != "") != c.warns {
			t.Errorf("%v: got %v, %q, %v; want %s", c.folders, p, warning, err, c.want)
		}
	}

	nowhere := &manifest.Manifest{Dir: filepath.VolumeName(top) + string(filepath.Separator)}
	if p, _, err := ForClient(nowhere, []string{top}); err != nil || p.Root != top {
		t.Errorf("a server with no project took %v, %v", p, err)
	}
	if p, _, err := ForClient(nowhere, []string{nowhere.Dir}); err == nil {
		t.Errorf("a client made %s a project", p.Root)
	}
}
