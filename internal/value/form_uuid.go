package value

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// The forms of a UUID. SwappedUUID is that of MySQL's UUID_TO_BIN(x, 1), which puts the time's high part first.
var (
	BinaryUUID  = uuidIn("binary_uuid", Blob, Bytes, func(id []byte) []byte { return id })
	HexUUID     = uuidIn("hex_uuid", Text, func(id []byte) Value { return String(hex.EncodeToString(id)) }, nil)
	SwappedUUID = uuidIn("binary_uuid_swapped", Blob, func(id []byte) Value { return Bytes(slices.Concat(id[6:8], id[4:6], id[:4], id[8:])) },
		func(id []byte) []byte { return slices.Concat(id[4:8], id[2:4], id[:2], id[8:]) })
)

// uuidIn returns a form of UUIDs. inOrder puts 16 stored bytes in their order, and is nil for a form that has none.
func uuidIn(name string, carrier Kind, carry func([]byte) Value, inOrder func([]byte) []byte) *Form {
	pack := func(decoded Value) (Value, error) {
		id, ok := uuidOf(decoded.String())
		if !ok {
			return Value{}, errNotUUID
		}
		return carry(id[:]), nil
	}
	unpack := func(stored Value) (Value, bool) {
		if stored.class == ClassBytes && len(stored.text) == len(uuid.UUID{}) && inOrder != nil {
			return String(uuid.UUID(inOrder(stored.View())).String()), true
		}
		id, ok := uuidOf(stored.String())
		return String(id.String()), ok && stored.class == ClassText
	}
	return &Form{Name: name, Kind: UUID, Carrier: Type{Kind: carrier}, pack: pack, unpack: unpack}
}

func uuidOf(text string) (id uuid.UUID, ok bool) {
	if !uuidForm().MatchString(text) {
		return id, false
	}
	digits := slices.DeleteFunc([]byte(text), func(c byte) bool { return c == '-' })
	_, err := hex.Decode(id[:], digits)
	return id, err == nil
}

// CanonicalUUID returns a decoded UUID in lower case, with its hyphens.
func CanonicalUUID(decoded Value) string {
	id, _ := uuidOf(decoded.String())
	return id.String()
}

// OtherCase returns a stored value in the other letter case that its form may have it in, or else as it is. The form may be nil.
func (f *Form) OtherCase(stored Value) Value {
	if f != HexUUID {
		return stored
	}
	return String(strings.ToUpper(stored.String()))
}
