package scaffold

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/names"
)

// selection is the tables that the flags name.
type selection struct {
	exposed, written map[*catalog.Table]bool
	// skipped says why a table that a glob matched is not exposed.
	skipped map[*catalog.Table]string
}

// Select returns the tables that init would expose for the globs of --tables.
func Select(live *catalog.Catalog, app *Application, globs []string) ([]*catalog.Table, error) {
	chosen, err := selectTables(live, app, globs, nil)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(live.Tables), func(t *catalog.Table) bool { return !chosen.exposed[t] }), nil
}

// selectTables applies the globs. A glob passes over the tables that it cannot have, but fails if that
// leaves it none, so naming one outright is an error. Only a name outright takes one of the application's housekeeping.
func selectTables(live *catalog.Catalog, app *Application, tables, write []string) (*selection, error) {
	s := &selection{exposed: map[*catalog.Table]bool{}, written: map[*catalog.Table]bool{}, skipped: map[*catalog.Table]string{}}
	spelled := map[string]*catalog.Table{}
	passedOver := func(t *catalog.Table, outright bool) string {
		if holds := app.Housekeeping(t); holds != "" && !outright {
			return "it holds " + holds + ", so it must be named outright"
		}
		return ""
	}
	err := eachMatch(live, "--tables", tables, func(t *catalog.Table, outright bool) string {
		why := cmp.Or(Obstacle(t), passedOver(t, outright))
		if twin := spelled[strings.ToLower(t.Name)]; twin != nil && twin != t {
			why = "a manifest cannot tell its name from " + names.Quote(twin.Name)
		}
		if why == "" {
			s.exposed[t], spelled[strings.ToLower(t.Name)] = true, t
		}
		s.skipped[t] = why
		return why
	})
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(s.skipped, func(t *catalog.Table, _ string) bool { return s.exposed[t] })
	return s, eachMatch(live, "--write", write, func(t *catalog.Table, outright bool) string {
		if !s.exposed[t] {
			return "it is not among the tables that --tables exposes"
		}
		if why := passedOver(t, outright); why != "" {
			return why
		}
		s.written[t] = true
		return t.Unwritable
	})
}

// eachMatch offers each table that a glob matches to take, which returns "" or why it will not do.
func eachMatch(catalog *catalog.Catalog, flag string, lists []string, take func(t *catalog.Table, outright bool) string) error {
	for _, list := range lists {
		globs := []string{list}
		if catalog.Table(list) == nil {
			globs = splitGlobs(list)
		}
		if len(globs) == 0 {
			return fmt.Errorf("%s names no table: give names or globs, such as '*'", flag)
		}
		for _, glob := range globs {
			matches, err := matching(catalog, glob)
			if err != nil {
				return fmt.Errorf("%s %s: %w", flag, names.Quote(glob), err)
			}
			refusals := make([]string, len(matches))
			for i, t := range matches {
				refusals[i] = take(t, catalog.Table(glob) != nil || !strings.ContainsAny(glob, "*?["))
			}
			if !slices.Contains(refusals, "") {
				return fmt.Errorf("%s cannot take %s: %s", flag, names.Quote(matches[0].Name), refusals[0])
			}
		}
	}
	return nil
}

// matching returns at least one table. A table's own name is never read as a pattern.
func matching(live *catalog.Catalog, glob string) ([]*catalog.Table, error) {
	if t := live.Table(glob); t != nil {
		return []*catalog.Table{t}, nil
	}
	if !doublestar.ValidatePattern(glob) {
		return nil, fmt.Errorf("%w: look for an open [ or {", doublestar.ErrBadPattern)
	}
	var matches []*catalog.Table
	var known []string
	for _, t := range live.Tables {
		if doublestar.MatchUnvalidated(flatten(glob), flatten(t.Name)) {
			matches = append(matches, t)
		} else if !t.Own {
			known = append(known, t.Name)
		}
	}
	switch {
	case len(matches) > 0:
		return matches, nil
	case len(known) == 0:
		return nil, errors.New("the database has no tables")
	}
	if hint := names.Hint(strings.Trim(glob, "*"), known); hint != "" {
		return nil, fmt.Errorf("no table matches.%s", hint)
	}
	if len(known) > 10 {
		known = append(known[:10], "…")
	}
	return nil, fmt.Errorf("no table matches. The database has %s", names.Printable(strings.Join(known, ", ")))
}

// Matches reports whether one of the globs takes in a table's name.
func Matches(globs []string, table string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		matches, _ := doublestar.Match(flatten(glob), flatten(table)) // a bad pattern matches nothing
		return matches || strings.EqualFold(glob, table)
	})
}

// flatten drops letter case, and the meaning that a slash has in a path.
func flatten(name string) string { return strings.ReplaceAll(strings.ToLower(name), "/", "\x00") }

// splitGlobs splits at the commas that are outside {a,b}.
func splitGlobs(list string) []string {
	var globs []string
	open := ""
	for part := range strings.SplitSeq(list, ",") {
		open += part
		if strings.Count(open, "{") > strings.Count(open, "}") {
			open += ","
			continue
		}
		globs, open = append(globs, strings.TrimSpace(open)), ""
	}
	globs = append(globs, strings.TrimSuffix(open, ","))
	return slices.DeleteFunc(globs, func(glob string) bool { return glob == "" })
}
