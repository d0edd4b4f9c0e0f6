package console

import (
	"cmp"
	"encoding/json"
	"fmt"
)

// localEndpoint is where postern serve --http 8080 listens.
const localEndpoint = "http://127.0.0.1:8080/mcp"

// connection is all that an assistant needs beside a new token.
type connection struct {
	URL           string
	Guessed       bool // nothing says where the server is
	JSON, Command string
}

func (v *request) connectionOf(token string) *connection {
	c := &connection{URL: localEndpoint, Guessed: true}
	if base := cmp.Or(v.base, v.session.Manifest().Settings.BaseURL()); base != nil {
		c.URL, c.Guessed = base.String()+"/mcp", false
	}
	type server struct {
		Type    string            `json:"type"`
		URL     string            `json:"url"`
		Headers map[string]string `json:"headers"`
	}
	entry := server{"http", c.URL, map[string]string{"Authorization": "Bearer " + token}}
	config, _ := json.MarshalIndent(map[string]map[string]server{"mcpServers": {"postern": entry}}, "", "  ") // it is only text
	c.JSON, c.Command = string(config), fmt.Sprintf(`claude mcp add --transport http postern %q --header "Authorization: Bearer %s"`, c.URL, token)
	return c
}
