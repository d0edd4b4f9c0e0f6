package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestLongTextInPieces(t *testing.T) {
	t.Parallel()
	const room = 2000
	var body strings.Builder
	for i := range 900 {
		fmt.Fprintf(&body, "%d é\"名👍\n", i)
	}
	for _, engine := range []string{"sqlite", "postgres", "mysql"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			run := scenario{
				sql:      "create table doc(id integer primary key, body text); insert into doc values (1, '" + body.String() + "')",
				manifest: fmt.Sprintf(`{"settings": {"max_result_bytes": %d, "surface": "compact"}}`, room),
			}.start(t, engine)
			s := run.p.Serve()
			var row struct{ Body, Note string }
			read := func(tool, args string, into any) {
				result := s.Call(tool, args)
				if err := json.Unmarshal([]byte(result.Text), into); err != nil || len(result.Text) > room {
					t.Fatalf("%s: %d bytes, %v:\n%s", args, len(result.Text), err, result.Text)
				}
			}
			read("read_doc", `{"id": 1}`, &row)
			text, _, _ := strings.Cut(row.Body, "…[cut")
			next := regexp.MustCompile(`body:\d+`).FindString(row.Note)
			for calls := 0; next != "" && calls < 20; calls++ {
				var piece struct {
					Text string
					Next string `json:"next_piece"`
				}
				read("read_record", `{"resource": "doc", "key": {"id": 1}, "piece": "`+next+`"}`, &piece)
				text, next = text+piece.Text, piece.Next
			}
			if text != body.String() {
				t.Errorf("the pieces come to %d bytes, want %d; the note was %q", len(text), body.Len(), row.Note)
			}
		})
	}
}

func TestPiecesUnderGuards(t *testing.T) {
	runScenarios(t, []scenario{
		{
			name: "scope-masks-and-rules", engines: "sqlite postgres mysql", users: `{"u1": {"id": 1}}`,
			sql: `create table doc(id integer primary key, user_id integer, body text, email text, phone text, memo text, api_token text, meta json);
				insert into doc values (1, 1, 'añb', 'secret', 'shown', 'shown', 'secret', '[1]'), (2, 2, 'secret', '', '', '', '', null), (3, 1, null, '', 'secret', 'secret', '', null)`,
			fields: `{"doc": {"phone": {"unmask_if": "id = 1"}, "memo": {"read_if": "id = 1"}, "meta": {"expose": true}}}`,
			steps: []scenarioStep{
				{call: `read_doc {"id": 1, "piece": "body:1"}`, want: `{"field": "body", "offset": 1, "text": "ñb"}`, absent: "next_piece"},
				{call: `read_doc {"id": 1, "piece": "body:99"}`, want: `{"text": ""}`},
				{call: `read_doc {"id": 1, "piece": "meta"}`, want: `{"text": "[1]"}`},
				{call: `read_doc {"id": 3, "piece": "body"}`, want: `{"text": null}`},
				{call: `read_doc {"id": 2, "piece": "body"}`, refused: true, present: "not found"},
				{call: `read_doc {"id": 1, "piece": "email:1"}`, refused: true, present: "masked"},
				{call: `read_doc {"id": 1, "piece": "phone:1"}`, want: `{"text": "hown"}`},
				{call: `read_doc {"id": 3, "piece": "phone:1"}`, refused: true, present: "masked"},
				{call: `read_doc {"id": 1, "piece": "memo:1"}`, want: `{"text": "hown"}`},
				{call: `read_doc {"id": 3, "piece": "memo:1"}`, want: `{"text": null}`, present: "withheld"},
				{call: `read_doc {"id": 1, "piece": "api_token"}`, refused: true, present: "has no field"},
				{call: `read_doc {"id": 1, "piece": "user_id"}`, refused: true, present: "only a text"},
				{call: `read_doc {"id": 1, "piece": "body:-1"}`, refused: true, present: "body:0"},
			},
		},
		{
			name: "whatever-a-cell-holds", engines: "sqlite",
			sql: "create table doc(id integer primary key, body text); insert into doc values (1, 'a' || char(0) || 'bc'), (2, x'ff00')",
			steps: []scenarioStep{
				{call: `read_doc {"id": 1, "piece": "body:2"}`, want: `{"text": "bc"}`},
				{call: `read_doc {"id": 2, "piece": "body"}`, refused: true, present: "no text"},
			},
		},
	})
}
