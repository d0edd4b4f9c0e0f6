package policytest

import (
	"bytes"
	"encoding/json"
	"testing"
)

// FuzzPolicyFile checks that a file gives faults on its own lines, or else cases that can fail and that
// are the same once they have been written and read again.
func FuzzPolicyFile(f *testing.F) {
	for _, seed := range []string{
		"", "[]", `{"format":2}`, `{"format":1,"cases":[null,{},{"name":1,"namex":""}]}`,
		`{"format":1,"cases":[{"name":"a","user":"u","tool":"t","expect":{"allowed":true}}]}`,
		"\ufeff// Mine.\r\n" + `{"$schema":"s","format":1.0,"cases":[
			{"name":"é\n","user":"u","tool":"t","arguments":{"id":9007199254740993,/**/"a":["<\u00e9",],},"expect":{"total":0,"present":"x","absent":["y"]}},
			{"name":"b","user":"u","tool":"t","expect":{"refused":true,"reason":"Matrix","absent":[]}},]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		cases, faults := Parse(data)
		if (len(cases) == 0) == (len(faults) == 0) {
			t.Fatalf("got %d cases and %d faults", len(cases), len(faults))
		}
		for _, fault := range faults {
			if fault.Message == "" || fault.Line < 1 || fault.Line > 1+bytes.Count(data, []byte("\n"))+bytes.Count(data, []byte("\r")) {
				t.Errorf("%+v is not in the file", fault)
			}
		}
		if len(faults) > 0 {
			return
		}
		named := map[string]bool{"": true}
		for _, c := range cases {
			e := c.Expect
			if named[c.Name] || c.User == "" || c.Tool == "" || c.Arguments != nil && !json.Valid(c.Arguments) ||
				e.Allowed && e.Refused || !e.Allowed && !e.Refused && e.Total == nil && len(e.Present)+len(e.Absent) == 0 {
				t.Errorf("%+v was accepted", c)
			}
			named[c.Name] = true
		}
		written, err := Encode("", cases)
		if err != nil {
			t.Fatal(err)
		}
		cases, faults = Parse(written)
		if again, err := Encode("", cases); err != nil || !bytes.Equal(again, written) {
			t.Errorf("%s came back as %s, %v, %v", written, again, faults, err)
		}
	})
}
