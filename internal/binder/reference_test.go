package binder

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/value"
)

var update = flag.Bool("update", false, "rewrite the table of functions in the manual")

func referenceTable() string {
	plain, ofGroups, ofWindows := functionNames()
	operators := slices.Concat(slices.Collect(maps.Keys(comparisons)), documentOperators, []string{"^", "~", "~*", "!~", "!~*"})
	for _, fn := range function.All {
		if strings.Trim(fn.Name, "+-*/%|>") == "" {
			operators = append(operators, fn.Name)
		}
	}
	slices.Sort(operators)
	table := "| Kind | Supported |\n|---|---|\n"
	row := func(kind string, list []string) {
		table += fmt.Sprintf("| %s | `%s` |\n", kind, strings.ReplaceAll(strings.Join(list, "`, `"), "|", `\|`))
	}
	row("Operators", slices.Compact(operators))
	row("Functions", plain)
	row("Aggregates", ofGroups)
	row("Window functions", ofWindows)
	row("Units of `extract`", unitsOf("extract"))
	row("Units of `date_trunc`", unitsOf("date_trunc"))
	row("Units of an interval", slices.Sorted(maps.Keys(units)))
	row("Patterns of `to_char`", patternNames())
	for from := range value.Blob {
		var kinds []string
		for to := range value.Blob {
			if canCast(from, to) {
				kinds = append(kinds, to.String())
			}
		}
		if kinds != nil {
			row("Casts from "+from.String(), kinds)
		}
	}
	return table
}

func TestTheManualListsWhatBinds(t *testing.T) {
	const path, mark = "../../docs/sql.md", "<!-- generated -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	written, _, _ := strings.Cut(string(page), mark)
	want := written + mark + referenceTable()
	if *update {
		err = os.WriteFile(path, []byte(want), 0o644)
	} else if string(page) != want {
		err = fmt.Errorf("%s is stale: run go test ./internal/binder -update", path)
	}
	if err != nil {
		t.Error(err)
	}
}
