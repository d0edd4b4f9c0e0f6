package manifest

// tableless holds, for each kind of tool that has no table of its own, what it reaches.
var tableless = map[Kind]string{
	KindSQL:   "A sql tool reads whichever tables its caller may list.",
	KindBatch: "Each step of a batch is limited by its own tool.",
}

// checkTableless closes such a tool if it has a key of another kind's: whoever wrote one expects a limit that would not
// hold. It runs before the defaults are filled in.
func (l *loader) checkTableless(t *Tool) {
	for _, key := range []struct {
		name  string
		given bool
	}{
		{"entity", t.Table != ""}, {"verb", t.Verb != ""}, {"query", t.Query != nil}, {"params", len(t.RawParams) > 0},
		{"handler", t.Handler != ""}, {"class", t.Class != ""}, {"method", t.Method != ""}, {"reviewed", t.Reviewed},
		{"max_rows", t.MaxRows != 0}, {"totals_by", len(t.TotalsBy) > 0}, {"duplicate_key", len(t.DuplicateKey) > 0},
		{"match", len(t.Match) > 0}, {"allow_cascade", t.AllowCascade}, {"read_only", t.ReadOnly && t.Writes()},
	} {
		if key.given {
			l.closeTool(t, key.name, "it has "+literal(key.name)+", which a "+string(t.Kind)+" tool does not take", "", "Remove the key. "+tableless[t.Kind])
		}
	}
}
