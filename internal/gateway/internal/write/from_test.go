package write

import (
	"strings"
	"testing"
)

func TestFollow(t *testing.T) {
	const result = `{"id": 7, "ids": [8, {"a": 9}], "row": {"id": 6, "a.b": 1, "none": null, "phone": "***0102"}}`
	for path, want := range map[string]string{
		"id": "7", "row.id": "6", "ids.0": "8", "ids.1.a": "9", "a.b": "1",
		"ids.2": "is not in", "ids.-1": "is not in", "nope": "is not in", "none": "is null", "phone": "is masked",
	} {
		found, err := Follow([]byte(result), path)
		if err == nil && string(found) != want || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s gives %s and %v, want %s", path, found, err, want)
		}
	}
}
