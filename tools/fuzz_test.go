package tools_test

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/testkit"
	"github.com/postern/postern/tools"
)

const maxResult = 2000

const fuzzManifest = `{ "settings": { "surface": %q, "max_result_bytes": %d },
"users": { "ana": { "id": 1, "groups": ["staff"] }, "bo": { "id": 2, "groups": ["staff"] } }, "groups": { "staff": { "programs": ["P"] } },
"fields": {
	"note": [{ "name": "id", "type": "integer", "pk": true, "expose": true }, { "name": "title", "type": "varchar(40)", "expose": true },
		{ "name": "price", "type": "decimal(10,2)", "expose": true }, { "name": "due", "type": "datetime", "expose": true },
		{ "name": "extra", "type": "json", "expose": true }, { "name": "tag_id", "type": "integer", "expose": true, "references": "tag.id" },
		{ "name": "email", "type": "text", "expose": true, "mask": "full" }, { "name": "secret", "type": "text" }],
	"tag": [{ "name": "id", "type": "integer", "pk": true, "expose": true }, { "name": "name", "type": "text", "expose": true }] },
"scope": { "note": { "owner_column": "owner_id" }, "tag": { "exempt": true } },
"namespaces": [{ "ns": "n", "tools": [
	{ "id": "list_tag", "verb": "list", "entity": "tag", "program": "P" },
	{ "id": "list_note", "verb": "list", "entity": "note", "program": "P" },
	{ "id": "read_note", "verb": "read", "entity": "note", "program": "P" },
	{ "id": "aggregate_note", "verb": "aggregate", "entity": "note", "program": "P" },
	{ "id": "create_note", "verb": "create", "entity": "note", "program": "P" },
	{ "id": "update_note", "verb": "update", "entity": "note", "program": "P" },
	{ "id": "delete_note", "verb": "del", "entity": "note", "program": "P" },
	{ "id": "import_note", "verb": "import", "entity": "note", "program": "P" },
	{ "id": "find_note", "kind": "query", "entity": "note", "program": "P", "params": ["title", "price?"], "query": { "columns": ["id"] } }] }] }`

// fuzzRows takes two texts and a number, which stand wherever ana may not look.
const fuzzRows = `CREATE TABLE tag (id INTEGER PRIMARY KEY, name VARCHAR(40));
CREATE TABLE note (id {serial}, title VARCHAR(40), price DECIMAL(10,2), due {datetime}, extra {json}, tag_id INTEGER,
	email VARCHAR(40), secret VARCHAR(40), owner_id INTEGER);
INSERT INTO tag VALUES (1, 'red'), (2, 'blue');
INSERT INTO note (title, price, due, extra, tag_id, email, secret, owner_id) VALUES
	('a', 1.9, '2025-03-01 09:00:00', '{"a": [1]}', 1, '%[1]s', '%[2]s', 1), ('a', NULL, NULL, NULL, 2, '%[2]s', '%[1]s', 1),
	('%[1]s', %[3]d, NULL, NULL, %[3]d, NULL, NULL, 2), (NULL, 0, '2024-02-29 00:00:00', NULL, NULL, NULL, NULL, 1),
	('é', 1.9, '2025-03-01 09:00:00', NULL, 1, NULL, NULL, 1)`

// shop is Postern on a small database.
type shop struct{ *app.App }

func openShop(f *testing.F, engine, surface, rows string) shop {
	p := testkit.NewProject(f)
	db := p.Database(engine)
	db.Exec(rows)
	p.Write(manifest.FileName, fmt.Sprintf(fuzzManifest, surface, maxResult))
	a, err := app.Open(app.Options{
		Path: p.Path(manifest.FileName), Log: slog.New(slog.DiscardHandler),
		Manifest: manifest.Options{DB: db.DSN, Getenv: func(string) (string, bool) { return "", false }},
	})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(a.Close)
	return shop{a}
}

