package sqlparse

import (
	"strings"

	"github.com/sqlc-dev/oliphant"
	"github.com/sqlc-dev/oliphant/ast"
)

// ParseQuery reads one SELECT. An error is an *Error.
func ParseQuery(text string) (*Expr, error) {
	x := &Expr{Text: strings.TrimPrefix(text, "\ufeff"), prefix: " "} // so that no node has the location 0
	tree, err := x.parse(MaxQueryBytes, "Ask in parts.")
	switch {
	case err != nil:
		return nil, err
	case len(tree.Stmts) != 1:
		return nil, &Error{Message: "Expected one SELECT, and nothing after it."}
	case tree.Stmts[0].Stmt.GetSelectStmt() == nil:
		return nil, &Error{Message: "Only a SELECT can be run. describe_schema shows the tables, and the tools that write change rows."}
	}
	x.Root = tree.Stmts[0].Stmt
	return x, nil
}

// WithoutLiterals returns the text on one line, with no comments, and with ? for each string and number.
func (x *Expr) WithoutLiterals() string {
	text := x.prefix + x.Text
	scanned, _ := oliphant.Scan(text) // it has been scanned before
	var out strings.Builder
	end := int32(0)
	for _, token := range scanned.GetTokens() {
		word := text[token.Start:token.End]
		switch token.Token {
		case ast.Token_SQL_COMMENT, ast.Token_C_COMMENT:
			continue
		case ast.Token_SCONST, ast.Token_USCONST, ast.Token_BCONST, ast.Token_XCONST, ast.Token_ICONST, ast.Token_FCONST:
			word = "?"
		default:
		}
		if token.Start > end && out.Len() > 0 {
			out.WriteByte(' ')
		}
		out.WriteString(word)
		end = token.End
	}
	return out.String()
}
