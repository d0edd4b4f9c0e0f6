package scaffold

import (
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/db/catalog"
)

// keyed returns a table of text columns, with an integer id that the database fills in if key is "id". Each
// key is its columns with + between them.
func keyed(name, key, uniqueKeys string) *catalog.Table {
	t := &catalog.Table{Name: name}
	for c := range strings.FieldsSeq("id user_id code shop sku email api_token") {
		t.Add(column(c, "text"))
	}
	t.Add(column("doc", "json"))
	columns := func(key string) (all []*catalog.Column) {
		for c := range strings.SplitSeq(key, "+") {
			all = append(all, t.Column(c))
		}
		return all
	}
	if key != "" {
		t.Key = columns(key)
	}
	t.Column("id").Auto = key == "id"
	for unique := range strings.FieldsSeq(uniqueKeys) {
		t.AddIndex(columns(unique), true)
	}
	return t
}

func TestUpsertMatch(t *testing.T) {
	for _, c := range []struct{ why, key, unique, want string }{
		{"the database makes the only key", "id", "", ""},
		{"a unique column", "id", "sku", "sku"},
		{"the shortest key", "id", "shop+code sku", "sku"},
		{"of equals, the first in the table", "id", "sku code", "code"},
		{"a primary key that each row brings", "shop+code", "sku", "shop code"},
		{"scope fills in the owner", "id", "user_id+sku", "sku"},
		{"only the owner", "id", "user_id", ""},
		{"masked, hidden and unordered columns", "id", "email api_token doc", ""},
		{"past those", "id", "email shop+sku", "shop sku"},
		{"a masked primary key has lookup", "email", "", "email"},
		{"no key to update by", "", "sku", ""},
	} {
		var got []string
		for _, tool := range NewResource(keyed("item", c.key, c.unique), Context{Write: true}).Tools {
			got = append(got, tool.Match...)
		}
		if !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%s: the match is %q, want %q", c.why, got, c.want)
		}
	}
}

func TestBulkToolNames(t *testing.T) {
	long := strings.Repeat("x", MaxToolName-len("aggregate_"))
	for _, c := range []struct{ table, taken, want string }{
		{"item", "", "update_many_item delete_many_item upsert_item"},
		{"item", "update_many_item", "update_many_item_2 delete_many_item upsert_item"},
		{long, "", "update_many_" + long[2:] + " delete_many_" + long[2:] + " upsert_" + long},
	} {
		r := NewResource(keyed(c.table, "code", ""), Context{Write: true, Taken: func(id string) bool { return id == c.taken }})
		var got []string
		for _, tool := range r.Tools {
			if tool.Verb.IsBulk() && tool.Program == c.table+".write" {
				got = append(got, tool.ID)
			}
		}
		if !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%s beside %q: got %q, want %q", c.table, c.taken, got, c.want)
		}
	}
}
