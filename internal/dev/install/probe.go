package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/version"
)

const (
	proofLimit     = 30 * time.Second
	maxStderrBytes = 16 << 10
)

// probe starts the command as a desktop application would, and returns the names of the tools that it lists.
func (c *command) probe(ctx context.Context, limit time.Duration) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var stderr prefixWriter
	cmd := exec.CommandContext(ctx, c.Command, c.Args...)
	cmd.Dir = cmp.Or(c.dir, filepath.VolumeName(c.Command)+string(filepath.Separator))
	cmd.Env, cmd.Stderr, cmd.WaitDelay = bareEnvironment(), &stderr, time.Second
	if c.Command == programName { // the client then has a PATH, on which npm's launcher finds node
		cmd.Env = append(cmd.Env, "PATH="+os.Getenv("PATH"))
	}
	for name, value := range c.variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	stdin, errIn := cmd.StdinPipe()
	stdout, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting the server: %w", err)
	}
	tools, err := listTools(ctx, stdout, stdin)
	timedOut := errors.Is(ctx.Err(), context.DeadlineExceeded)
	_ = stdin.Close()
	exit := cmd.Wait()

	var problem string
	switch {
	case err == nil && len(tools) > 0:
		return tools, nil
	case err == nil:
		problem = "offers no tools"
	case timedOut:
		problem = fmt.Sprintf("did not answer within %v", limit)
	case exit != nil:
		problem = fmt.Sprintf("ended with %v", exit)
	default:
		problem = fmt.Sprintf("did not answer (%v)", err)
	}
	if said := strings.TrimSpace(c.redact(string(stderr))); said != "" {
		problem += ". It said:\n  " + strings.ReplaceAll(said, "\n", "\n  ")
	}
	return nil, fmt.Errorf("started in %s with a bare environment, the server %s", cmd.Dir, problem)
}

func listTools(ctx context.Context, r io.ReadCloser, w io.WriteCloser) ([]string, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "postern-install", Version: version.String()}, nil)
	session, err := client.Connect(ctx, &mcp.IOTransport{Reader: r, Writer: w}, nil)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	var tools []string
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		tools = append(tools, tool.Name)
	}
	return tools, nil
}

// bareEnvironment is the least that a client gives a server.
func bareEnvironment() []string {
	env, kept := []string{"PATH=/usr/bin:/bin"}, []string{"HOME"}
	if runtime.GOOS == "windows" {
		env = []string{"PATH=" + filepath.Join(os.Getenv("SystemRoot"), "System32")}
		kept = []string{"SystemRoot", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP"}
	}
	for _, name := range kept {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// redact puts the variables' names where text has their values.
func (c *command) redact(text string) string {
	var pairs []string
	for name, value := range c.variables {
		if value != "" {
			pairs = append(pairs, value, "${"+name+"}")
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// prefixWriter keeps the start of what is written to it.
type prefixWriter []byte

func (h *prefixWriter) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxStderrBytes-len(*h))]...)
	return len(p), nil
}
