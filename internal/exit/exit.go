// Package exit holds the exit statuses and ties errors to them.
package exit

import (
	"errors"
	"fmt"
)

// The exit statuses.
const (
	OK          = 0
	Failed      = 1
	BadInput    = 2
	Machine     = 3
	Interrupted = 130
)

type coded struct {
	error
	code int
}

func (c coded) Unwrap() error { return c.error }

// Usage marks an error as the fault of the user's input. It keeps nil as nil.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return coded{err, BadInput}
}

// Usagef is Usage for a new error.
func Usagef(format string, args ...any) error { return Usage(fmt.Errorf(format, args...)) }

// ErrReported stands for an outcome that has been printed already.
var ErrReported = errors.New("see the report")

// With returns an error that only sets the exit status.
func With(code int) error {
	if code == OK {
		return nil
	}
	return coded{ErrReported, code}
}

// Code returns the status for an error. An unmarked one is the machine's fault.
func Code(err error) int {
	var marked coded
	switch {
	case err == nil:
		return OK
	case errors.As(err, &marked):
		return marked.code
	}
	return Machine
}
