package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

const approvalCall = `{"name": "create_note", "arguments": ` + approvalCreate

func approvalAnswer(s *testkit.HTTPSession, state string) *testkit.Pending {
	return s.Start("tools/call", approvalCall+`, "inputResponses": {"approval": `+approvalYes+`}, "requestState": "`+state+`"}`)
}

func TestApprovalByInputRequiredAcrossReplicas(t *testing.T) {
	eachApproval(t, func(t *testing.T, p *testkit.Project, db *testkit.Database) {
		token, one, two := replicaToken(p, "ana", "desk"), p.ServeHTTP(), p.ServeHTTP()
		connect := func(h *testkit.HTTPServer, token string) *testkit.HTTPSession {
			return h.Connect(token, testkit.Version("2026-07-28"), approvalForms)
		}
		replicas := []*testkit.HTTPSession{connect(one, token), connect(two, token)}
		ask := func(s *testkit.HTTPSession) string {
			question := s.Request("tools/call", approvalCall+"}").Result
			wireHas(t, string(question), `"resultType":"input_required"`, "Create a row of note")
			return question.Get("requestState").Str()
		}
		refused := func(s *testkit.HTTPSession, state string) {
			t.Helper()
			wireHas(t, string(approvalAnswer(s, state).Wait().Result), "requestState is unknown")
		}
		state := ask(replicas[0])
		refused(connect(two, replicaToken(p, "ben", "desk")), state)
		refused(connect(two, replicaToken(p, "ana", "desk")), state)
		refused(replicas[1], state[:len(state)-4])
		refused(replicas[1], "AAAA"+state[4:])
		guardedSame(t, "rows", db.Query(approvalRows), "2")

		wireHas(t, string(approvalAnswer(replicas[1], state).Wait().Result), `"created":true`)
		refused(replicas[0], state)

		state = ask(replicas[1])
		var answers []*testkit.Pending
		for i := range 6 {
			answers = append(answers, approvalAnswer(replicas[i%2], state))
		}
		var results string
		for _, answer := range answers {
			results += string(answer.Wait().Result)
		}
		wireEqual(t, "answers that came too late", strings.Count(results, "requestState is unknown"), 5)
		guardedSame(t, "rows", db.Query(approvalRows), "4")

		// A client with no form still leaves the write waiting.
		approvalAsk(t, one.Connect(token, testkit.Version("2026-07-28")).Session, "create_note", approvalCreate)

		p.Env = append(p.Env, "POSTERN_APPROVAL_TTL_SECONDS=1")
		state = ask(connect(p.ServeHTTP(), token))
		time.Sleep(time.Second)
		refused(replicas[0], state)
	})
}

func TestLimitHasACodeThatEachProtocolAllows(t *testing.T) {
	p, ana, _ := httpNotes(t, "POSTERN_RATE_LIMIT_PER_MINUTE=1")
	h := p.ServeHTTP()
	h.Connect(ana).OK("list_note", "")
	for _, version := range testkit.Versions {
		want := limitCode
		if version == "2026-07-28" {
			want = -31029
		}
		err := h.Connect(ana, testkit.Version(version)).Call("list_note", "").Err
		wireEqual(t, version, wireCode(err), want)
		wireHas(t, string(err.Data), "retry_after_seconds")
	}
}
