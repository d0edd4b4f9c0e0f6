package expr

import (
	"fmt"
	"slices"
	"strings"
)

// Op is a test of one operand against values.
type Op string

// The operators.
const (
	Eq         Op = "="
	Ne         Op = "!="
	Lt         Op = "<"
	Le         Op = "<="
	Gt         Op = ">"
	Ge         Op = ">="
	In         Op = "in"
	NotIn      Op = "not_in"
	Between    Op = "between"
	Like       Op = "like"
	Contains   Op = "contains"
	StartsWith Op = "starts_with"
	IsNull     Op = "is_null"
	NotNull    Op = "not_null"

	// These two ask whether a relation leads to a row. They become an Exists, and are the Op of no node.
	HasRow   Op = "exists"
	HasNoRow Op = "not_exists"
)

// Ops lists every operator on a value. The tools' schemas, the manifest and the references take theirs from here.
var Ops = []Op{Eq, Ne, Lt, Le, Gt, Ge, In, NotIn, Between, Like, Contains, StartsWith, IsNull, NotNull}

// ConditionOps lists the operators of an agent's conditions.
var ConditionOps = slices.Concat(Ops, []Op{HasRow, HasNoRow})

// IsRelational reports whether op tests a relation, and not a value.
func (op Op) IsRelational() bool { return op == HasRow || op == HasNoRow }

// IsOrder reports whether op is one of < <= > and >=.
func (op Op) IsOrder() bool { return op == Lt || op == Le || op == Gt || op == Ge }

// Holds reports whether a comparison does of two values whose order is below, at or above 0.
func (op Op) Holds(order int) bool {
	return order < 0 && (op == Lt || op == Le || op == Ne) || order == 0 && (op == Eq || op == Le || op == Ge) || order > 0 && (op == Gt || op == Ge || op == Ne)
}

// ParseOp reads one of some operators, in any letter case. It also takes <>, "is not null", and a space for _.
func ParseOp(text string, among []Op) (Op, bool) {
	op := Op(strings.Join(strings.Fields(strings.ToLower(text)), "_"))
	switch {
	case op == "<>":
		return Ne, true
	case op == "is_not_null":
		return NotNull, true
	case slices.Contains(among, op):
		return op, true
	}
	return "", false
}

// Check returns an error, which starts with "operator", unless op takes that many values.
func (op Op) Check(valueCount int) error {
	ok, want := valueCount == 1, "one value"
	switch op {
	case IsNull, NotNull, HasRow, HasNoRow:
		ok, want = valueCount == 0, "no value"
	case Between:
		ok, want = valueCount == 2, "two values"
	case In, NotIn:
		ok, want = valueCount > 0, "one or more values"
	case Eq, Ne:
		if valueCount == 0 {
			want += "; to test for null, use is_null or not_null"
		}
	}
	if !ok {
		return fmt.Errorf("operator %q takes %s", op, want)
	}
	return nil
}

// PatternEscape escapes % and _ in a pattern. What a backslash means in a literal depends on a server's settings.
const PatternEscape = "!"

var (
	escapeAll  = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")
	escapeLike = strings.NewReplacer("!", "!!", `\%`, "!%", `\_`, "!_", `\\`, `\`)
)

// patterns holds, for each operator that matches text in any letter case, how its value becomes a pattern of LIKE.
var patterns = map[Op]func(string) string{
	Like:       escapeLike.Replace,
	Contains:   func(text string) string { return "%" + escapeAll.Replace(text) + "%" },
	StartsWith: func(text string) string { return escapeAll.Replace(text) + "%" },
}

// IsPattern reports whether op matches a pattern, so that its value is text whatever the field is.
func (op Op) IsPattern() bool { return patterns[op] != nil }

// Pattern returns the pattern of LIKE for the value of an operator that IsPattern.
func (op Op) Pattern(text string) string { return patterns[op](text) }
