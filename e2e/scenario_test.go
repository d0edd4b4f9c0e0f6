package e2e

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testkit"
)

// A scenario makes a database, runs `postern init` on all of it, edits the manifest, and takes its steps.
// The edits are JSON objects, and "" makes none.
type scenario struct {
	name     string
	engines  string // with spaces between them
	sql      string // as [testkit.Database.Exec] takes it
	users    string // replaces the users. Each holds the programs that init gave the tools, and no other
	scope    string // replaces these tables' entries
	fields   string // sets keys of fields, by table and name
	tools    string // sets keys of tools, by id
	manifest string // is merged into the whole
	steps    []scenarioStep
}

// A scenarioStep has one of sql, call, undo and cli. It must succeed, unless refused or mayRefuse is set.
type scenarioStep struct {
	sql  string // run as the application
	call string // a tool, and after a space its arguments
	undo bool   // of the latest change that a step made. There may be none only with mayRefuse
	cli  string // arguments, with spaces between them
	user string // by default, the first of the users by name

	want               string // the rows of sql, as lines of a|b; or an object that is part of a call's result
	present, absent    string // text of the reply
	refused, mayRefuse bool
}

// runScenarios runs each scenario as the subtests NAME/ENGINE.
func runScenarios(t *testing.T, scenarios []scenario) {
	t.Parallel()
	for _, sc := range scenarios {
		t.Run(sc.name, func(t *testing.T) {
			t.Parallel()
			for engine := range strings.FieldsSeq(sc.engines) {
				t.Run(engine, func(t *testing.T) {
					t.Parallel()
					run := sc.start(t, engine)
					for _, step := range sc.steps {
						run.take(step)
					}
				})
			}
		})
	}
}

// A scenarioRun is a scenario under way on one engine.
type scenarioRun struct {
	t        *testing.T
	p        *testkit.Project
	db       *testkit.Database
	sessions map[string]*testkit.Session // by user
	changeID testkit.JSON                // of the latest change
}

