package scaffold

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/db/catalog"
)

// catalogOf reads tables such as "post id title:text", with commas between them. A column is an integer unless it
// has a type, and the first is the key.
func catalogOf(tables string) *catalog.Catalog {
	live := &catalog.Catalog{}
	for text := range strings.SplitSeq(tables, ",") {
		parts := strings.Fields(text)
		t := &catalog.Table{Name: parts[0]}
		for _, part := range parts[1:] {
			name, declared, typed := strings.Cut(part, ":")
			if !typed {
				declared = "integer"
			}
			t.Add(column(name, declared))
		}
		t.Key = t.Columns[:1]
		live.Add(t)
	}
	return live
}

const wordPressSite = "x7_posts ID post_author post_parent, x7_postmeta meta_id post_id, x7_users ID, x7_comments comment_ID comment_post_ID"

func TestRecognize(t *testing.T) {
	// Each is the framework of the first table.
	for tables, want := range map[string]Framework{
		"a id, schema_migrations version:varchar":               Rails,
		"a id, ar_internal_metadata key":                        Rails,
		"a id, schema_migrations version:bigint dirty":          "",
		"a id, django_migrations id":                            Django,
		"a id, migrations id migration batch":                   Laravel,
		"a id, migrations id species":                           "",
		"a id, _prisma_migrations id":                           Prisma,
		"a id, _PostToTag A B":                                  Prisma,
		"a id, drizzle.__drizzle_migrations id":                 Drizzle,
		wordPressSite:                                           WordPress,
		"x7_wc_orders id, " + wordPressSite:                     WordPress,
		"a id, " + wordPressSite:                                "",
		"a id, migrations id migration batch, " + wordPressSite: Laravel,
	} {
		live := catalogOf(tables)
		if got := Recognize(live).FrameworkOf(live.Tables[0]); got != want {
			t.Errorf("%s: got %q, want %q", tables, got, want)
		}
	}
}

func TestHousekeeping(t *testing.T) {
	for want, cases := range map[bool][]string{
		true: {
			"django_session session_key", "SequelizeMeta name", "drizzle.__drizzle_migrations id", "solid_queue_jobs id", "jobs id queue payload attempts",
			"sessions id payload last_activity", "Session id sessionToken", "VerificationToken identifier token", "oauth2_provider_accesstoken id",
			"api_tokens id token:text, ar_internal_metadata key", "x7_actionscheduler_logs log_id, " + wordPressSite,
		},
		false: {
			"jobs id title salary", "sessions id title room user_id", "migrations id species", "cache id size", "auth_user id", "django_site id",
			"tokens id symbol:text, ar_internal_metadata key", "actionscheduler_logs id", wordPressSite,
		},
	} {
		for _, tables := range cases {
			live := catalogOf(tables)
			if got := Recognize(live).Housekeeping(live.Tables[0]); (got != "") != want {
				t.Errorf("%s: got %q", tables, got)
			}
		}
	}
}

func TestGuesses(t *testing.T) {
	// Each is the parents of the first table.
	for tables, want := range map[string]string{
		"a id inbox_id category_id person_id status_id shelf_id, inboxes id, categories id, people id, statuses id, shelves id": "inboxes categories people statuses shelves",
		"a id lineItemId customerid id_region, LineItem id, customer customerid, region id_region":                              "LineItem customer region",
		"a id parent_id billing_address_id author_id, addresses id, users id":                                                   "a addresses users",
		"a id author_id, authors id, users id":                                                                                  "authors",
		"shop_order id customer_id, shop_customer id, customer id":                                                              "shop_customer",
		"s.a id b_id c_id, s.b id, c id":                                                                                        "s.b",
		"profile user_id, users id":                                                                                             "users",
		wordPressSite:                                                                                                           "x7_users x7_posts",
		"x7_2_postmeta meta_id post_id, x7_2_posts ID post_author, " + wordPressSite:                                            "x7_2_posts",

		"a id stripe_customer_id github_user_id, customers id, users id": "",
		"a id user_id:text, users id":                                    "",
		"a id user_id, users id, user id":                                "",
		"a id item_id item_type:text, items id":                          "",
		"a id owner_id content_type_id, users id":                        "",
		"a id country_id, countries code":                                "",
		"device id device_id":                                            "",
		"users user_id":                                                  "",
	} {
		live := catalogOf(tables)
		var parents []string
		for _, fk := range Recognize(live).guesses(live.Tables[0]) {
			parents = append(parents, fk.Parent.Name)
		}
		if got := strings.Join(parents, " "); got != want {
			t.Errorf("%s: got %q, want %q", tables, got, want)
		}
	}
}

func TestKeyValueTables(t *testing.T) {
	// Each is the hidden columns.
	for table, want := range map[string]string{
		"wp_options option_id option_name:text option_value:longtext autoload:text": "option_value",
		"wp_usermeta umeta_id meta_key:text meta_value:longtext":                    "meta_value",
		"installation_configs id name:text serialized_value:jsonb":                  "serialized_value",
		"site_settings id name:text data_type:text value:text value_type:text":      "value",
		"settings id name:text payload:json":                                        "payload",
		"store id key:text string_value:text int_value":                             "string_value",
		"extras id name:text value:text":                                            "value",
		"metrics id name:text value:real":                                           "",
		"readings id sensor_id value:text":                                          "",
		"fields id name:text default_value:text":                                    "",
	} {
		var hidden []string
		for _, f := range NewResource(catalogOf(table).Tables[0], Context{}).Fields {
			if !f.Expose {
				hidden = append(hidden, f.Name)
			}
		}
		if got := strings.Join(hidden, " "); got != want {
			t.Errorf("%s: got %q, want %q", table, got, want)
		}
	}
}

func TestNewIDs(t *testing.T) {
	for tables, want := range map[string]string{
		"a id:text, _prisma_migrations id":             "cuid()",
		"a id:varchar(191), _prisma_migrations id":     "cuid()",
		"a id:uuid, _prisma_migrations id":             "uuid_v4()",
		"a id:char(36), migrations id migration batch": "uuid_v7()",
		"a id:char(26), migrations id migration batch": "lower(ulid())",
		"a id:varchar(21), __drizzle_migrations id":    "random_token(21)",
		"a id:varchar(40), django_migrations id":       "",
		"a id:char(2), _prisma_migrations id":          "",
		"a code:text, _prisma_migrations id":           "",
		"a id:text":                                    "",
	} {
		live, got := catalogOf(tables), ""
		f := NewResource(live.Tables[0], Context{Application: Recognize(live)}).Fields[0]
		if f.Default != nil {
			got = f.Default.SQL
		}
		if got != want || f.Required != (want == "") {
			t.Errorf("%s: got %s, want %q", tables, FieldJSON(f), want)
		}
	}
}
