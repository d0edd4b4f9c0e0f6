package scaffold

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

var (
	// roles may stand before a table's name, as in billing_address_id. Any other word, as in stripe_customer_id,
	// may mean another system's id.
	roles = strings.Fields(`parent child root default primary main current active first last latest previous next original
		source target from to billing shipping owner assigned created updated modified deleted approved invited by`)
	// people name a user, where no table has their own name.
	people = strings.Fields(`author owner creator assignee reviewer approver inviter createdby updatedby modifiedby deletedby
		approvedby invitedby assignedto`)
	irregularPlurals = map[string]string{
		"person": "people", "child": "children", "man": "men", "medium": "media", "datum": "data", "index": "indices",
		"criterion": "criteria", "quiz": "quizzes", "sis": "ses", "f": "ves", "fe": "ves", "o": "oes", "s": "ses",
	}
	// wordPressParents has the table that a column names, for the columns whose names do not tell.
	wordPressParents = map[string]string{
		"posts.post_author": "users", "posts.post_parent": "posts", "comments.comment_post_id": "posts", "comments.comment_parent": "comments",
		"term_relationships.object_id": "posts", "links.link_owner": "users",
	}
)

// index files the tables that one column can name, under their names without letter case and separators.
func (a *Application) index() {
	a.parents = map[string][]*catalog.Table{}
	for _, t := range a.live.Tables {
		if len(t.Key) == 1 && !t.View && !t.Own && !t.Shadow {
			key := schemaOf(t) + squash(ownName(t))
			a.parents[key] = append(a.parents[key], t)
		}
	}
}

// guess returns the key that a column's name suggests where the database has none, or nil. No catalog lists it.
func (a *Application) guess(t *catalog.Table, c *catalog.Column) *catalog.ForeignKey {
	inKey := func(fk *catalog.ForeignKey) bool { return slices.Contains(fk.Columns, c) }
	if a == nil || c.Generated || !isSpellable(c.Name) || slices.ContainsFunc(t.ForeignKeys, inKey) {
		return nil
	}
	parent := a.namedBy(t, c)
	if parent == nil || len(parent.Key) != 1 || kindColumn(t, c) != nil {
		return nil
	}
	key := parent.Key[0]
	switch {
	case key == c, key.Type.Kind != c.Type.Kind, !canIdentify(c), strings.Contains(key.Name, "."), sensitivityOf(parent, key) != plain:
		return nil
	case isSoleKey(t, c) && squash(key.Name) != "id": // each of the two could be the other's parent
		return nil
	}
	return &catalog.ForeignKey{
		Child: t, Parent: parent, Columns: []*catalog.Column{c}, ParentColumns: parent.Key, OnDelete: catalog.Restrict, OnUpdate: catalog.Restrict,
	}
}

func (a *Application) guesses(t *catalog.Table) (keys []*catalog.ForeignKey) {
	for _, c := range t.Columns {
		if fk := a.guess(t, c); fk != nil {
			keys = append(keys, fk)
		}
	}
	return keys
}

func isGuess(fk *catalog.ForeignKey) bool { return !slices.Contains(fk.Child.ForeignKeys, fk) }

// namedBy returns the one table that a column's name points to, or nil.
func (a *Application) namedBy(t *catalog.Table, c *catalog.Column) *catalog.Table {
	if prefix, rest, ok := a.inWordPress(t); ok {
		if parent := wordPressParents[rest+"."+strings.ToLower(c.Name)]; parent != "" {
			return a.live.Table(prefix + parent)
		}
	}
	subject := subjectOf(c)
	if len(subject) == 1 && subject[0] == "parent" && a.tableOf(t, "parent") == nil {
		return t
	}
	for words := subject; len(words) > 0; words = words[1:] {
		if parent := a.tableOf(t, strings.Join(words, "")); parent != nil {
			// In its own table, a bare name such as device.device_id is a second id.
			if parent == t && len(words) == len(subject) || !strings.Contains(squash(parent.Key[0].Name), "id") {
				return nil
			}
			return parent
		}
		if !slices.Contains(roles, words[0]) {
			break
		}
	}
	if slices.Contains(people, strings.Join(subject, "")) {
		return a.tableOf(t, "user")
	}
	return nil
}

// subjectOf returns the words that say what a column is the id of, as in inbox_id, inboxId, inboxid and id_inbox.
func subjectOf(c *catalog.Column) []string {
	switch words := strings.Split(names.Snake(c.Name), "_"); {
	case len(words) > 1 && words[len(words)-1] == "id":
		return words[:len(words)-1]
	case len(words) > 1 && words[0] == "id":
		return words[1:]
	case len(words) == 1 && len(words[0]) > len("valid") && strings.HasSuffix(words[0], "id"):
		return []string{strings.TrimSuffix(words[0], "id")}
	}
	return nil
}

// tableOf returns the table of a noun, singular or plural, in the schema of from, or nil unless there is just one.
// It prefers one whose name starts as from's does, such as shop_customer for shop_order.
func (a *Application) tableOf(from *catalog.Table, noun string) *catalog.Table {
	forms := []string{noun, names.Plural(noun)}
	for singular, plural := range irregularPlurals {
		if start, ok := strings.CutSuffix(noun, singular); ok {
			forms = append(forms, start+plural)
		}
	}
	slices.Sort(forms)
	forms = slices.Compact(forms)
	words := strings.Split(names.Snake(ownName(from)), "_")
	for n := range slices.Backward(words) {
		var found []*catalog.Table
		for _, form := range forms {
			found = append(found, a.parents[schemaOf(from)+strings.Join(words[:n], "")+form]...)
		}
		if len(found) > 1 {
			return nil
		} else if len(found) == 1 {
			return found[0]
		}
	}
	return nil
}

// kindColumn returns the column that says which table an id is of, as owner_type does for owner_id, or nil.
func kindColumn(t *catalog.Table, c *catalog.Column) *catalog.Column {
	subject := strings.Join(subjectOf(c), "")
	if subject == "" || foreignKeyOf(t, c) != nil {
		return nil
	}
	for ending := range strings.FieldsSeq("type kind class model table contenttypeid ctid") {
		if kind := columnLike(t, subject+ending); kind != nil {
			return kind
		}
	}
	// Django's content type may have any name. It goes with object_id, if the table has that.
	if subject != "user" && columnLike(t, "objectid") == nil && columnLike(t, "objectpk") == nil {
		for _, other := range t.Columns {
			fk := foreignKeyOf(t, other)
			if fk != nil && bareName(fk.Parent) == "django_content_type" || subject == "owner" && squash(other.Name) == "contenttypeid" {
				return other
			}
		}
	}
	return nil
}

// canIdentify reports whether a column's type is one that ids have.
func canIdentify(c *catalog.Column) bool {
	return slices.Contains([]value.Kind{value.Integer, value.Decimal, value.Text, value.UUID}, c.Type.Kind) || c.Type.Kind == value.Blob && c.Type.Length == 16
}

func isSoleKey(t *catalog.Table, c *catalog.Column) bool {
	return len(t.Key) == 1 && !t.KeyIsIndex && t.Key[0] == c
}
