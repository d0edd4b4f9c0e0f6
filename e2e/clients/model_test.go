package clients

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

// A call is one turn of the script: a tool of Postern's, and its arguments.
type call struct{ tool, args string }

// A tool is one as a client offers it to its model.
type tool struct {
	namespace, name string
	schema          testkit.JSON
}

// A turn is what a request to the model holds.
type turn struct {
	tools   []tool
	results []string // of the calls so far
}

// find returns a tool of Postern's, whatever the client put before its name.
func (t turn) find(name string) (tool, bool) {
	at := slices.IndexFunc(t.tools, func(offered tool) bool {
		full := offered.namespace + "_" + offered.name
		return strings.Contains(full, "postern") && strings.HasSuffix(full, "_"+name)
	})
	if at < 0 {
		return tool{}, false
	}
	return t.tools[at], true
}

// An api is the way in which one client talks to a model.
type api struct {
	read func(request testkit.JSON) turn
	// call and finish return the events of a reply.
	call   func(id string, t tool, args string) []string
	finish []string
}

// A model makes its script's calls in order, one for each request, and then finishes.
type model struct {
	url string

	mu   sync.Mutex
	last turn // the latest with tools, so not a client's request for a title
}

func startModel(t *testing.T, wire api, script []call) *model {
	t.Helper()
	m := &model{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || !json.Valid(body) {
			http.NotFound(w, r)
			return
		}
		now, events := wire.read(testkit.JSON(body)), wire.finish
		if len(now.tools) > 0 {
			m.mu.Lock()
			m.last = now
			m.mu.Unlock()
		}
		if n := len(now.results); n < len(script) {
			if n == len(script)-1 { // a real model takes longer than a client does to hear of new tools, and list them
				time.Sleep(time.Second)
			}
			if offered, ok := now.find(script[n].tool); ok {
				events = wire.call(fmt.Sprint("call_", n), offered, script[n].args)
			}
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			fmt.Fprintf(w, "data: %s\n\n", event)
		}
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *model) lastTurn() turn {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last
}

func geminiEvent(part string) string {
	return `{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}]}`
}

var geminiAPI = api{
	read: func(request testkit.JSON) (t turn) {
		for _, f := range items(request, "tools.0.functionDeclarations") {
			t.tools = append(t.tools, tool{name: text(f, "name"), schema: f.Get("parametersJsonSchema")})
		}
		for _, content := range items(request, "contents") {
			for _, part := range items(content, "parts") {
				if response := part.Get("functionResponse.response"); response != "" {
					t.results = append(t.results, string(response))
				}
			}
		}
		return t
	},
	call: func(_ string, t tool, args string) []string {
		return []string{geminiEvent(fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s}}`, t.name, args))}
	},
	finish: []string{geminiEvent(`{"text":"Done."}`)},
}

func responsesEvents(item string) []string {
	return []string{
		`{"type":"response.created","response":{"id":"r"}}`,
		`{"type":"response.output_item.done","item":` + item + `}`,
		`{"type":"response.completed","response":{"id":"r"}}`,
	}
}

var responsesAPI = api{
	read: func(request testkit.JSON) (t turn) {
		for _, f := range items(request, "tools") {
			t.tools = append(t.tools, tool{name: text(f, "name"), schema: f.Get("parameters")})
			for _, inner := range items(f, "tools") {
				t.tools = append(t.tools, tool{text(f, "name"), inner.Get("name").Str(), inner.Get("parameters")})
			}
		}
		for _, item := range items(request, "input") {
			if text(item, "type") == "function_call_output" {
				t.results = append(t.results, string(item.Get("output")))
			}
		}
		return t
	},
	call: func(id string, t tool, args string) []string {
		return responsesEvents(fmt.Sprintf(`{"type":"function_call","call_id":%q,"namespace":%q,"name":%q,"arguments":%q}`, id, t.namespace, t.name, args))
	},
	finish: responsesEvents(`{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Done."}]}`),
}

func chatEvents(delta, reason string) []string {
	return []string{`{"id":"r","choices":[{"index":0,"delta":` + delta + `,"finish_reason":"` + reason + `"}]}`, "[DONE]"}
}

var chatAPI = api{
	read: func(request testkit.JSON) (t turn) {
		for _, f := range items(request, "tools") {
			t.tools = append(t.tools, tool{name: text(f, "function.name"), schema: f.Get("function.parameters")})
		}
		for _, message := range items(request, "messages") {
			if text(message, "role") == "tool" {
				t.results = append(t.results, string(message.Get("content")))
			}
		}
		return t
	},
	call: func(id string, t tool, args string) []string {
		return chatEvents(fmt.Sprintf(`{"tool_calls":[{"index":0,"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}]}`, id, t.name, args), "tool_calls")
	},
	finish: chatEvents(`{"content":"Done."}`, "stop"),
}

// items and text give nothing for what a client leaves out.
func items(j testkit.JSON, path string) (list []testkit.JSON) {
	_ = json.Unmarshal([]byte(j.Get(path)), &list)
	return list
}

func text(j testkit.JSON, path string) (s string) {
	_ = json.Unmarshal([]byte(j.Get(path)), &s)
	return s
}
