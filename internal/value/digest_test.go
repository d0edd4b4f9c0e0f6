package value

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestDigestStandsOnlyForItsValue(t *testing.T) {
	long := "\xff" + strings.Repeat("é", 70_000)
	values := []Value{{}, Int(1), String("short"), String(long), String(long + "."), String(long + ","), Bytes([]byte(long))}
	for i, v := range values {
		var digest Value
		text := v.Digest().AppendExact(nil)
		if err := json.Unmarshal(text, &digest); err != nil || len(text) > 400 {
			t.Fatalf("value %d is journaled as %s: %v", i, text, err)
		}
		for j, other := range values {
			if digest.Same(other) != (i == j) || other.Same(digest) != (i == j) || digest.Same(other.Digest()) != (i == j) {
				t.Errorf("the digest of value %d is wrong about value %d", i, j)
			}
		}
	}
}
