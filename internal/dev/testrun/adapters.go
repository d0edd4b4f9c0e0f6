package testrun

import (
	"embed"
	"encoding/json"
	"io"
	"io/fs"
	"os"
)

// adapters are reporters for the runners whose own reports lack a test's file, or have no file to go to.
//
//go:embed adapters
var adapters embed.FS

// newTemp makes the folder for one program's reports, with the adapters in it.
func newTemp() (string, error) {
	temp, err := os.MkdirTemp("", "postern-test-")
	if err != nil {
		return "", err
	}
	files, _ := fs.Sub(adapters, "adapters") // the name is valid
	return temp, os.CopyFS(temp, files)
}

// readAdapter tallies the lines of JSON that an adapter wrote. A failure with no name is its file's.
func readAdapter(report io.Reader, t *tally) {
	stream := &lines{each: func(line []byte) {
		var test struct {
			Status, Name, File, Message string
			Line                        int
		}
		if json.Unmarshal(line, &test) != nil {
			return
		}
		t.saw(test.File)
		switch test.Status {
		case "passed":
			t.passed.Add(1)
		case "skipped":
			t.skipped.Add(1)
		case "failed":
			t.fail(Failure{Name: test.Name, File: test.File, Line: max(test.Line, 0), Message: test.Message})
		}
	}}
	_, _ = io.Copy(stream, report) // what cannot be read is not counted
	stream.flush()
}
