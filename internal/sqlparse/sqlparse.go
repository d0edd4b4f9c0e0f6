// Package sqlparse reads SQL with PostgreSQL's own grammar, within limits. It knows no schema.
package sqlparse

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sqlc-dev/oliphant"
	"github.com/sqlc-dev/oliphant/ast"
	"github.com/sqlc-dev/oliphant/parser"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/postern/postern/internal/names"
)

// The limits on an expression, and on a query. The time to parse one grows with the square of its depth.
const (
	MaxBytes      = 8 << 10
	MaxQueryBytes = 32 << 10
	MaxDepth      = 32
)

// Expr is a parsed expression or query. Nothing changes it.
type Expr struct {
	Text string
	Root *ast.Node
	// prefix is what the grammar read before Text.
	prefix string
	// Readable holds the tables that it names in readable(), and Attributes each NAME of caller.NAME.
	Readable, Attributes []string
	tokens               []*ast.ScanToken // of a query
}

// Tables returns what stands after each FROM and JOIN by name, which may also be a query of a WITH.
func (x *Expr) Tables() (tables []string) {
	Walk(x.Root, func(n *ast.Node) {
		if table := n.GetRangeVar(); table != nil {
			tables = append(tables, strings.TrimPrefix(table.Schemaname+"."+table.Relname, "."))
		}
	})
	return tables
}

// Error is a fault at one place in an expression.
type Error struct {
	Message string // whole sentences
	Place   string // such as `character 12, at "statsu = 1"`, or ""
}

func (e *Error) Error() string {
	if e.Place == "" {
		return e.Message
	}
	return "At " + e.Place + ": " + e.Message
}

// prefix makes a statement of an expression.
const prefix = "SELECT "

// Errorf returns a fault at a node's location.
func (x *Expr) Errorf(location int32, format string, args ...any) *Error {
	e, at := &Error{Message: fmt.Sprintf(format, args...)}, int(location)-len(x.prefix)
	switch {
	case at < 0:
	case at >= len(x.Text):
		e.Place = "the end"
	default:
		rest, _, _ := strings.Cut(x.Text[at:], "\n")
		e.Place = fmt.Sprintf("character %d, %s", 1+utf8.RuneCountInString(x.Text[:at]), names.Quote(fmt.Sprintf("%.24s", rest)))
	}
	return e
}

// Parse reads one expression. An error is an *Error.
func Parse(text string) (*Expr, error) {
	x := &Expr{Text: text, prefix: prefix}
	tree, err := x.parse(MaxBytes, "Split it into a list, or put a part in a view.")
	if err != nil {
		return nil, err
	}
	query := tree.Stmts[0].Stmt.GetSelectStmt()
	targets := query.GetTargetList()
	if len(tree.Stmts) != 1 || len(targets) != 1 || targets[0].GetResTarget().Name != "" || !proto.Equal(query, selectOf(targets[0].GetResTarget())) {
		return nil, &Error{Message: "Expected one SQL expression, such as status = 'open', and nothing after it."}
	}
	x.Root, x.tokens = targets[0].GetResTarget().Val, nil
	Walk(x.Root, func(n *ast.Node) {
		if call := n.GetFuncCall(); Name(call.GetFuncname()) == "readable" && len(call.Args) > 0 {
			x.Readable = append(x.Readable, call.Args[0].GetAConst().GetSval().GetSval())
		}
		if name, ok := strings.CutPrefix(Name(n.GetColumnRef().GetFields()), "caller."); ok {
			x.Attributes = append(x.Attributes, strings.ToLower(name))
		}
	})
	return x, nil
}

func selectOf(target *ast.ResTarget) *ast.SelectStmt {
	return &ast.SelectStmt{
		TargetList:  []*ast.Node{{Node: &ast.Node_ResTarget{ResTarget: target}}},
		LimitOption: ast.LimitOption_LIMIT_OPTION_DEFAULT, Op: ast.SetOperation_SETOP_NONE,
	}
}

