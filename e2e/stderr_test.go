package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

func TestUnreadStderrBlocksNoCall(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t)
	p.Write("app.db", strings.Repeat("This is no database, which each call logs. ", 100))
	guardedManifest(p, `"fields": {`+guardedFields("memo", "id integer")+`},`, "", "memo")
	const calls = 2000 // whose log is more than a pipe holds
	const call = `{"jsonrpc": "2.0", "id": "%d", "method": "tools/call", "params": {"name": "list_memo"}}`
	input := `{"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "deaf", "version": "1"}}}`
	var lines strings.Builder
	for i := range calls {
		fmt.Fprintf(&lines, "\n"+call, i)
	}
	input += lines.String()
	args := []string{"serve", "--manifest", p.Path("mcp.config.json"), "--db", p.Path("app.db")}
	guardedSame(t, "lines in a log that is read", strings.Count(p.Pipe(input, args...).Stderr, "a database call failed"), fmt.Sprint(calls))

	unread, stderr, err := os.Pipe()
	reloadMust(t, err)
	defer unread.Close()
	defer stderr.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, testkit.Binary(t), args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), stderr
	out, err := cmd.Output()
	reloadMust(t, err)
	guardedSame(t, "replies", strings.Count(string(out), "is damaged"), fmt.Sprint(calls))
}
