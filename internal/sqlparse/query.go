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

// WithoutLiterals returns the text on one line, with no comments, and with ? for each string and number. Unless its
// names are known to be names, it has ? for those in double quotes too, as other dialects write a string.
func (x *Expr) WithoutLiterals(knownNames bool) string {
	text := x.prefix + x.Text
	var out strings.Builder
	end := int32(0)
	for _, token := range x.tokens {
		word := text[token.Start:token.End]
		switch token.Token {
		case ast.Token_SQL_COMMENT, ast.Token_C_COMMENT:
			continue
		case ast.Token_SCONST, ast.Token_USCONST, ast.Token_BCONST, ast.Token_XCONST, ast.Token_ICONST, ast.Token_FCONST:
			word = "?"
		default:
			if !knownNames && strings.Contains(word, `"`) {
				word = "?"
			}
		}
		if token.Start > end && out.Len() > 0 {
			out.WriteByte(' ')
		}
		out.WriteString(word)
		end = token.End
	}
	return out.String()
}

// Identifier returns a slug or a wire name as a query must spell it: in quotes, unless the grammar takes it for a name.
func Identifier(name string) string {
	scanned, err := oliphant.Scan(name)
	if err == nil && len(scanned.Tokens) == 1 && !strings.Contains(name, "-") { // which may start a comment
		token := scanned.Tokens[0]
		if token.Token == ast.Token_IDENT || token.KeywordKind == ast.KeywordKind_UNRESERVED_KEYWORD || token.KeywordKind == ast.KeywordKind_COL_NAME_KEYWORD {
			return name
		}
	}
	return `"` + name + `"`
}