// parse checks the limits first. shorten is the advice for a text of more than most bytes.
func (x *Expr) parse(most int, shorten string) (*ast.ParseResult, error) {
	switch {
	case len(x.Text) > most:
		return nil, &Error{Message: fmt.Sprintf("The SQL has %d bytes, and the limit is %d. %s", len(x.Text), most, shorten)}
	case !utf8.ValidString(x.Text) || strings.Contains(x.Text, "\x00"):
		return nil, &Error{Message: "The SQL is not text: it has a NUL, or is not UTF-8."}
	}
	scanned, err := oliphant.Scan(x.prefix + x.Text)
	if err != nil {
		return nil, x.syntaxError(err)
	}
	x.tokens = scanned.Tokens
	depth := 0
	for _, token := range x.tokens {
		switch token.Token {
		case ast.Token_ASCII_40, ast.Token_ASCII_91, ast.Token_CASE: // ( [
			depth++
		case ast.Token_ASCII_41, ast.Token_ASCII_93, ast.Token_END_P:
			depth = max(depth-1, 0)
		default:
		}
		if depth > MaxDepth {
			return nil, x.Errorf(token.Start, "The SQL nests deeper than %d levels.", MaxDepth)
		}
	}
	tree, err := oliphant.Parse(x.prefix + x.Text)
	if err != nil {
		return nil, x.syntaxError(err)
	}
	return tree, nil
}

// foreignSyntax holds the marks of other dialects, and what to write instead.
var foreignSyntax = [][2]string{
	{"`", "put a name in double quotes"}, {" separator ", "write string_agg(x, ', ')"}, {"select top ", "write LIMIT"},
	{" regexp ", "write ~"}, {" qualify ", "test a window's value in an outer query"}, {"?", "a parameter is $1"},
}

func (x *Expr) syntaxError(err error) error {
	fault, ok := errors.AsType[*parser.Error](err)
	if !ok {
		return &Error{Message: err.Error()}
	}
	statement, at := []rune(x.prefix+x.Text), max(fault.Cursorpos-1, 0)
	location := len(string(statement[:min(at, len(statement))]))
	cause, _, _ := strings.Cut(fault.Message, " at ")
	words, advice := strings.Join(strings.Fields(strings.ToLower(x.Text)), " "), ""
	foreign := slices.IndexFunc(foreignSyntax, func(mark [2]string) bool { return strings.Contains(words, mark[0]) })
	switch word, _, _ := strings.Cut(strings.ToLower((x.prefix + x.Text)[location:]), " "); {
	case word == "select":
		advice = " A subquery goes in parentheses."
	case foreign >= 0:
		advice = " The syntax is PostgreSQL's on every database: " + foreignSyntax[foreign][1] + "."
	}
	return x.Errorf(int32(location), "The SQL does not parse: %s.%s", cause, advice)
}

// Name joins the parts of a name with dots, and leaves out pg_catalog.
func Name(parts []*ast.Node) string {
	words := make([]string, len(parts))
	for i, part := range parts {
		words[i] = part.GetString_().GetSval()
		if part.GetAStar() != nil {
			words[i] = "*"
		}
	}
	if len(words) > 1 && words[0] == "pg_catalog" {
		words = slices.Delete(words, 0, 1)
	}
	return strings.Join(words, ".")
}

// Walk visits each node of a tree after those below it.
func Walk(root proto.Message, visit func(*ast.Node)) {
	root.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.IsList():
			for i := range v.List().Len() {
				Walk(v.List().Get(i).Message().Interface(), visit)
			}
		default:
			Walk(v.Message().Interface(), visit)
		}
		return true
	})
	if n, ok := root.(*ast.Node); ok {
		visit(n)
	}
}

// Rewritten returns the SQL of a copy of the expression, whose nodes edit may change as Walk meets them. Its
// spacing and letter case are the same however it was written.
func (x *Expr) Rewritten(edit func(*ast.Node)) string {
	root := proto.CloneOf(x.Root)
	Walk(root, edit)
	statement := &ast.Node{Node: &ast.Node_SelectStmt{SelectStmt: selectOf(&ast.ResTarget{Val: root})}}
	text, err := oliphant.Deparse(&ast.ParseResult{Stmts: []*ast.RawStmt{{Stmt: statement}}})
	if err != nil {
		return x.Text
	}
	return strings.TrimPrefix(text, prefix)
}
