package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/runtime/engine"
)

const (
	exitFailure  = 1
	exitUsage    = 2
	exitNotFound = 3
	exitRefused  = 4
)

// errReported ends a command that has already printed why it failed.
var errReported = errors.New("reported")

// usageError is a fault in the command line that its parser cannot see.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// refused reports whether err says that a run's state does not allow what was asked.
func refused(err error) bool { return isAny(err, engine.ErrRefused, engine.ErrTooLate) }

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// fail prints a command's error, which may quote stored text, and returns the exit status.
func fail(err error) int {
	if !errors.Is(err, errReported) {
		fmt.Fprintf(os.Stderr, "sagagen: %s\n", safeLines(strings.TrimPrefix(err.Error(), "sagagen: "), "\t"))
	}
	_, usage := errors.AsType[usageError](err)
	switch {
	case usage || isAny(err, engine.ErrBadFilter, engine.ErrInvalid):
		return exitUsage
	case errors.Is(err, engine.ErrNotFound):
		return exitNotFound
	case refused(err):
		return exitRefused
	}
	return exitFailure
}
