//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/postern/postern/internal/testkit"
)

func runnerScript(t *testing.T, script string) *testkit.Project {
	t.Helper()
	testkit.NeedProgram(t, "sh")
	p := testkit.NewProject(t)
	quoted, _ := json.Marshal(script)
	p.Write("mcp.config.json", fmt.Sprintf(`{"dev":{"test":{"command":["sh","-c",%s,"sh"]}}}`, quoted))
	return p
}

func runnerSleeper(t *testing.T, p *testkit.Project) (pid string) {
	t.Helper()
	pollUntil(t, 2*time.Minute, "the sleeper starts", func() bool {
		text, _ := os.ReadFile(p.Path("pid"))
		pid = strings.TrimSpace(string(text))
		return pid != ""
	})
	return pid
}

func runnerAlive(pid string) bool {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
	return len(state) > 0 && !strings.Contains(string(state), "Z")
}

func TestRunTestLeavesNoChild(t *testing.T) {
	t.Parallel()
	testkit.NeedProgram(t, "ps")
	const spawn = "echo begun; sleep 600 & echo $! > pid"
	for _, end := range []string{"timeout", "exit", "cancel", "SIGTERM", "EOF", "detached"} {
		t.Run(end, func(t *testing.T) {
			t.Parallel()
			script, timeout := spawn+"; wait", 600
			switch end {
			case "exit":
				script = spawn
			case "timeout", "EOF":
				timeout = 3
			case "detached":
				if _, err := exec.LookPath("setsid"); err != nil {
					t.Skip("only Linux follows a process out of its group")
				}
				script = "setsid sh -c 'echo $$ > pid; exec sleep 600' & wait"
			}
			p := runnerScript(t, script)
			s := p.Serve()
			call := s.Start("tools/call", fmt.Sprintf(`{"name":"run_test","arguments":{"timeout":%d},"_meta":{"progressToken":"p"}}`, timeout))
			pid := runnerSleeper(t, p)
			runnerWant(t, s.WaitNotification("notifications/progress").Params, `progressToken="p"`)
			if timeout == 600 && end != "exit" {
				if s.OK("list_resources", `{}`); !runnerAlive(pid) {
					t.Fatal("the sleeper ended by itself")
				}
			}
			switch end {
			case "timeout":
				runnerWant(t, call.Wait().Result.Get("structuredContent"), "success=false", "timedOut=true", `output="begun"`)
			case "exit":
				runnerWant(t, call.Wait().Result.Get("structuredContent"), "success=true", "timedOut=")
			case "SIGTERM":
				s.Signal(syscall.SIGTERM)
				s.Wait()
			case "EOF":
				s.Close()
			default:
				s.Notify("notifications/cancelled", fmt.Sprintf(`{"requestId":%s}`, call.ID))
			}
			pollUntil(t, 2*time.Minute, "the sleeper is gone", func() bool { return !runnerAlive(pid) })
		})
	}
}

func TestRunTestEnvironmentAndFilter(t *testing.T) {
	t.Parallel()
	testkit.NeedProgram(t, "sh")
	p := testkit.NewProject(t)
	p.SQL("a.db", "CREATE TABLE a (id INTEGER)")
	p.Env = append(p.Env, "SHOP_DSN=a.db", "POSTERN_MAX_LIMIT=7", "KEPT=yes")
	p.Write("mcp.config.json", `{"connections":{"a":"${SHOP_DSN}"},"dev":{"test":{"env":{"POSTERN_SET":"set"},
		"command":["sh","-c","echo \"$SHOP_DSN|$POSTERN_MAX_LIMIT|$KEPT|$POSTERN_SET|$#|$1\"","sh"]}}}`)
	runnerWant(t, p.Serve().OK("run_test", `{"filter":"a; $(echo b) {report}"}`), `output="||yes|set|1|--filter=a; $(echo b) {report}"`)
}

func TestRunTestKeepsFailuresWithinTheCap(t *testing.T) {
	t.Parallel()
	p := runnerScript(t, `head -c 5000000 /dev/zero; yes '<testcase name="a"><failure message="why"/></testcase>' | head -n 5000 > {report}`)
	p.Env = append(p.Env, "POSTERN_MAX_RESULT_BYTES=2000")
	result := p.Serve().OK("run_test", `{}`)
	runnerWant(t, result, "success=false", "failed=5000", "truncated=true", `failures.20.message="why"`)
	if len(result) > 2000 {
		t.Errorf("the result has %d bytes", len(result))
	}
}

func TestRunTestReturnsEarly(t *testing.T) {
	t.Parallel()
	testkit.NeedProgram(t, "ps")
	for _, end := range []string{"finish", "cancel", "EOF", "SIGTERM"} {
		t.Run(end, func(t *testing.T) {
			t.Parallel()
			p := runnerScript(t, `sleep 600 & echo $! > pid; wait; echo '<testcase name="a"/>' > {report}`)
			s := p.Serve()
			early := s.OK("run_test", `{"wait":0}`)
			runnerWant(t, early, "success=false", "running=true", runnerFolder(t, p.Dir))
			id, pid := string(early.Get("id")), runnerSleeper(t, p)
			runnerWant(t, s.OK("run_test", `{"wait":0,"id":`+id+`}`), "running=true", "id="+id)
			s.Refused("run_test", `{"id":"run-x"}`, "There is no run")
			switch end {
			case "finish":
				if err := exec.Command("kill", pid).Run(); err != nil {
					t.Fatal(err)
				}
				for range 2 { // a client may have missed the first answer
					runnerWant(t, s.OK("run_test", `{"id":`+id+`}`), "success=true", "passed=1", "running=")
				}
			case "cancel":
				runnerWant(t, s.OK("run_test", `{"cancel":true,"id":`+id+`}`), "success=false", "exitCode=-1", "running=", `note="The run was cancelled."`)
			case "EOF":
				s.Close()
			case "SIGTERM":
				s.Signal(syscall.SIGTERM)
				s.Wait()
			}
			pollUntil(t, 2*time.Minute, "the sleeper is gone", func() bool { return !runnerAlive(pid) })
		})
	}
}
