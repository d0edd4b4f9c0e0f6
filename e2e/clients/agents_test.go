package clients

import (
	"fmt"

	"github.com/postern/postern/internal/testkit"
)

// An agent is a real client. Its setup writes the user's own settings into home: the scripted model, trust in the
// checkout, and no telemetry or update check. Postern's entry is never among them: that is the committed one.
type agent struct {
	install   []string // what follows `postern install`
	npm       string   // its package
	program   string   // under node_modules
	api       api
	subdir    string // where a session can start and still find the project's file
	setup     func(home *testkit.Project, checkout, url string) (args, env []string)
	validate  bool // it checks arguments against the schema before it sends them
	refreshes bool // it lists its tools again when told that they changed
}

var agents = []agent{
	{
		install: []string{"gemini"}, npm: "@google/gemini-cli", program: ".bin/gemini", api: geminiAPI, validate: true, refreshes: true,
		setup: func(home *testkit.Project, checkout, url string) (args, env []string) {
			home.Write(".gemini/trustedFolders.json", fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, checkout))
			home.Write(".gemini/settings.json", `{
				"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
				"privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false},
				"security": {"auth": {"selectedType": "gemini-api-key"}}}`)
			return []string{"--model", "gemini-2.5-flash", "--approval-mode", "yolo", "--prompt", "Go on."},
				[]string{"GEMINI_API_KEY=scripted", "GOOGLE_GEMINI_BASE_URL=" + url}
		},
	},
	{
		install: []string{"codex", "--project"}, npm: "@openai/codex", program: ".bin/codex", api: responsesAPI, subdir: "calc",
		setup: func(home *testkit.Project, checkout, url string) (args, env []string) {
			home.Write(".codex/config.toml", fmt.Sprintf(`model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel = { exporter = "none", metrics_exporter = "none", trace_exporter = "none" }
features = { apps = false, plugins = false, remote_plugin = false, daemon_auto_start = false, daemon_updates = false }
model_providers.scripted = { name = "scripted", base_url = %q, wire_api = "responses" }
projects.%q.trust_level = "trusted"
`, url, checkout))
			return []string{"exec", "--config", `mcp_servers.postern.default_tools_approval_mode="approve"`, "Go on."}, nil
		},
	},
	{
		// The package opencode-ai needs an install script, which only puts this one's program in place.
		install: []string{"opencode"}, npm: "opencode-linux-x64", program: "opencode-linux-x64/bin/opencode", api: chatAPI, refreshes: true, subdir: "calc",
		setup: func(home *testkit.Project, _, url string) (args, env []string) {
			home.Write(".config/opencode/opencode.json", fmt.Sprintf(`{
				"autoupdate": false, "share": "disabled", "enabled_providers": ["scripted"], "model": "scripted/scripted",
				"provider": {"scripted": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": %q}, "models": {"scripted": {}}}}}`, url))
			return []string{"run", "Go on."}, []string{
				"OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1",
				"OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "npm_config_offline=true",
			}
		},
	},
}
