// Package refusal holds the errors that an agent may read. Any other error is an internal fault.
package refusal

import (
	"errors"
	"fmt"
	"strings"
)

// Code is the kind of a refusal, which says who can mend it.
type Code string

// The codes.
const (
	Invalid     Code = "invalid"     // the agent can mend its arguments
	NotFound    Code = "not_found"   // or out of the caller's scope, which reads the same
	Denied      Code = "denied"      // by the policy, or by a person
	Conflict    Code = "conflict"    // with other rows, or with the database's own rules
	TooLarge    Code = "too_large"   // past a stated limit
	Setup       Code = "setup"       // the user must mend the manifest or the database
	Failed      Code = "failed"      // a handler or a test runner did not end well
	Unavailable Code = "unavailable" // the cause is a whole database and not this call, which may be tried again
)

// Error is a refusal. Its Message is a sentence that names the cause and one that gives the next step, with no SQL,
// no driver's text and no hidden or masked value.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns a refusal of the code.
func (c Code) Errorf(format string, args ...any) error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}

// Of returns the refusal in an error's chain, or nil.
func Of(err error) *Error {
	e, _ := errors.AsType[*Error](err)
	return e
}

// IsFinal reports whether err is a refusal that another try would meet again.
func IsFinal(err error) bool { return Of(err) != nil && Of(err).Code != Unavailable }

// Fit cuts a refusal that is longer than size bytes, after a whole line if it can. It leaves any other error alone.
func Fit(err error, size int) error {
	e := Of(err)
	if e == nil || len(e.Message) <= size {
		return err
	}
	const mark = "\n[The rest does not fit max_result_bytes.]"
	text := e.Message[:size-len(mark)]
	if end := strings.LastIndexByte(text, '\n'); end > len(text)/2 {
		text = text[:end]
	}
	return &Error{Code: e.Code, Message: strings.ToValidUTF8(text, "") + mark}
}

// Faults gathers what is wrong with a call's arguments, so that the agent can mend it all at once.
type Faults []string

// Add notes a fault, which is a whole sentence.
func (f *Faults) Add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

// OK notes an error as a fault, and reports whether there was none.
func (f *Faults) OK(err error) bool {
	if err != nil {
		*f = append(*f, err.Error())
	}
	return err == nil
}

// maxFaults is the most faults that one refusal spells out.
const maxFaults = 50

// Err returns nil if there are no faults.
func (f Faults) Err() error {
	switch {
	case len(f) == 0:
		return nil
	case len(f) > maxFaults:
		return Invalid.Errorf("%s\nThere are %d more faults.", strings.Join(f[:maxFaults], "\n"), len(f)-maxFaults)
	}
	return Invalid.Errorf("%s", strings.Join(f, "\n"))
}
