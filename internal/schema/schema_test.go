package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/db/dbtest"
	_ "github.com/postern/postern/internal/db/engines"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/schema"
)

var tables = []string{
	"shop: id integer key; code text unique; city text",
	"stock: shop integer key ->shop.id; sku text key",
	"log: at datetime; shop_code text",
	"t: id integer key; shop_id integer ->shop.id; sku text ->stock.shop+sku(shop_id+sku); either integer ->shop.id ->t.id;" +
		" up integer ->t.id; loose text; deleted_at datetime; gone boolean",
}

// bind binds a manifest in which t has some more fields and a scope.
func bind(t *testing.T, fields, scope, others string) *schema.Schema {
	t.Helper()
	m, err := manifest.Parse(manifest.FileName, fmt.Appendf(nil, `{"connections": {"main": "app.db"},
		"fields": {"t": [{"name": "id", "pk": true}, %s], %s}, "scope": {"t": {%s}}}`, fields, others, scope), manifest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	pool, err := db.Open("app.db")
	if err != nil {
		t.Fatal(err)
	}
	return schema.Bind(m, "main", dbtest.Catalog(pool.Dialect, tables...))
}

func spell(columns ...*catalog.Column) string {
	var list []string
	for _, column := range columns {
		if column != nil {
			list = append(list, column.Name)
		}
	}
	return strings.Join(list, "+")
}

func spellKeys(keys ...*schema.ForeignKey) string {
	var list []string
	for _, fk := range keys {
		arrow := map[bool]string{true: "->", false: "~>"}[fk.Enforced]
		list = append(list, fk.Child.Name+"."+spell(fk.Columns...)+arrow+fk.Parent.Name+"."+spell(fk.ParentColumns...))
	}
	return strings.Join(list, " ")
}

func TestVia(t *testing.T) {
	for _, c := range []struct{ name, fields, via, want string }{
		{"the shortest key that has the column", "", "shop_id", "t.shop_id->shop.id"},
		{"a key of two columns", "", "SKU", "t.shop_id+sku->stock.shop+sku"},
		{"the manifest's own reference", `{"name": "loose", "references": "shop.code"}`, "loose", "t.loose~>shop.code"},
		{"a reference that picks one of two keys", `{"name": "either", "references": "shop.id"}`, "either", "t.either->shop.id"},
		{"two keys", "", "either", "several foreign keys"},
		{"no key", "", "loose", "no foreign key"},
		{"a circle", "", "up", "in a circle"},
		{"a parent column that repeats", `{"name": "loose", "references": "shop.city"}`, "loose", "not unique"},
		{"a reference to a lost table, beside a real key", `{"name": "shop_id", "references": "store.id"}`, "shop_id", "no foreign key"},
		{"a lost column", "", "store_id", "does not have"},
	} {
		key, err := bind(t, c.fields, `"via": "`+c.via+`"`, "").Table("t").Via()
		got := fmt.Sprint(err)
		if err == nil {
			got = spellKeys(key)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestSoftDelete(t *testing.T) {
	for _, c := range []struct {
		scope, want string
		closed      bool
	}{
		{`"exempt": true`, "deleted_at", false},
		{`"soft_delete": "GONE"`, "gone", false},
		{`"soft_delete": false`, "", false},
		{`"soft_delete": "removed_at"`, "", true},
	} {
		table := bind(t, "", c.scope, "").Table("t")
		if got, err := spell(table.SoftDelete), table.Check(); got != c.want || (err != nil) != c.closed {
			t.Errorf("%s: got %q, %v", c.scope, got, err)
		}
	}
}

func TestKeys(t *testing.T) {
	s := bind(t, `{"name": "loose", "references": "shop.code"}, {"name": "shop_id", "references": "shop.id"}`, "",
		`"shop": [{"name": "city", "pk": true}], "log": [{"name": "at", "pk": true}, {"name": "lost"}]`)
	for _, c := range []struct{ what, got, want string }{
		{"the manifest's references come first, and none is there twice", spellKeys(s.Table("t").Parents...),
			"t.loose~>shop.code t.shop_id->shop.id t.shop_id+sku->stock.shop+sku t.either->shop.id t.either->t.id t.up->t.id"},
		{"children include tables that the manifest leaves out", spellKeys(s.Table("shop").Children...),
			"t.loose~>shop.code t.shop_id->shop.id t.either->shop.id stock.shop->shop.id"},
		{"the database's key wins", spell(s.Table("shop").Identity...), "id"},
		{"the manifest's key serves a table with none", spell(s.Table("log").Identity...), "at"},
		{"a lost column spoils no other", spell(s.Table("LOG").FieldColumns...), "at"},
	} {
		if c.got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.what, c.got, c.want)
		}
	}
	if s.Table("stock").Listed || s.Entity("stock") != nil || s.Table("nowhere") != nil {
		t.Error("a table that the manifest leaves out has an entity, or one that does not exist is found")
	}
}
