package names

import "strings"

// QuoteAll returns names in quotes, with commas between them.
func QuoteAll(list []string) string {
	quoted := make([]string, len(list))
	for i, name := range list {
		quoted[i] = Quote(name)
	}
	return strings.Join(quoted, ", ")
}