// call rehearses a call as ana. It returns the result, or else the words of a refusal, and fails on any other outcome.
func (s shop) call(t testing.TB, tool, arguments string) (reply string, ok bool) {
	t.Helper()
	session, err := s.SessionAs(t.Context(), "ana", "")
	if err != nil {
		t.Fatal(err)
	}
	result, err := tools.For(s.App, session.Rehearsal()).Call(t.Context(), tool, json.RawMessage(arguments))
	r, _ := errors.AsType[*refusal.Error](err)
	coded, _ := errors.AsType[*jsonrpc.Error](err)
	switch {
	case err == nil && json.Valid(result):
		reply = string(result)
	case r != nil && r.Code != refusal.Unavailable:
		reply = r.Message
	case coded != nil && coded.Code == jsonrpc.CodeInvalidParams:
		reply = coded.Message
	}
	if reply == "" || len(reply) > maxResult || !utf8.ValidString(reply) || strings.Contains(reply, "server's log") {
		t.Fatalf("%s %s: got %q, %v", tool, arguments, result, err)
	}
	return reply, err == nil
}

// fuzzCalls all succeed when $ is the text beside them.
var fuzzCalls = []struct{ tool, arguments, text string }{
	{"list_note", `{"filters":{"title":$},"order":"price desc, id","limit":"1","format":"table"}`, "a"},
	{"list_note", `{"ordenacao":$,"colunas":"id, tag.name","include":["tag"],"cursor":"","wait_for_previous":true}`, "tag.name desc"},
	{"list_note", `{"where":[{"field":$,"op":">=","value":1}],"any":{"field":"title","op":"is_null"}}`, "price"},
	{"list_note", `{"where":[{"field":"title","op":"like","value":$},{"field":"id","op":"between","values":[1,"4"]}]}`, `%\_`},
	{"list_note", `{"where":$}`, `[{"field":"due","op":"in","value":["2025-03-01T09:00"]}]`},
	{"list_note", `$`, `{"columns":["email"],"limit":2.0}`},
	{"list_tag", `{"include":$,"include_limit":2,"where":[{"field":"note.title","op":"contains","value":"a"}]}`, "note"},
	{"list_note", `{"where":[{"field":"tag","op":"not_exists","where":$}]}`, `[{"field":"note","op":"exists","any":{"field":"id","op":"=","value":1}}]`},
	{"aggregate_note", `{"metrics":[{"fn":"avg","field":"price"}],"group_by":["title"],"having":[{"field":"avg_price","op":">","value":$}]}`, "0.5"},
	{"read_note", `{"id":$,"columns":["extra","email"]}`, "1"},
	{"aggregate_note", `{"metrics":[{"fn":"sum","field":"price"},{"fn":"count"}],"group_by":[$],"order":"count desc"}`, "due:month"},
	{"aggregate_note", `{"metrics":{"fn":"max","field":$},"filters":[]}`, "title"},
	{"create_note", `{"title":94105,"price":$,"tag_id":1,"due":null,"idempotency_key":"k"}`, "0.10"},
	{"create_note", `{"extra":$,"email":"a@b.example","dry_run":"true"}`, `{"n":[1e3,null]}`},
	{"update_note", `{"id":1,"due":$,"clear":["price"]}`, "2025-03-01T09:00:00.5"},
	{"delete_note", `{"id":$,"confirm":true}`, "2"},
	{"import_note", `{"rows":[{"title":$,"price":2},{"tag_id":"2"}],"allow_duplicates":true,"dry_run":true}`, "b"},
	{"import_note", `{"rows":$}`, `[{"title":"b"}]`},
	{"find_note", `{"title":$,"price":1.9}`, "a"},
	{"list_changes", `{"resource":"note","key":{"id":1},"since":$,"until":"2999-01-01"}`, "7d"},
	{"describe_resource", `{"slug":$}`, "tag"},
	{"list_records", `{"resource":$,"filters":{"id":1}}`, "note"},
	{"read_record", `{"resource":"note","key":$}`, `{"id":1}`},
	{"update_record", `{"resource":"note","key":1,"values":$}`, `{"title":"b"}`},
}

var changeID = regexp.MustCompile(`_id":"[0-9a-z]{20}"`)

