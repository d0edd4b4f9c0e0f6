package approval

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/postern/postern/internal/state"
)

// MaxReason is the most bytes in the reason for a rejection.
const MaxReason = state.MaxReason

// ErrBadReason means that a rejection's reason was refused, and the write still waits.
var ErrBadReason = errors.New("the reason cannot be used")

// cleanReason puts a reason on one line, and refuses what is not text or is too long.
func cleanReason(reason string) (string, error) {
	reason = strings.Join(strings.Fields(reason), " ")
	isControl := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
	switch {
	case !utf8.ValidString(reason) || strings.ContainsFunc(reason, isControl):
		return "", fmt.Errorf("%w: it must be plain text, with no control characters", ErrBadReason)
	case len(reason) > MaxReason:
		return "", fmt.Errorf("%w: it has %d bytes, and the most is %d", ErrBadReason, len(reason), MaxReason)
	}
	return reason, nil
}

// sentence gives an error's text a capital and a full stop.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[size:], ".") + "."
}
