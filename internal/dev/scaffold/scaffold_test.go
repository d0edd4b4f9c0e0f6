package scaffold

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

func column(name, declared string) *catalog.Column {
	c := &catalog.Column{Name: name, Declared: declared}
	c.Type, c.Known = value.ParseType(declared)
	return c
}

func TestSensitivity(t *testing.T) {
	// Each case is [table.]column[:type].
	for want, cases := range map[sensitivity]string{
		secret: `password PasswordHash passwordhash userpassword encrypted_password remember_token APIKey api_key apikey
			client_secret salt otp:integer otp_code PrivateKey card_number CVV cvv2 id_token tokens two_factor_recovery_codes
			api_keys.key access_tokens.value credit_cards.number email_hash senha
			order_key user_activation_key stripeKey ssh_keys reset_key:uuid config:json smtp_settings settings_json headers:jsonb
			webhooks.extra:json settings.value database_url`,
		personal: `email EMail e_mail Email2 email_id billingaddress Phone phone_number:integer Fax Address address_line_1 BillingPostalCode zip
			BirthDate:datetime date_of_birth:date dob ssn tax_id:integer national_id cpf IBAN ip_address last_login_ip IPv4
			phones.number addresses.line1`,
		plain: `name FirstName City State Country address_city token_count:integer max_tokens:integer token_type hashtag shipping
			description salty passenger zipper api_key_id:integer address_id:uuid email_verified:integer email_verified_at
			has_password:integer password_changed_at password_reset:datetime email_opt_in:boolean tax_rate tax:decimal
			settings.key invoices.number 名前 emailQuota:integer emails_per_day:integer email_subject foreign_key sort_key meta_key
			idempotency_key public_key date_key:integer projects.key monkey environment:varchar(20) tags:json settings_id:integer`,
	} {
		for text := range strings.FieldsSeq(cases) {
			name, declared, _ := strings.Cut(text, ":")
			table := &catalog.Table{Name: "t"}
			if before, after, found := strings.Cut(name, "."); found {
				table.Name, name = before, after
			}
			if got := sensitivityOf(table, column(name, declared)); got != want {
				t.Errorf("%s has sensitivity %d, want %d", text, got, want)
			}
		}
	}
}

func TestConnectionKeepsPasswordsOut(t *testing.T) {
	dir := t.TempDir()
	for dsn, want := range map[string]string{
		filepath.Join(dir, "data", "shop.db") + "?mode=ro": "data/shop.db?mode=ro",
		filepath.Join(filepath.Dir(dir), "shop.db"):        "../shop.db",

		"postgres://app@db/shop?sslmode=require":           "postgres://app@db/shop?sslmode=require",
		"postgres://app:hunter2@db/shop?sslmode=require":   "postgres://app:${POSTERN_DB_PASSWORD}@db/shop?sslmode=require",
		"mysql://a%40b:hun@ter2@db:3306/shop":              "mysql://a%40b:${POSTERN_DB_PASSWORD}@db:3306/shop",
		"postgres://app@db/shop?password=hunter2":          "postgres://app:${POSTERN_DB_PASSWORD}@db/shop",
		"postgres://app@db/shop?ssl%70assword=hunter2":     "${POSTERN_DB}",
		"postgres://app:12/hunter2@db/shop":                "${POSTERN_DB}",
		"postgres://app:12#hunter2@db/shop":                "${POSTERN_DB}",
		"mysql://app:hunter2@tcp(db:3306)/shop":            "mysql://app:${POSTERN_DB_PASSWORD}@db:3306/shop",
		"host=db user=app password='hun ter2' dbname=shop": "postgres://app:${POSTERN_DB_PASSWORD}@db/shop",
	} {
		got := newConnection(dsn, dsn, dir)
		if got.dsn != want || strings.Contains(got.name+got.note, "ter2") || (got.note != "") != strings.Contains(want, "${") {
			t.Errorf("%s became %+v, want %s", dsn, got, want)
		}
	}
}

func TestCommentsAndEnums(t *testing.T) {
	tier := column("tier", "enum")
	tier.Enum, tier.Comment = []string{"free", "gold"}, "The \"plan\"\n\x1b[2J"
	r := NewResource(&catalog.Table{Name: "account", Comment: "Who pays.", Columns: []*catalog.Column{tier}}, Context{})
	want := `{ "name": "tier", "type": "enum", "expose": true, "enum": ["free", "gold"], "desc": "The \"plan\"\n\u001b[2J" }`
	if got := FieldJSON(r.Fields[0]); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := r.Tools[0].Description; !strings.HasSuffix(got, " Who pays.") {
		t.Errorf("the list tool's description lacks the table's comment: %s", got)
	}
}