func (sc scenario) start(t *testing.T, engine string) *scenarioRun {
	t.Helper()
	p := testkit.NewProject(t)
	db := p.Database(engine)
	db.Exec(sc.sql)
	p.MustRun("init", "--tables", "*", "--write", "*")
	m := parseObject(t, p.Read("mcp.config.json"))
	sc.edit(t, m)
	text, err := json.MarshalIndent(m, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	p.Write("mcp.config.json", string(text))
	return &scenarioRun{t: t, p: p, db: db, sessions: map[string]*testkit.Session{}}
}

func (sc scenario) edit(t *testing.T, m jsonObject) {
	t.Helper()
	var tools, programs []any
	for _, ns := range m["namespaces"].([]any) {
		tools = append(tools, ns.(jsonObject)["tools"].([]any)...)
	}
	for _, tool := range tools {
		if program := tool.(jsonObject)["program"]; !slices.Contains(programs, program) {
			programs = append(programs, program)
		}
	}
	if users := parseObject(t, sc.users); len(users) > 0 {
		for _, user := range users {
			user.(jsonObject)["groups"] = []string{"staff"}
		}
		m["users"], m["groups"] = users, jsonObject{"staff": jsonObject{"programs": programs}}
		m["auth"] = jsonObject{"local_user": slices.Min(slices.Collect(maps.Keys(users)))}
	}
	maps.Copy(m["scope"].(jsonObject), parseObject(t, sc.scope))
	for table, edits := range parseObject(t, sc.fields) {
		editNamed(t, m["fields"].(jsonObject)[table].([]any), "name", edits.(jsonObject))
	}
	editNamed(t, tools, "id", parseObject(t, sc.tools))
	mergeObject(m, parseObject(t, sc.manifest))
}

func (r *scenarioRun) take(step scenarioStep) {
	r.t.Helper()
	switch {
	case step.sql != "" && step.want == "":
		r.db.Exec(step.sql)
	case step.sql != "":
		if got := r.db.Query(step.sql); got != step.want {
			r.t.Fatalf("%s\ngot  %s\nwant %s", step.sql, got, step.want)
		}
	case step.cli != "":
		out := r.p.Run(append(strings.Fields(step.cli), step.userFlag()...)...)
		step.check(r.t, step.cli, out.Stdout+out.Stderr, out.Code != 0)
	case !step.undo:
		r.call(step, step.call)
	case r.changeID != "":
		r.call(step, `undo_change {"change_id": `+string(r.changeID)+`, "confirm": true}`)
	case !step.mayRefuse:
		r.t.Fatal("no step has made a change to undo")
	}
}

func (r *scenarioRun) call(step scenarioStep, call string) {
	r.t.Helper()
	if r.sessions[step.user] == nil {
		r.sessions[step.user] = r.p.Serve(testkit.Args(step.userFlag()...))
	}
	tool, args, _ := strings.Cut(call, " ")
	result := r.sessions[step.user].Call(tool, args)
	if result.Err != nil {
		r.t.Fatalf("%s: %s", call, result.Raw)
	}
	step.check(r.t, call, result.Text, result.IsError)
	if result.IsError {
		return
	}
	r.changeID = cmp.Or(testkit.JSON(result.Text).Get("change_id"), r.changeID)
	if step.want != "" && !isPartOf(parseObject(r.t, step.want), parseObject(r.t, result.Text)) {
		r.t.Fatalf("%s: the result lacks %s:\n%s", call, step.want, result.Text)
	}
}

func (step scenarioStep) userFlag() []string {
	if step.user == "" {
		return nil
	}
	return []string{"--user", step.user}
}

func (step scenarioStep) check(t *testing.T, what, reply string, refused bool) {
	t.Helper()
	switch {
	case refused != step.refused && !step.mayRefuse:
		t.Fatalf("%s: refused is %t, want %t:\n%s", what, refused, step.refused, reply)
	case !strings.Contains(reply, step.present):
		t.Fatalf("%s: the reply lacks %q:\n%s", what, step.present, reply)
	case step.absent != "" && strings.Contains(reply, step.absent):
		t.Fatalf("%s: the reply has %q:\n%s", what, step.absent, reply)
	}
}

type jsonObject = map[string]any

// parseObject keeps each digit of a number. It takes "" for an empty object.
func parseObject(t *testing.T, text string) (object jsonObject) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(text, "{}")))
	decoder.UseNumber()
	if err := decoder.Decode(&object); err != nil {
		t.Fatalf("%v\nin %s", err, text)
	}
	return object
}

// editNamed merges each edit into the object of list whose member key holds the edit's name.
func editNamed(t *testing.T, list []any, key string, edits jsonObject) {
	t.Helper()
	for name, edit := range edits {
		i := slices.IndexFunc(list, func(item any) bool { return item.(jsonObject)[key] == name })
		if i < 0 {
			t.Fatalf("init wrote nothing whose %s is %q", key, name)
		}
		mergeObject(list[i].(jsonObject), edit.(jsonObject))
	}
}

func mergeObject(into, from jsonObject) {
	for key, member := range from {
		old, wasObject := into[key].(jsonObject)
		if object, isObject := member.(jsonObject); wasObject && isObject {
			mergeObject(old, object)
		} else {
			into[key] = member
		}
	}
}

// isPartOf reports whether whole equals part, but for further members of its objects.
func isPartOf(part, whole any) bool {
	switch part := part.(type) {
	case jsonObject:
		object, ok := whole.(jsonObject)
		for key, member := range part {
			other, has := object[key]
			ok = ok && has && isPartOf(member, other)
		}
		return ok
	case []any:
		items, ok := whole.([]any)
		return ok && slices.EqualFunc(part, items, isPartOf)
	default:
		return part == whole
	}
}
