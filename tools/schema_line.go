package tools

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/sqlparse"

	"github.com/postern/postern/internal/dev/scaffold"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/value"
)

// schemaTable is a table as describe_schema gives it.
type schemaTable struct {
	gateway.SQLTable
	about string
	tool  string // the one that reads it, if the caller's read several databases
}

// aboutTable returns what the caller's first list tool says of an entity, and the messages of its read_if.
func (s *Set) aboutTable(e *manifest.Entity) string {
	return sentences(scaffold.TableNote(policy.Listers(s.m, s.session.Caller(), e)[0]), s.readNote(e))
}

func (t schemaTable) name() string { return sqlparse.Identifier(t.Entity.Slug) }

// line returns the table in the manner of DDL, which every model reads:
//
//	invoice(id int pk, customer_id int -> customer.id, state text in ('open','paid'), iban text masked) [needs team] -- About it.
func (t schemaTable) line() string {
	var parts []string
	// A part of a key tells no rows apart.
	hasKey := !slices.ContainsFunc(t.Entity.Key, func(f *manifest.Field) bool {
		return !slices.ContainsFunc(t.Columns, func(c gateway.SQLColumn) bool { return c.Wire == f.Wire })
	})
	for _, c := range t.Columns {
		parts = append(parts, t.column(c, hasKey && c.PK))
	}
	for _, r := range t.References {
		if len(r.Fields) > 1 {
			parts = append(parts, fmt.Sprintf("(%s) -> %s(%s)", identifiers(r.Fields), sqlparse.Identifier(r.Resource), identifiers(r.OtherFields)))
		}
	}
	line := t.name() + "(" + strings.Join(parts, ", ") + ")"
	if t.tool != "" {
		line += " [in " + t.tool + "]"
	}
	if t.NeedsTeam {
		line += " [needs team]"
	}
	if t.Closed != "" {
		line += " [closed: " + t.Closed + "]"
	}
	if t.about != "" {
		line += " -- " + oneLine(t.about)
	}
	return line
}

func (t schemaTable) column(c gateway.SQLColumn, isKey bool) string {
	words := []string{sqlparse.Identifier(c.Wire), sqlType(c.Type)}
	if isKey {
		words = append(words, "pk")
	}
	for _, r := range t.References {
		if slices.Equal(r.Fields, []string{c.Wire}) {
			words = append(words, "->", sqlparse.Identifier(r.Resource)+"."+sqlparse.Identifier(r.OtherFields[0]))
		}
	}
	if choices := c.Enum.Texts(); len(choices) > 0 {
		for i, choice := range choices {
			if !c.Type.Kind.IsNumber() {
				choices[i] = "'" + strings.ReplaceAll(choice, "'", "''") + "'"
			}
		}
		words = append(words, "in ("+strings.Join(choices, ",")+")")
	}
	if !c.Sight.Clear {
		words = append(words, "masked")
	}
	if c.Sight.Withheld {
		words = append(words, "null-if-withheld")
	}
	if c.Desc != "" {
		words = append(words, "/* "+oneLine(c.Desc)+" */")
	}
	return strings.Join(words, " ")
}

// shortened returns the line without its descriptions and choices, and cut if that is still more than room.
func (t schemaTable) shortened(room int) string {
	t.about, t.Columns = "", slices.Clone(t.Columns)
	for i, c := range t.Columns {
		bare := *c.Field
		bare.Desc, bare.Enum = "", manifest.Enum{}
		t.Columns[i].Field = &bare
	}
	const cut = "…"
	line := t.line()
	for over := encodedSize(line) - room; over > 0 && line != cut; over = encodedSize(line) - room {
		line = strings.ToValidUTF8(line[:max(0, len(line)-over-len(cut))], "") + cut
	}
	return line
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

var sqlTypes = [...]string{
	value.Text: "text", value.Integer: "int", value.Decimal: "numeric", value.Float: "float", value.Boolean: "bool", value.UUID: "uuid",
	value.Date: "date", value.Time: "time", value.DateTime: "timestamp", value.Instant: "timestamptz", value.JSON: "jsonb", value.Blob: "bytea",
}

// sqlType returns a type's name in PostgreSQL, whatever the database.
func sqlType(t value.Type) string {
	switch {
	case t.Kind == value.Array:
		return sqlTypes[t.Elem] + "[]"
	case t.Kind == value.Decimal && t.Precision > 0:
		return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
	}
	return sqlTypes[t.Kind]
}

func identifiers(list []string) string {
	spelled := make([]string, len(list))
	for i, name := range list {
		spelled[i] = sqlparse.Identifier(name)
	}
	return strings.Join(spelled, ", ")
}
