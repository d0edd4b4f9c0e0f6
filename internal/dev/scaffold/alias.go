package scaffold

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode"

	"github.com/postern/postern/internal/names"
)

// foreignAlias returns a name for clients, or "" if a name's own Latin letters make one. It depends on nothing but the
// name, so neither a new column nor a new table moves it. noun starts it if the name has no such letters at all.
func foreignAlias(name, noun string) string {
	latin := names.Snake(name)
	if latin != "" && !strings.ContainsFunc(name, func(r rune) bool { return unicode.IsLetter(r) && !unicode.Is(unicode.Latin, r) }) {
		return ""
	}
	if latin == "" || latin[0] <= '9' {
		latin = strings.TrimSuffix(noun+"_"+latin, "_")
	}
	const longest = 24 // leaves room for a verb in a tool's id
	sum := sha256.Sum256([]byte(name))
	return latin[:min(len(latin), longest)] + "_" + hex.EncodeToString(sum[:4])
}

// squash returns a name in lower case and without separators.
func squash(name string) string { return strings.ReplaceAll(names.Snake(name), "_", "") }
