package testrun

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
)

// shortJSON passes JSON on with each long string cut, since a decoder holds a whole token.
type shortJSON struct {
	in       *bufio.Reader
	inString bool
	escape   int // bytes left of an escape; -1 just after its backslash
	run      int // bytes passed on since the last quote or punctuation
	cutting  bool
	depth    int
}

func (s *shortJSON) Read(p []byte) (n int, err error) {
	for n < len(p) {
		c, err := s.in.ReadByte()
		if err != nil {
			return n, err
		}
		s.cutting = s.cutting || s.escape == 0 && s.run >= 2*maxMessage
		switch {
		case s.escape < 0 && c == 'u':
			s.escape = 4
		case s.escape != 0:
			s.escape = max(s.escape-1, 0)
		case c == '"':
			s.inString, s.run, s.cutting = !s.inString, 0, false
		case s.inString:
			if c == '\\' {
				s.escape = -1
			}
		case c == '[' || c == '{':
			s.depth, s.run, s.cutting = s.depth+1, 0, false
			if s.depth > 1000 {
				return n, io.ErrUnexpectedEOF
			}
		case c == ']' || c == '}':
			s.depth, s.run, s.cutting = s.depth-1, 0, false
		case c == ',':
			s.run, s.cutting = 0, false
		}
		if !s.cutting {
			p[n] = c
			n, s.run = n+1, s.run+1
		}
	}
	return n, nil
}

// walk reads one value. It calls visit with the path and text of each string, and with the path and ""
// at the end of each object. A path is the keys that lead there, each after a dot.
func walk(d *json.Decoder, path string, visit func(path, text string)) bool {
	token, err := d.Token()
	if text, ok := token.(string); ok && text != "" {
		visit(path, text)
	}
	open, ok := token.(json.Delim)
	if !ok {
		return err == nil
	}
	for d.More() {
		inner := path
		if open == '{' {
			key, _ := d.Token()
			name, _ := key.(string)
			inner = shorten(path+"."+name, maxName)
		}
		if !walk(d, inner, visit) {
			return false
		}
	}
	_, err = d.Token()
	if err == nil && open == '{' {
		visit(path, "")
	}
	return err == nil
}

// readJest tallies the report of jest --json as far as it goes.
func readJest(report io.Reader, t *tally) {
	const suitePath, testPath = ".testResults", ".testResults.assertionResults"
	type entry struct{ name, status, message string }
	var suite, test entry
	failedBefore, keptBefore := t.failed.Load(), len(t.failures)
	walk(json.NewDecoder(&shortJSON{in: bufio.NewReader(report)}), "", func(path, text string) {
		switch path {
		case testPath + ".fullName":
			test.name = text
		case testPath + ".status":
			test.status = text
		case testPath + ".failureMessages":
			test.message = cmp.Or(test.message, text)
		case testPath:
			switch test.status {
			case "passed":
				t.passed.Add(1)
			case "failed":
				t.fail(Failure{Name: test.name, Message: test.message})
			default:
				t.skipped.Add(1)
			}
			test = entry{}
		case suitePath + ".name":
			suite.name = text
		case suitePath + ".status":
			suite.status = text
		case suitePath + ".message":
			suite.message = text
		case suitePath:
			file := t.saw(suite.name)
			if suite.status == "failed" && t.failed.Load() == failedBefore {
				t.failFile(file, suite.message)
			}
			for i := keptBefore; i < len(t.failures); i++ {
				t.failures[i].File = cmp.Or(t.failures[i].File, file)
			}
			suite, failedBefore, keptBefore = entry{}, t.failed.Load(), len(t.failures)
		}
	})
}
