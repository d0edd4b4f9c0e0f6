package console

import "testing"

func TestWordsForAPerson(t *testing.T) {
	for agent, want := range map[string]string{
		"Change not found. Call list_changes to see the ids.":                        "Change not found.",
		"It is read-only. Nothing was written; tell the user.":                       "It is read-only. Nothing was written.",
		"It is away. Nothing was written; try again later, or tell the user.":        "It is away. Nothing was written; try again later.",
		"A column is gone. Tell the user to run `postern lint`.":                     "A column is gone. An admin must run postern lint.",
		"The row is too wide to show. Read it with columns.":                         "The row is too wide to show.",
		`the caller lacks the program "Notes"`:                                       `the user lacks the program "Notes"`,
		"Some rows are out of your reach. Nothing was written; ask an admin. Use 1.": "Some rows are out of your reach. Nothing was written; ask an admin. Use 1.",
	} {
		if got := forPerson(agent); got != want {
			t.Errorf("%q became %q, want %q", agent, got, want)
		}
	}
}
