// Package install merges Postern into an MCP client's configuration, once it has seen the command answer.
package install

import (
	"fmt"
	"os"
	"regexp"

	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/names"
)

// A Client is a program that starts MCP servers from a configuration file.
type Client struct {
	Name string

	userFile     func() (string, error) // the file for every project, or nil
	projectFiles []string               // the names that a project's own file may have, the usual one first
	// workspace is how an entry in a project's file names the project. Without it, the client starts servers in the session's folder.
	workspace string

	format  format
	kind    string                // the "type" of its entries, if they have one
	expands func() *regexp.Regexp // what it would replace in a command or an argument, or nil
	note    string                // what its user must know

	maxTools, maxNames int // of tools, and of a server's and a tool's name together; 0 is no limit
}

// cursorNames is how long Cursor lets a server's and a tool's name be together.
const cursorNames = 59

var (
	braced       = lazy.Regexp(`\$\{[^}]*\}`)
	bracedOrBare = lazy.Regexp(`\$\{[^}]*\}|\$\w+`)
	tagged       = lazy.Regexp(`\{(?:env|file):[^}]*\}`)
)

const (
	claudeFile      = "claude_desktop_config.json"
	workspaceFolder = "${workspaceFolder}"
)

var clients = []Client{
	{Name: "claude-desktop", userFile: joinTo(claudeDir, claudeFile), format: jsonFormat("mcpServers")},
	{Name: "claude-code", projectFiles: []string{".mcp.json"}, format: jsonFormat("mcpServers"), kind: "stdio", expands: braced},
	{
		Name: "cursor", projectFiles: []string{".cursor/mcp.json"}, format: jsonFormat("mcpServers"), kind: "stdio",
		workspace: workspaceFolder, expands: braced, maxNames: cursorNames,
	},
	{
		Name: "vscode", projectFiles: []string{".vscode/mcp.json"}, format: jsonFormat("servers"), kind: "stdio",
		workspace: workspaceFolder, expands: braced, maxTools: 128,
	},
	{Name: "zed", userFile: joinTo(zedDir, "settings.json"), format: jsonFormat("context_servers")},
	{Name: "windsurf", userFile: joinTo(windsurfDir, "mcp_config.json"), format: jsonFormat("mcpServers"), expands: braced},
	{
		Name: "gemini", projectFiles: []string{".gemini/settings.json"}, format: jsonFormat("mcpServers"), expands: bracedOrBare,
		note: "Gemini CLI starts no server in a folder that it does not trust: accept its question there, or use its /permissions command.",
	},
	{
		Name: "codex", userFile: joinTo(variableOr("CODEX_HOME", ".codex"), "config.toml"), projectFiles: []string{".codex/config.toml"},
		format: tomlFormat("mcp_servers"),
		note:   "Codex reads a project's file only if it trusts the project, and lists tools once: restart it whenever the manifest gains one.",
	},
	{
		Name: "opencode", projectFiles: []string{"opencode.json", "opencode.jsonc"}, format: opencodeFormat{"mcp"}, kind: "local",
		expands: tagged,
	},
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

// startDir returns where the client starts a server of that file, or "" if that cannot be relied on.
func (c Client) startDir(t target) string {
	switch {
	case c.workspace != "":
		return ""
	case t.project == "" && c.userFile != nil && c.projectFiles != nil:
		dir, _ := os.Getwd() // that of the session, wherever the entry is kept
		return dir
	}
	return t.project
}
