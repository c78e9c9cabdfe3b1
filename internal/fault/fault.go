// Package fault classifies errors by what should happen next, and carries what a person can do about them.
package fault

import (
	"errors"
	"fmt"
)

// Class says who or what can end an error.
type Class int

const (
	// Failed is every error that has no other class.
	Failed Class = iota
	// Decision needs a person.
	Decision
	// Busy means that another process is doing this work.
	Busy
	// Transient may pass if the work is tried again: a lost connection, a deadlock, a lock timeout, a standby conflict.
	Transient
)

// Error is an error with a class and a remedy.
type Error struct {
	Class  Class
	Cause  error
	Remedy string
}

func (e *Error) Error() string { return e.Cause.Error() }
func (e *Error) Unwrap() error { return e.Cause }

// New returns an error of the class. The remedy is an instruction, such as "run again with --adopt", or empty.
func New(class Class, cause error, remedy string) error {
	return &Error{Class: class, Cause: cause, Remedy: remedy}
}

// Fail returns a Failed error with a formatted cause.
func Fail(remedy, format string, args ...any) error {
	return New(Failed, fmt.Errorf(format, args...), remedy)
}

// Ask returns a Decision error with a formatted cause.
func Ask(remedy, format string, args ...any) error {
	return New(Decision, fmt.Errorf(format, args...), remedy)
}

// ClassOf returns the class of the outermost Error in err, or Failed.
func ClassOf(err error) Class {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Class
	}
	return Failed
}

// RemedyOf returns the remedy of the outermost Error in err, or "".
func RemedyOf(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Remedy
	}
	return ""
}
