package value

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/postern/postern/internal/lazy"
)

// Append appends v as JSON for an agent. A value that does not suit the type, as any SQLite column
// may hold, goes out as what it is. An error completes a sentence that starts with the field's name.
func (t Type) Append(dst []byte, v Value) ([]byte, error) {
	if t.Form != nil || t.NullAs != nil {
		v = t.Unpack(v)
	}
	switch v.class {
	case ClassNull:
		return append(dst, "null"...), nil
	case ClassBytes:
		return AppendBlobSize(dst, len(v.text)), nil
	case ClassDigest:
		return v.showDigest(dst), nil
	case ClassText:
		if !utf8.ValidString(v.text) {
			return dst, errNotUTF8
		}
		if v.bits == inUTC {
			t.Zone = nil
		}
		return t.appendText(dst, v.text)
	}
	finite := v.class == ClassInt || !math.IsInf(v.Real(), 0) && !math.IsNaN(v.Real())
	switch {
	case finite && (t.Kind == Decimal || t.Kind == Text || t.Kind == UUID):
		dst = append(dst, '"')
		from := len(dst)
		if v.class == ClassInt {
			dst = strconv.AppendInt(dst, v.Int(), 10)
		} else {
			dst = strconv.AppendFloat(dst, v.Real(), 'f', -1, 64)
		}
		return append(pad(dst, from, t.Scale), '"'), nil
	case v.class == ClassReal:
		return appendFloat(dst, v.Real()), nil
	case t.Kind == Boolean && v.bits <= 1:
		return strconv.AppendBool(dst, v.bits == 1), nil
	}
	return appendInteger(dst, v.Int()), nil
}

func (t Type) appendText(dst []byte, text string) ([]byte, error) {
	switch t.Kind {
	case Integer:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil && strconv.FormatInt(n, 10) == text {
			return appendInteger(dst, n), nil
		}
	case Decimal:
		if isPlain(text) {
			return append(appendPadded(append(dst, '"'), text, t.Scale), '"'), nil
		}
	case Float:
		if v, err := t.Loose().parseFloat(text); err == nil {
			return appendFloat(dst, v.Real()), nil
		}
	case Boolean:
		if truth, ok := parseBool(text); ok {
			return strconv.AppendBool(dst, truth), nil
		}
	case Instant:
		if m, err := parseTimeParts(text); err == nil {
			// A stored time with no offset is in the field's zone, or else in UTC as CURRENT_TIMESTAMP is.
			at, err := m.instant(t.Zone)
			if err != nil && t.Zone != nil {
				break
			} else if err != nil {
				at = m.wall
			}
			text = at.Format(time.RFC3339Nano)
		}
	case JSON, Array:
		if t.Kind == Array {
			if out, ok := t.appendArray(dst, text); ok {
				return out, nil
			}
		}
		out := bytes.NewBuffer(dst)
		if json.Compact(out, []byte(text)) != nil {
			return dst, errors.New("holds text that is not valid JSON")
		}
		return out.Bytes(), nil
	default:
	}
	return AppendString(dst, text), nil
}

// AppendBlob appends a blob with its bytes, where Append gives only its size.
func AppendBlob(dst []byte, v Value) []byte {
	dst = append(appendSize(dst, len(v.text)), `,"base64":"`...)
	return append(base64.StdEncoding.AppendEncode(dst, []byte(v.text)), `"}`...)
}

// AppendBlobSize appends a blob of which only the size is shown.
func AppendBlobSize(dst []byte, size int) []byte { return append(appendSize(dst, size), '}') }

func appendSize(dst []byte, size int) []byte {
	return strconv.AppendInt(append(dst, `{"bytes":`...), int64(size), 10)
}

var needsEscape = func() (table [256]bool) {
	for c := range table {
		table[c] = c < ' ' || c == '"' || c == '\\'
	}
	return table
}()

// AppendString appends valid UTF-8 as a JSON string, escaping no more than JSON requires.
func AppendString(dst []byte, text string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	from := 0
	for i := range len(text) {
		c := text[i]
		if !needsEscape[c] {
			continue
		}
		dst = append(dst, text[from:i]...)
		from = i + 1
		if short := strings.IndexByte("\"\\\n\r\t", c); short >= 0 {
			dst = append(dst, '\\', `"\nrt`[short])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		}
	}
	return append(append(dst, text[from:]...), '"')
}

// cutMark starts the ending of a cell that was cut to fit a result.
const cutMark = "…[cut, "

var cutEnding = lazy.Regexp(regexp.QuoteMeta(cutMark) + `\d+ bytes in all\]`)

// AppendCut appends the start of text as a JSON string of at most about limit bytes, ending in a
// mark that says how long the whole is.
func AppendCut(dst []byte, text string, limit int) []byte {
	return AppendCutStart(dst, text, len(text), limit)
}

// AppendCutStart is AppendCut for a text of whole bytes, of which only the start is at hand.
func AppendCutStart(dst []byte, text string, whole, limit int) []byte {
	mark := cutMark + strconv.Itoa(whole) + " bytes in all]"
	keep := min(len(text), max(0, limit-len(mark)-2))
	for {
		out := AppendString(dst, strings.ToValidUTF8(text[:keep], "")+mark)
		size := len(out) - len(dst)
		if size <= limit || keep == 0 {
			return out
		}
		keep = min(keep-1, keep*limit/size) // escapes made it longer
	}
}

// IsCut reports whether text holds the mark of AppendCut.
func IsCut(text string) bool {
	return strings.Contains(text, cutMark) && cutEnding().MatchString(text)
}

// CutStart returns what AppendCut kept of a text, if the text ends in its mark.
func CutStart(text string) (start string, isCut bool) {
	at := strings.LastIndex(text, cutMark)
	if at < 0 || cutEnding().FindString(text[at:]) != text[at:] {
		return "", false
	}
	return text[:at], true
}
