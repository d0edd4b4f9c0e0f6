// Package install merges Postern into an MCP client's configuration, once it has seen the command answer.
package install

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"

	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/names"
)

// A Client is a program that starts MCP servers from a configuration file.
type Client struct {
	Name string

	locate  func() (string, error)
	format  format
	typed   bool                  // its entries say "type": "stdio"
	expands func() *regexp.Regexp // what it would replace in a command or an argument, or nil

	maxTools, maxNames int // of tools, and of a server's and a tool's name together; 0 is no limit
}

// cursorNames is how long Cursor lets a server's and a tool's name be together.
const cursorNames = 59

var (
	braced       = lazy.Regexp(`\$\{[^}]*\}`)
	bracedOrBare = lazy.Regexp(`\$\{[^}]*\}|\$\w+`)
)

var clients = []Client{
	{Name: "claude-desktop", locate: joinTo(os.UserConfigDir, "Claude/claude_desktop_config.json"), format: jsonFormat("mcpServers")},
	{Name: "claude-code", locate: joinTo(os.Getwd, ".mcp.json"), format: jsonFormat("mcpServers"), typed: true, expands: braced},
	{Name: "cursor", locate: joinTo(os.Getwd, ".cursor/mcp.json"), format: jsonFormat("mcpServers"), typed: true, expands: braced, maxNames: cursorNames},
	{Name: "vscode", locate: joinTo(os.Getwd, ".vscode/mcp.json"), format: jsonFormat("servers"), typed: true, expands: braced, maxTools: 128},
	{Name: "zed", locate: joinTo(zedDir, "settings.json"), format: jsonFormat("context_servers")},
	{Name: "windsurf", locate: joinTo(os.UserHomeDir, ".codeium/windsurf/mcp_config.json"), format: jsonFormat("mcpServers"), expands: braced},
	{Name: "gemini", locate: joinTo(os.Getwd, ".gemini/settings.json"), format: jsonFormat("mcpServers"), expands: bracedOrBare},
	{Name: "codex", locate: joinTo(codexDir, "config.toml"), format: tomlFormat("mcp_servers")},
}

// Clients returns the name of every client.
func Clients() []string {
	var all []string
	for _, c := range clients {
		all = append(all, c.Name)
	}
	return all
}

// Find returns the client with that name.
func Find(name string) (Client, error) {
	for _, c := range clients {
		if c.Name == name {
			return c, nil
		}
	}
	return Client{}, fmt.Errorf("there is no client %s.%s", names.Quote(name), names.Hint(name, Clients()))
}

func joinTo(dir func() (string, error), name string) func() (string, error) {
	return func() (string, error) {
		base, err := dir()
		if err != nil {
			return "", fmt.Errorf("locating the client's configuration: %w", err)
		}
		return filepath.Abs(filepath.Join(base, filepath.FromSlash(name)))
	}
}

func zedDir() (string, error) {
	switch runtime.GOOS {
	case "darwin":
		return joinTo(os.UserHomeDir, ".config/zed")()
	case "windows":
		return joinTo(os.UserConfigDir, "Zed")()
	}
	return joinTo(os.UserConfigDir, "zed")()
}

func codexDir() (string, error) {
	if dir := os.Getenv("CODEX_HOME"); dir != "" {
		return dir, nil
	}
	return joinTo(os.UserHomeDir, ".codex")()
}
