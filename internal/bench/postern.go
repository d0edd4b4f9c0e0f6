package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// postern serves its ordinary CRUD tools, with permissions, an owner column, a mask and the journal on.
type postern struct {
	binary        string // "" for the build under test
	tables, users int
	structured    bool
}

const fields = `[
	{"name": "id", "type": "integer", "pk": true, "expose": true},
	{"name": "customer_id", "type": "integer", "expose": true},
	{"name": "status", "type": "text", "expose": true},
	{"name": "total", "type": "decimal(10,2)", "expose": true},
	{"name": "note", "type": "text", "expose": true},
	{"name": "email", "type": "text", "expose": true, "pii": true},
	{"name": "created_at", "type": "text", "expose": true}]`

// manifest gives the caller the tools of every table. Over HTTP their calls are counted, against a limit out of reach.
func (p postern) manifest(dsn string, overHTTP bool) string {
	var users, tables, scopes, tools []string
	for i := range p.users {
		users = append(users, fmt.Sprintf(`"user%d": {"id": %[1]d, "groups": ["sales"]}`, owner+i))
	}
	for i := range p.tables {
		name := tableName(i)
		tables = append(tables, fmt.Sprintf("%q: %s", name, fields))
		scopes = append(scopes, fmt.Sprintf(`%q: {"owner_column": "rep_id"}`, name))
		for _, verb := range []string{"list", "read", "create", "delete"} {
			tools = append(tools, fmt.Sprintf(`{"id": "%s_%s", "verb": %[1]q, "entity": %[2]q, "program": "Sales"}`, verb, name))
		}
	}
	if p.binary == "" {
		const id, name = `{"name": "id", "type": "integer", "pk": true, "expose": true}, `, `{"name": "name", "type": "text", "expose": true}`
		tables = append(tables, `"regions": [`+id+name+`]`, `"customers": [`+id+name+`, {"name": "region_id", "type": "integer", "expose": true}]`)
		scopes = append(scopes, `"regions": {"exempt": true}`, `"customers": {"owner_column": "rep_id"}`)
		tools = append(tools, `{"id": "query_sql", "kind": "sql", "program": "Sales"}`,
			`{"id": "list_regions", "verb": "list", "entity": "regions", "program": "Sales"}`, `{"id": "list_customers", "verb": "list", "entity": "customers", "program": "Sales"}`)
	}
	limit := ""
	if overHTTP {
		limit = `, "rate_limit_per_minute": 1000000`
	}
	connection, _ := json.Marshal(dsn)
	return fmt.Sprintf(`{"connections": {"shop": %s}, "auth": {"local_user": "user%d"},
		"settings": {"structured_results": %t, "max_limit": %d, "max_result_bytes": 1000000%s},
		"users": {%s}, "groups": {"sales": {"programs": ["Sales"]}}, "permissions": {"sales": {"delete_orders": "deny"}},
		"fields": {%s}, "scope": {%s}, "namespaces": [{"ns": "shop", "tools": [%s]}]}`,
		connection, owner, p.structured, longList, limit,
		strings.Join(users, ",\n"), strings.Join(tables, ",\n"), strings.Join(scopes, ",\n"), strings.Join(tools, ",\n"))
}

func (p postern) install(ctx context.Context, o options, c *contender) (launch, error) {
	dsn, path := c.db.address, filepath.Join(c.dir, "mcp.config.json")
	if c.postgres == "" {
		dsn += normalSync
	}
	binary := cmp.Or(p.binary, o.postern)
	l := launch{argv: []string{binary, "serve", "--manifest", path}, listen: "--http"}
	if err := os.WriteFile(path, []byte(p.manifest(dsn, c.overHTTP)), 0o600); err != nil || !c.overHTTP {
		return l, err
	}
	issue := exec.CommandContext(ctx, binary, "token", "issue", "--manifest", path, "--user", fmt.Sprint("user", owner), "--app", "bench")
	issue.Env = environment()
	token, err := issue.Output()
	l.token = strings.TrimSpace(string(token))
	return l, err
}

func (postern) call(q question) (tool, arguments string) {
	switch q.work {
	case readOne:
		return "read_orders", fmt.Sprintf(`{"id":%d}`, q.key)
	case listCustomer:
		return "list_orders", fmt.Sprintf(`{"filters":{"customer_id":%d},"order":"id","limit":%d}`, q.key, perCustomer)
	case listAfter:
		return "list_orders", fmt.Sprintf(`{"where":[{"field":"id","op":">","value":%d}],"order":"id","limit":%d}`, q.key, longList)
	case listUncounted:
		return "list_orders", fmt.Sprintf(`{"where":[{"field":"id","op":">","value":%d}],"order":"id","limit":%d,"total":false}`, q.key, longList)
	case joinThree:
		return "query_sql", joinOf(q.key)
	default:
		return "create_orders", newOrder(q.key).values()
	}
}

func (postern) orders(q question, texts []string) ([]order, error) {
	if q.work == joinThree {
		return joined(strings.Join(texts, ""))
	}
	var result struct {
		order
		Total json.Number `json:"total"` // the row's, or a list's count
		Row   order       `json:"row"`
		Rows  []order     `json:"rows"`
	}
	err := json.Unmarshal([]byte(strings.Join(texts, "")), &result)
	switch q.work {
	case readOne:
		result.order.Total = result.Total
		return []order{result.order}, err
	case insertOne:
		return []order{result.Row}, err
	default:
		return result.Rows, err
	}
}

// joined reads the SQL tool's rows, which are arrays.
func joined(text string) ([]order, error) {
	var result struct{ Rows []json.RawMessage }
	err := json.Unmarshal([]byte(text), &result)
	orders := make([]order, len(result.Rows))
	for i, row := range result.Rows {
		o := &orders[i]
		err = cmp.Or(err, json.Unmarshal(row, &[]any{&o.ID, &o.Total, &o.Note, &o.Status}))
	}
	return orders, err
}
