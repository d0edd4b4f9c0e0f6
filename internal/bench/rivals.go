package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// normalSync is the durability that every contender gives SQLite.
const normalSync = "?_pragma=synchronous(1)"

const selectOrders = "SELECT id, customer_id, status, total, note, email, created_at FROM orders WHERE "

// statements are the rivals' tools: fixed SQL, with no policy. A parameter is its name and type.
var statements = [...]struct {
	tool, sql string
	params    []string
}{
	readOne:      {"get_order", selectOrders + "id = ?", []string{"key integer"}},
	listCustomer: {"list_orders", selectOrders + "customer_id = ? ORDER BY id LIMIT 50", []string{"key integer"}},
	listAfter:    {"list_after", selectOrders + "id > ? ORDER BY id LIMIT 1000", []string{"key integer"}},
	insertOne: {"insert_order", "INSERT INTO orders (customer_id, status, total, note, email, created_at) VALUES (?, ?, ?, ?, ?, ?)",
		[]string{"customer_id integer", "status string", "total float", "note string", "email string", "created_at string"}},
}

// fixedSQL is what the rivals have in common.
type fixedSQL struct{}

func (fixedSQL) call(q question) (tool, arguments string) {
	switch q.work {
	case insertOne:
		return statements[q.work].tool, newOrder(q.key).values()
	case joinThree:
		return "execute_sql", joinOf(q.key)
	case listUncounted:
		q.work = listAfter
	}
	return statements[q.work].tool, fmt.Sprintf(`{"key":%d}`, q.key)
}

// parameters writes a list that is YAML or TOML, as sign makes it.
func parameters(params []string, sign string) string {
	var items []string
	for _, param := range params {
		name, kind, _ := strings.Cut(param, " ")
		items = append(items, fmt.Sprintf("{name%[1]s%[2]q, type%[1]s%[3]q, description%[1]s%[2]q}", sign, name, kind))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

type toolbox struct{ fixedSQL }

func (toolbox) install(_ context.Context, o options, c *contender) (launch, error) {
	engine, source := "sqlite", fmt.Sprintf("database: %q", c.db.address+normalSync)
	if c.postgres != "" {
		at, err := url.Parse(c.db.address)
		if err != nil {
			return launch{}, err
		}
		password, given := at.User.Password()
		if !given {
			password = "unused" // it insists on one
		}
		engine, source = "postgres", fmt.Sprintf("host: %q\nport: %q\ndatabase: %q\nuser: %q\npassword: %q",
			at.Hostname(), at.Port(), at.Path[1:], at.User.Username(), password)
		if c.pooled {
			source += "\nqueryExecMode: cache_describe" // which names no statement
		}
	}
	documents := []string{
		fmt.Sprintf("kind: source\nname: db\ntype: %s\n%s\n", engine, source),
		fmt.Sprintf("kind: tool\nname: execute_sql\ndescription: execute_sql\ntype: %s-execute-sql\nsource: db\n", engine),
	}
	for _, s := range statements {
		for i := 1; engine == "postgres" && i <= len(s.params); i++ {
			s.sql = strings.Replace(s.sql, "?", "$"+strconv.Itoa(i), 1)
		}
		documents = append(documents, fmt.Sprintf("kind: tool\nname: %s\ndescription: %[1]s\ntype: %s-sql\nsource: db\nstatement: %q\nparameters: %s\n",
			s.tool, engine, s.sql, parameters(s.params, ": ")))
	}
	path := filepath.Join(c.dir, "toolbox.yaml")
	// Without the first flag it calls out to the network.
	argv := append(strings.Fields(o.toolbox), "--disable-version-check", "--disable-reload", "--config", path)
	if !c.overHTTP {
		argv = append(argv, "--stdio")
	}
	return launch{argv: argv, listen: "--port"}, os.WriteFile(path, []byte(strings.Join(documents, "---\n")), 0o600)
}

func (toolbox) orders(_ question, texts []string) (rows []order, err error) {
	err = json.Unmarshal([]byte("["+strings.Join(texts, ",")+"]"), &rows)
	return rows, err
}

type dbhub struct{ fixedSQL }

func (dbhub) install(_ context.Context, o options, c *contender) (launch, error) {
	var config strings.Builder
	fmt.Fprintf(&config, "[[sources]]\nid = \"db\"\ndsn = %q\ninit_script = \"PRAGMA synchronous = 1\"\n", "sqlite://"+filepath.ToSlash(c.db.address))
	config.WriteString("[[tools]]\nname = \"execute_sql\"\nsource = \"db\"\n")
	for _, s := range statements {
		fmt.Fprintf(&config, "[[tools]]\nname = %q\ndescription = %[1]q\nsource = \"db\"\nstatement = %q\nparameters = %s\n",
			s.tool, s.sql, parameters(s.params, " = "))
	}
	path := filepath.Join(c.dir, "dbhub.toml")
	return launch{argv: append(strings.Fields(o.dbhub), "--transport=stdio", "--config="+path)}, os.WriteFile(path, []byte(config.String()), 0o600)
}

func (dbhub) orders(_ question, texts []string) ([]order, error) {
	var result struct {
		Data struct{ Statements []struct{ Rows []order } }
	}
	if err := json.Unmarshal([]byte(strings.Join(texts, "")), &result); err != nil {
		return nil, err
	}
	if len(result.Data.Statements) != 1 {
		return nil, errors.New("it ran no statement")
	}
	return result.Data.Statements[0].Rows, nil
}
