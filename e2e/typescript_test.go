package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

func TestTypeScriptClientOnChinook(t *testing.T) {
	t.Parallel()
	node := testkit.NeedProgram(t, "node")
	dir := filepath.Join("..", "testdata", "node")
	_, err := os.Stat(filepath.Join(dir, "node_modules"))
	testkit.Need(t, err == nil, "the TypeScript SDK is not installed: run npm ci --prefix testdata/node")
	p := testkit.NewProject(t)
	// Few enough tables for the typed surface, whose output schemas the client checks.
	p.MustRun("init", "--db", p.Chinook(), "--tables", "Customer,Employee,Invoice*", "--write", "Customer")

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, node, "chinook.js", testkit.Binary(t), p.Path("mcp.config.json"))
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = dir, &stderr, 10*time.Second
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	wireLacks(t, stderr.String(), "DATA RACE")

	seen := testkit.JSON(out)
	wireLacks(t, string(seen.Get("tools")), "create_invoice")
	wireEqual(t, "customers in Brazil", seen.Get("brazil.total"), "5")
	wireEqual(t, "Total", seen.Get("invoice.Total"), `"1.98"`)
	wireEqual(t, "InvoiceDate", seen.Get("invoice.InvoiceDate"), `"2021-01-01 00:00:00"`)
	wireEqual(t, "customers", seen.Get("customers").Len(), 59)
	wireEqual(t, "employees", seen.Get("employees").Len(), 8)
	for _, email := range slices.Concat(seen.Get("customers").Pluck("Email"), seen.Get("employees").Pluck("Email")) {
		wireEqual(t, "Email", email, `"***"`)
	}

	audit := p.MustRun("audit", "--json")
	if address := regexp.MustCompile(`[\w.]+@[\w.]+`).FindString(string(out) + audit); address != "" {
		t.Errorf("the e-mail address %s is readable", address)
	}
	var changes []string
	for _, entry := range testkit.JSON(audit).Each() {
		if tool := entry.Get("tool").Str(); !strings.HasPrefix(tool, "list_") && !strings.HasPrefix(tool, "read_") && entry.Get("key") != "" {
			changes = append(changes, tool)
			wireEqual(t, tool+"'s client", entry.Get("client"), `"typescript-check"`)
		}
	}
	wireEqual(t, "changes", strings.Join(changes, " "), "create_customer update_customer delete_customer")
}
