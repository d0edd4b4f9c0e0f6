package demo

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/version"
)

// A driver runs the postern binary on one shop, with a server for each user.
type driver struct {
	executable, manifest string
	sessions             map[string]*mcp.ClientSession
	changeID             string // of the latest change
}

// lastChange stands, in a call's arguments, for the id of the latest change.
const lastChange = "<that id>"

// command prepares a run of the binary that no POSTERN_* variable can steer to another database.
func (d *driver) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.executable, append(args, "--manifest", d.manifest)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), isSetting)
	cmd.Stderr = os.Stderr
	return cmd
}

func isSetting(pair string) bool { return strings.HasPrefix(strings.ToUpper(pair), "POSTERN_") }

// ClearVariables unsets this process's POSTERN_* variables, which are meant for a real database.
func ClearVariables() (err error) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); isSetting(name) {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	return err
}

func (d *driver) session(ctx context.Context, user string) (*mcp.ClientSession, error) {
	if s := d.sessions[user]; s != nil {
		return s, nil
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "postern-demo", Version: version.String()}, nil)
	s, err := client.Connect(ctx, &mcp.CommandTransport{Command: d.command(ctx, "serve", "--user", user)}, nil)
	if err != nil {
		return nil, fmt.Errorf("starting the server: %w", err)
	}
	d.sessions[user] = s
	return s, nil
}

// close ends the servers and waits for them.
func (d *driver) close() (err error) {
	for _, s := range d.sessions {
		err = errors.Join(err, s.Close())
	}
	return err
}

// A call is a user's tools/call, with its arguments as JSON.
type call struct{ user, tool, args string }

func (c call) String() string { return c.user + "> " + c.tool + " " + c.args }

func (c call) do(ctx context.Context, d *driver) (outcome, error) {
	s, err := d.session(ctx, c.user)
	if err != nil {
		return outcome{}, err
	}
	args := json.RawMessage(strings.ReplaceAll(c.args, lastChange, d.changeID))
	result, err := s.CallTool(ctx, &mcp.CallToolParams{Name: c.tool, Arguments: args})
	if wire, ok := errors.AsType[*jsonrpc.Error](err); ok && wire.Code == jsonrpc.CodeInvalidParams {
		return outcome{text: wire.Message, refused: true}, nil
	}
	if err != nil {
		return outcome{}, err
	}
	var texts []string
	for _, block := range result.Content {
		if text, ok := block.(*mcp.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	text := strings.Join(texts, "\n")
	var made struct {
		Import string `json:"import_id"`
		Change string `json:"change_id"`
	}
	if json.Unmarshal([]byte(text), &made) == nil {
		d.changeID = cmp.Or(made.Import, made.Change, d.changeID)
	}
	return outcome{text: text, refused: result.IsError}, nil
}

// auditTrail shows `postern audit`, without the columns that would not fit a line.
type auditTrail struct{}

func (auditTrail) String() string { return "$ postern audit   (abridged)" }

func (auditTrail) do(ctx context.Context, d *driver) (outcome, error) {
	out, err := d.command(ctx, "audit", "--json").Output()
	if err != nil {
		return outcome{}, err
	}
	var compact bytes.Buffer
	var entries []gateway.Entry
	if err := errors.Join(json.Compact(&compact, out), json.Unmarshal(compact.Bytes(), &entries)); err != nil {
		return outcome{}, err
	}
	var lines []string
	for _, e := range entries {
		parts := []string{e.User, e.Tool, string(e.Key), string(e.After), e.Reason, strings.Join(e.Tables, ", ")}
		if e.Before != nil {
			parts[3] = ""
			if e.After != nil {
				parts[3] = string(e.Before) + " → " + string(e.After)
			}
		}
		parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
		lines = append(lines, fmt.Sprintf("%-11s %s", e.Kind, strings.Join(parts, " ")))
	}
	return outcome{text: strings.Join(lines, "\n")}, nil
}
