// Package fault is the error that Bulkhead shows to its users, people and
// models alike. Every fault has a stable code, a cause and a next step.
package fault

import (
	"errors"
	"fmt"
)

// Code names a kind of failure. Clients may match on it, so a code keeps its
// spelling and its meaning.
type Code string

// Codes that several packages use. A package declares its own beside the code
// that returns them.
const (
	InvalidArgument Code = "INVALID_ARGUMENT"
	InvalidSetting  Code = "INVALID_SETTING"
	NotFound        Code = "NOT_FOUND"
	Denied          Code = "PERMISSION_DENIED"
	TooLarge        Code = "TOO_LARGE"
	Cancelled       Code = "CANCELLED"
	Internal        Code = "INTERNAL"
)

// Error is a failure whose text is meant for users.
type Error struct {
	Code  Code
	cause error
	next  string
	// The formats are kept so that Names can put the text together again.
	causeFormat, nextFormat format
}

type format struct {
	text string
	args []any
}

// Draft is a fault that has no next step yet. It is not an error, so code that leaves out the
// next step does not compile.
type Draft struct {
	code   Code
	cause  error
	format format
}

// New starts a fault. The cause is formatted as by fmt.Errorf, %w included,
// and is a clause with no full stop.
func New(code Code, text string, args ...any) Draft {
	return Draft{code: code, cause: fmt.Errorf(text, args...), format: format{text, args}}
}

// Next completes the fault with a sentence that says what to do.
func (d Draft) Next(text string, args ...any) *Error {
	return &Error{Code: d.code, cause: d.cause, next: fmt.Sprintf(text, args...), causeFormat: d.format, nextFormat: format{text, args}}
}

// Error gives the cause and then the next step.
func (e *Error) Error() string { return e.cause.Error() + ". " + e.next }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.cause }

// CodeOf returns the code of the first fault in err's chain, or Internal if
// there is none.
func CodeOf(err error) Code {
	if f, ok := errors.AsType[*Error](err); ok {
		return f.Code
	}
	return Internal
}

// Cause drops the next step of the first fault in err's chain, for a message
// that gives its own. Any other error is returned as it is.
func Cause(err error) error {
	if f, ok := errors.AsType[*Error](err); ok {
		return f.cause
	}
	return err
}
