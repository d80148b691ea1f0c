// Package problem is the error that larb shows to a person: what happened and
// why, then the next step.
package problem

import "errors"

// Error is a failure with the step that gets past it. Both parts may quote
// untrusted text; whoever prints them escapes them.
type Error struct {
	Err  error
	Next []string // one line each
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// With attaches the next step to err.
func With(err error, next ...string) error { return &Error{Err: err, Next: next} }

// Next returns the next step of err, if it has one.
func Next(err error) []string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Next
	}
	return nil
}
