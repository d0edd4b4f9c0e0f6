package catalog_test

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/db/catalog"
)

func TestColumnsThatATriggerFills(t *testing.T) {
	for body, want := range map[string]string{
		"BEGIN NEW.slug := lower(NEW.title); RETURN NEW; END":             "slug",
		`begin new."Code" = 1; new.slug='x'; end`:                         "slug Code",
		"SET NEW.`slug` = CONCAT(NEW.title, 'x'), NEW.code = NEW.slug":    "slug Code",
		"BEGIN IF NEW.slug IS NULL THEN NEW.slug := 'x'; END IF; END":     "slug",
		"BEGIN NEW.slug := coalesce(NEW.slug, 'x'); END":                  "slug",
		"BEGIN SELECT 1, 2 INTO STRICT NEW.slug, NEW.code FROM t; END":    "slug Code",
		"BEGIN NEW.title := lower(NEW.title); END":                        "",
		"BEGIN IF NEW.title = '' OR NEW.slug = '' THEN RAISE; END IF END": "",
		"BEGIN -- NEW.slug := 1;\n /* ; NEW.code := 2; */ END":            "",
		"BEGIN INSERT INTO log VALUES (NEW.title, NEW.slug); END":         "",
	} {
		table := &catalog.Table{}
		for _, name := range []string{"title", "slug", "Code"} {
			table.Add(&catalog.Column{Name: name})
		}
		table.NoteBeforeInsert(body)
		var filled []string
		for _, c := range table.Columns {
			if c.Filled {
				filled = append(filled, c.Name)
			}
		}
		if got := strings.Join(filled, " "); got != want {
			t.Errorf("%s\nfills %q, want %q", body, got, want)
		}
	}
}
