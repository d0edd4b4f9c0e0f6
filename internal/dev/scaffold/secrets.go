package scaffold

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/value"
)

var (
	// harmlessKeys stand before "key" in the name of one that opens nothing.
	harmlessKeys = strings.Fields(`foreign primary unique natural surrogate business composite alternate lookup index sort sorting
		partition shard routing group grouping dedup dedupe deduplication idempotency cache meta setting settings config option preference
		attribute attr property prop param parameter field column row parent translation locale language lang label tag name slug
		template feature flag metric event type category status role permission project issue date time day month year
		public pub publishable musical shortcut hot`)
	// settingsWords name a bag of settings, which may have a credential under any name.
	settingsWords = strings.Fields("config configs configuration configurations settings setting")
	// jsonSettingsWords do so too, if the column is JSON.
	jsonSettingsWords = strings.Fields("conf cfg options opts params parameters env environment headers auth connection keys")
	// connectorWords end the name of a table whose rows reach other systems.
	connectorWords = strings.Fields(`hook hooks webhook webhooks integration integrations connector connectors connection connections
		provider providers gateway gateways credential credentials secret secrets`)
	// optionWords end the name of a table with a row for each setting.
	optionWords = slices.Concat(settingsWords, strings.Fields("option options preference preferences variable variables vars env kv"))
	// entryWords end the name of the column that says which setting a row is.
	entryWords = strings.Fields("key var variable setting option param parameter property")
)

// mayHoldSecret reports whether a column that has no secret's name is of a kind in which applications keep them.
func mayHoldSecret(t *catalog.Table, c *catalog.Column, words []string) bool {
	if c.Type.Kind != value.Text && c.Type.Kind != value.JSON && c.Type.Kind != value.Blob && c.Type.Kind != value.UUID || len(c.Enum) > 0 {
		return false
	}
	return isOpeningKey(words) || isSettings(t, c, words) || isEntryValue(t, c) || slices.ContainsFunc(c.Sample, namesSecret)
}

// textMember finds the name of each member that holds text, in JSON or in what PHP has serialized. The text may be cut short.
var textMember = lazy.Regexp(`"([\w.-]+)"(?:\s*:\s*"[^"]|;s:[1-9])`)

// namesSecret reports whether a cell is a structure with a secret's name in it.
func namesSecret(cell value.Value) bool {
	text := strings.TrimSpace(cell.String())
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "a:") {
		return false
	}
	return slices.ContainsFunc(textMember().FindAllStringSubmatch(text, -1), func(member []string) bool {
		words := wordsOf(member[1])
		return len(words) > 0 && (classify(words, value.Text) == secret || isOpeningKey(words))
	})
}

// isOpeningKey takes each *_key for a secret, but for the kinds that are known to be none.
func isOpeningKey(words []string) bool {
	n := len(words)
	return n > 1 && (words[n-1] == "key" || words[n-1] == "keys") && !slices.Contains(harmlessKeys, words[n-2])
}

func isSettings(t *catalog.Table, c *catalog.Column, words []string) bool {
	// MariaDB's JSON is a longtext, and SQLite's is often declared as text.
	isJSON := c.Type.Kind == value.JSON || c.ChecksJSON || slices.Contains(words, "json") || c.Declared == "longtext"
	words = slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == "json" || word == "data" })
	if len(words) == 0 {
		words = []string{"data"}
	}
	last, table := words[len(words)-1], lastWord(ownName(t))
	switch {
	case c.Type.Kind == value.UUID:
		return false
	case slices.Contains(settingsWords, last) && last != "setting":
		return isJSON || c.Type.Length == 0 || c.Type.Length >= 255
	case (c.Type.Kind == value.JSON || c.ChecksJSON) && (slices.Contains(connectorWords, table) || slices.Contains(settingsWords, table)):
		return true
	}
	return isJSON && slices.Contains(jsonSettingsWords, last)
}

// isEntryValue reports whether a column holds the values of a key-value table, where one row may be the mail server's password.
func isEntryValue(t *catalog.Table, c *catalog.Column) bool {
	words, ofOptions := wordsOf(c.Name), slices.Contains(optionWords, lastWord(ownName(t)))
	at := slices.IndexFunc(words, func(word string) bool { return word == "value" || word == "val" })
	switch {
	case slices.Contains(facts, words[len(words)-1]), words[len(words)-1] == "id":
		return false
	case at < 0:
		return ofOptions && isAmong("data payload content", c)
	case ofOptions:
		return true
	}
	prefix := strings.Join(words[:at], "")
	return slices.ContainsFunc(t.Columns, func(other *catalog.Column) bool {
		// Many a table has a name and a value, and much else.
		isName := squash(other.Name) == prefix+"name" && (prefix != "" || len(t.Columns) <= 6)
		return other != c && other.Type.Kind == value.Text && (isName || slices.Contains(entryWords, lastWord(other.Name)) &&
			(prefix == "" || len(wordsOf(other.Name)) == 1 || strings.HasPrefix(squash(other.Name), prefix)))
	})
}

func lastWord(name string) string {
	words := wordsOf(name)
	if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}
