package sqlparse

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "one SQL expression",
		"-- only a comment":              "one SQL expression",
		"a = 1; DROP TABLE t":            "one SQL expression",
		"a, b":                           "one SQL expression",
		"a FROM t":                       "one SQL expression",
		"true UNION SELECT false":        "one SQL expression",
		"status draft":                   "one SQL expression",
		"true WHERE false":               "one SQL expression",
		"a) OR (b":                       `At character 2, ") OR (b": The SQL does not parse`,
		"é = 1 AND AND b":                `At character 11, "AND b"`,
		"a =":                            "At the end: ",
		"a = 'open":                      "unterminated quoted string",
		"a IN SELECT b FROM t":           "goes in parentheses",
		"`a` = 1":                        "double quotes",
		"a\x00":                          "has a NUL",
		strings.Repeat("a", MaxBytes+1):  "the limit is 8192",
		strings.Repeat("(')' || ", 33):   "deeper than 32",
		strings.Repeat("CASE WHEN ", 33): "deeper than 32",
	} {
		if _, err := Parse(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestParseFindsWhatItRestsOn(t *testing.T) {
	x, err := Parse(strings.Repeat("(", MaxDepth-2) + `'((readable(' = Caller."Region" OR EXISTS (SELECT 1 FROM t WHERE READABLE('issue', t.id))` +
		strings.Repeat(")", MaxDepth-2) + "; -- caller.boss")
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(x.Readable, []string{"issue"}) || !slices.Equal(x.Attributes, []string{"region"}) {
		t.Errorf("got %q and %q", x.Readable, x.Attributes)
	}
}

func TestWithoutLiterals(t *testing.T) {
	query, err := ParseQuery("SELECT \"Name\", -1.5e3, E'a\\'b', $$c$$, $1 /* d */\n\tFROM t -- e\nWHERE x = \"f\" LIMIT 5")
	if err != nil {
		t.Fatal(err)
	}
	for knownNames, want := range map[bool]string{true: `SELECT "Name", -?, ?, ?, $1 FROM t WHERE x = "f" LIMIT ?`, false: `SELECT ?, -?, ?, ?, $1 FROM t WHERE x = ? LIMIT ?`} {
		if got := query.WithoutLiterals(knownNames); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}
