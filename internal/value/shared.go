package value

import "unicode/utf8"

// Shared returns how many bytes two texts have in common at their start and, after that, at their end. It splits no character.
func Shared(a, b string) (start, end int) {
	most := min(len(a), len(b))
	for start < most && a[start] == b[start] {
		start++
	}
	for start > 0 && (isInside(a, start) || isInside(b, start)) {
		start--
	}
	for end < most-start && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	for isInside(a, len(a)-end) {
		end--
	}
	return start, end
}

// isInside reports whether a cut before the byte at i would split a character.
func isInside(text string, i int) bool { return i < len(text) && !utf8.RuneStart(text[i]) }

// Head returns up to n bytes from a text's start, with an ellipsis for any others.
func Head(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for n > 0 && isInside(text, n) {
		n--
	}
	return text[:n] + "…"
}

// Tail is Head for a text's end.
func Tail(text string, n int) string {
	if len(text) <= n {
		return text
	}
	from := len(text) - n
	for isInside(text, from) {
		from++
	}
	return "…" + text[from:]
}
