package manifest

// checkSQLKeys closes a sql tool that has a key of another kind's: whoever wrote one expects a limit that would not
// hold. It runs before the defaults are filled in.
func (l *loader) checkSQLKeys(t *Tool) {
	for _, key := range []struct {
		name  string
		given bool
	}{
		{"entity", t.Table != ""}, {"verb", t.Verb != ""}, {"query", t.Query != nil}, {"params", len(t.RawParams) > 0},
		{"handler", t.Handler != ""}, {"class", t.Class != ""}, {"method", t.Method != ""}, {"reviewed", t.Reviewed},
		{"max_rows", t.MaxRows != 0}, {"totals_by", len(t.TotalsBy) > 0}, {"duplicate_key", len(t.DuplicateKey) > 0},
		{"allow_cascade", t.AllowCascade},
	} {
		if key.given {
			l.closeTool(t, key.name, "it has "+literal(key.name)+", which a sql tool does not take", "",
				"Remove the key. A sql tool reads whichever tables its caller may list.")
		}
	}
}