// FuzzArguments checks that any arguments get a result or a refusal, and the same one from two databases
// that differ only in what the caller may not see. A $ stands for text as a JSON string, so that most
// changes leave the JSON whole.
func FuzzArguments(f *testing.F) {
	shops := map[bool][2]shop{}
	for compact, surface := range map[bool]string{false: "typed", true: "compact"} {
		shops[compact] = [2]shop{
			openShop(f, "sqlite", surface, fmt.Sprintf(fuzzRows, "a", "b", 1)),
			openShop(f, "sqlite", surface, fmt.Sprintf(fuzzRows, "z@y.example", "1", 2)),
		}
	}
	fill := func(arguments, text string) string {
		quoted, _ := json.Marshal(text)
		return strings.Replace(arguments, "$", string(quoted), 1)
	}
	for i, c := range fuzzCalls {
		if reply, ok := shops[strings.Contains(c.tool, "_record")][0].call(f, c.tool, fill(c.arguments, c.text)); !ok {
			f.Errorf("%s %s: %s", c.tool, c.arguments, reply)
		}
		for _, text := range []string{c.text, "email", "secret", "3"} {
			f.Add(uint8(i), c.arguments, text)
		}
	}
	f.Fuzz(func(t *testing.T, pick uint8, arguments, text string) {
		tool := fuzzCalls[int(pick)%len(fuzzCalls)].tool
		if arguments = fill(arguments, text); !json.Valid([]byte(arguments)) {
			return
		}
		var replies [2]string
		for i, s := range shops[strings.Contains(tool, "_record")] {
			reply, _ := s.call(t, tool, arguments)
			replies[i] = changeID.ReplaceAllString(reply, "")
		}
		if replies[0] != replies[1] {
			t.Errorf("%s %s tells of hidden data:\n%s\n%s", tool, arguments, replies[0], replies[1])
		}
	})
}

// fuzzForgedCursor checks that a cursor with the right checksums and any place is no more than a filter:
// it is refused, or gives some of the caller's own rows, each once.
func fuzzForgedCursor(f *testing.F, engine string) {
	s := openShop(f, engine, "typed", fmt.Sprintf(fuzzRows, "a", "b", 1))
	orders := []string{"id", "title desc", "price", "due desc, tag.name"}
	list := func(t testing.TB, order string, limit int, cursor string) (testkit.JSON, bool) {
		reply, ok := s.call(t, "list_note", fmt.Sprintf(`{"columns":["id"],"order":%q,"limit":%d,"cursor":%q}`, order, limit, cursor))
		return testkit.JSON(reply), ok
	}
	var questions []testkit.JSON
	for i, order := range orders {
		for limit := 1; limit < 4; limit++ {
			page, _ := list(f, order, limit, "")
			cursor, err := base64.RawURLEncoding.DecodeString(page.Get("next_cursor").Str())
			if err != nil {
				f.Fatal(err)
			}
			place := testkit.JSON(cursor[:len(cursor)-crc32.Size])
			if rest, ok := list(f, order, 10, cursorOf(string(place))); !ok || rest.Get("rows").Len() != 4-limit {
				f.Fatalf("%s: %s", place, rest)
			}
			questions = append(questions[:i], place.Get("q"))
			f.Add(uint8(i), string(place.Get("a")), int8(limit-1))
		}
		for _, first := range []string{`null`, `"x"`, `"\u0000"`, `-9223372036854775808`, `{"real":"NaN"}`, `{"blob":"/w=="}`, `{"text":"/w=="}`, `{"utc":""}`} {
			f.Add(uint8(i), "["+first+strings.Repeat(",1", min(i, 1)+i/3)+"]", int8(0))
		}
	}
	f.Fuzz(func(t *testing.T, pick uint8, after string, skip int8) {
		i := int(pick) % len(orders)
		forged := fmt.Sprintf(`{"q":%s,"s":%d,"a":%s}`, questions[i], skip, after)
		page, ok := list(t, orders[i], 10, cursorOf(forged))
		if !ok {
			return
		}
		unseen := []testkit.JSON{"1", "2", "4", "5"}
		for _, id := range page.Get("rows").Pluck("id") {
			at := slices.Index(unseen, id)
			if at < 0 {
				t.Fatalf("%s: %s", forged, page)
			}
			unseen = slices.Delete(unseen, at, at+1)
		}
		if page.Get("total") != "4" {
			t.Errorf("%s: %s", forged, page)
		}
	})
}

func cursorOf(place string) string {
	return base64.RawURLEncoding.EncodeToString(binary.LittleEndian.AppendUint32([]byte(place), crc32.ChecksumIEEE([]byte(place))))
}

func FuzzForgedCursorSQLite(f *testing.F)   { fuzzForgedCursor(f, "sqlite") }
func FuzzForgedCursorPostgres(f *testing.F) { fuzzForgedCursor(f, "postgres") }
func FuzzForgedCursorMySQL(f *testing.F)    { fuzzForgedCursor(f, "mysql") }
