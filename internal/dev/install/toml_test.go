package install

import (
	"strings"
	"testing"
)

func TestTOMLEditsOnlyItsOwnLines(t *testing.T) {
	const ours = "command = \"C:\\\\p\"\nargs = [\"serve\"]\n"
	const added = "[mcp_servers.postern]\n" + ours
	const decoy = "x = nan\nnote = '''\n[mcp_servers.postern]\ncommand = 'decoy'\n'''\n"
	for name, c := range map[string]struct{ before, after string }{
		"empty":             {"", added},
		"no final line end": {"a = 1 # one", "a = 1 # one\n\n" + added},
		"header in a text":  {decoy, decoy + "\n" + added},
		"only env":          {"[mcp_servers.postern.env]\nargs = 'x'\n", "[mcp_servers.postern.env]\nargs = 'x'\n\n" + added},
		"empty table":       {"[mcp_servers.postern] # c\n\n# next\n[b]\n", "[mcp_servers.postern] # c\n" + ours + "\n# next\n[b]\n"},
		"quoted and long": {
			"[ mcp_servers . 'postern' ]\n  \"command\"='old' # why\n  args = [\n 'a', # ]\n] # end\nenabled = false\n",
			"[ mcp_servers . 'postern' ]\n  \"command\"=\"C:\\\\p\" # why\n  args = [\"serve\"] # end\nenabled = false\n",
		},
		"dotted keys": {
			"[mcp_servers]\npostern.command = 'a'\npostern.args = []\n",
			"[mcp_servers]\npostern.command = \"C:\\\\p\"\npostern.args = [\"serve\"]\n",
		},
	} {
		for _, saved := range []func(string) string{
			func(text string) string { return text },
			func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		} {
			before, want := saved(c.before), saved(c.after)
			if !strings.Contains(before, "\r") {
				want = strings.ReplaceAll(want, "\r", "")
			}
			keys := entry{Command: `C:\p`, Args: []string{"serve"}}.keys()
			if got, err := tomlFormat("mcp_servers").set([]byte(before), "postern", keys); err != nil || string(got) != want {
				t.Errorf("%s: got %q, %v\nwant %q", name, got, err, want)
			}
		}
	}
}
