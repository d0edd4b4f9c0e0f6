package value

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
)

// A text or blob of more than maxUndigested bytes has a digest, which keeps digestHead bytes of a text.
const maxUndigested, digestHead = 1024, 256

// The text of a ClassDigest is one of these letters, a SHA-256 in hex, and the head. Its bits are the size.
const (
	digestOfText, digestOfBlob = "t", "b"
	digestPrefix               = 1 + 2*sha256.Size
)

// Digest returns a short stand-in for a long text or blob, and any other value as it is. It can be compared
// and shown, and never stored.
func (v Value) Digest() Value {
	if v.class == ClassDigest || len(v.text) <= maxUndigested {
		return v
	}
	sum := sha256.Sum256(v.View())
	return newDigest(hex.EncodeToString(sum[:]), len(v.text), v.class == ClassBytes, strings.ToValidUTF8(v.text[:digestHead], ""))
}

func newDigest(sum string, size int, blob bool, head string) Value {
	if blob {
		return Value{class: ClassDigest, bits: uint64(size), text: digestOfBlob + sum}
	}
	return Value{class: ClassDigest, bits: uint64(size), text: digestOfText + sum + head}
}

// Same reports whether two values are equal, where either may be a digest.
func (v Value) Same(other Value) bool {
	return v == other || (v.class == ClassDigest) != (other.class == ClassDigest) && v.Digest() == other.Digest()
}

// appendDigest is AppendExact for a digest.
func (v Value) appendDigest(dst []byte) []byte {
	dst = append(append(append(dst, `{"sha256":"`...), v.text[1:digestPrefix]...), `","bytes":`...)
	dst = strconv.AppendUint(dst, v.bits, 10)
	if strings.HasPrefix(v.text, digestOfText) {
		dst = AppendString(append(dst, `,"head":`...), v.text[digestPrefix:])
	}
	return append(dst, '}')
}

// showDigest is Type.Append for a digest: a blob's size, or a text's head as a cut cell.
func (v Value) showDigest(dst []byte) []byte {
	size := strconv.FormatUint(v.bits, 10)
	if strings.HasPrefix(v.text, digestOfBlob) {
		return append(dst, `{"bytes":`+size+`}`...)
	}
	return AppendString(dst, v.text[digestPrefix:]+cutMark+size+" bytes in all]")
}
