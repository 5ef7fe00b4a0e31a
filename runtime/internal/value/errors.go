package value

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/runtime/internal/history"
)

// The runtime's own errors. Packages saga and engine document them.
var (
	ErrCanceled       = errors.New("canceled")
	ErrDeadline       = errors.New("the run's deadline passed")
	ErrTimeout        = errors.New("the wait timed out")
	ErrUnknownOutcome = errors.New("the outcome is unknown")
	ErrNeedsReview    = errors.New("the run needs review")
	ErrTerminated     = errors.New("the run was terminated")
	ErrDenied         = errors.New("an operator denied it")
	ErrUnwound        = errors.New("an operator unwound the run")

	ErrConflict = errors.New("a run with this id has another input")
	ErrNotFound = errors.New("no such run")
	ErrTooLate  = errors.New("too late")
)

// Builtin lists the errors that keep their identity in every program.
var Builtin = Errors{
	Sentinel("saga", "ErrCanceled", &ErrCanceled),
	Sentinel("saga", "ErrDeadline", &ErrDeadline),
	Sentinel("saga", "ErrTimeout", &ErrTimeout),
	Sentinel("saga", "ErrUnknownOutcome", &ErrUnknownOutcome),
	Sentinel("saga", "ErrNeedsReview", &ErrNeedsReview),
	Sentinel("saga", "ErrTerminated", &ErrTerminated),
	Sentinel("saga", "ErrDenied", &ErrDenied),
	Sentinel("saga", "ErrUnwound", &ErrUnwound),
	Sentinel("saga", "ErrConflict", &ErrConflict),
	Sentinel("saga", "ErrNotFound", &ErrNotFound),
	Sentinel("saga", "ErrTooLate", &ErrTooLate),
	Sentinel("context", "Canceled", &context.Canceled),
	Sentinel("context", "DeadlineExceeded", &context.DeadlineExceeded),
}

// maxText is the limit on a stored error's text.
const maxText = 64 << 10

// Known is a sentinel or error type that keeps its identity when stored.
type Known struct {
	Package, Name string
	Rejection     bool

	typed bool
	find  func(error) (found error, ok bool)
	build func(data []byte) (built error, ok bool)
}

// Sentinel describes an error variable. It is read at each use, since an init function may set it.
func Sentinel[E error](pkg, name string, v *E) Known {
	return Known{Package: pkg, Name: name,
		find:  func(err error) (error, bool) { return *v, errors.Is(err, *v) },
		build: func([]byte) (error, bool) { return *v, true },
	}
}

// Type describes an error type.
func Type[E error](pkg, name string) Known {
	if reflect.TypeFor[E]().Kind() == reflect.Pointer {
		name += "*"
	}
	return Known{Package: pkg, Name: name, typed: true,
		find: func(err error) (error, bool) { return errors.AsType[E](err) },
		build: func(data []byte) (error, bool) {
			var e E
			err := Decode(data, &e)
			return e, err == nil
		},
	}
}

// Qualify returns the stored name of something in pkg, for a workflow in the
// package home. A workflow's own names are bare, so that its package can move.
func Qualify(home, pkg, name string) string {
	if pkg == home {
		return name
	}
	return pkg + "." + name
}

// Absolute returns an error that was stored in the package home, as it reads from any other.
func Absolute(home string, e *history.Error) *history.Error {
	if e == nil {
		return nil
	}
	abs := &history.Error{Text: e.Text, Exact: e.Exact, Marks: slices.Clone(e.Marks)}
	for i, m := range abs.Marks {
		if name, _, _ := strings.Cut(m.Name, "["); !strings.Contains(name, ".") { // A type argument's package is not the error's.
			abs.Marks[i].Name = home + "." + m.Name
		}
	}
	return abs
}

// Errors is a table of known errors.
type Errors []Known

// With returns the table with more entries, each of them once.
func (t Errors) With(more ...Known) Errors {
	t = slices.Clone(t)
	for _, k := range more {
		i := slices.IndexFunc(t, func(have Known) bool { return have.Package == k.Package && have.Name == k.Name })
		if i < 0 {
			t = append(t, k)
		} else if k.Rejection {
			t[i].Rejection = true
		}
	}
	return t
}

// IsRejection reports whether err is, or wraps, a declared rejection.
func (t Errors) IsRejection(err error) bool {
	return slices.ContainsFunc(t, func(k Known) bool {
		if !k.Rejection {
			return false
		}
		_, ok := k.find(err)
		return ok
	})
}

// Encode returns the stored form of err, for a workflow in the package home.
func (t Errors) Encode(home string, err error) *history.Error {
	if err == nil {
		return nil
	}
	e := &history.Error{Text: err.Error()}
	if len(e.Text) > maxText {
		e.Text = strings.ToValidUTF8(e.Text[:maxText], "") + "… (cut)"
	}
	var sentinels []history.Mark // They go last, or errors.As could take one for the error of its type.
	for _, k := range t {
		found, ok := k.find(err)
		if !ok {
			continue
		}
		mark := history.Mark{Name: Qualify(home, k.Package, k.Name)}
		if k.typed {
			var failed error
			v := reflect.New(reflect.TypeOf(found)) // Addressable, so that marshalers with pointer receivers run.
			v.Elem().Set(reflect.ValueOf(found))
			if mark.Value, failed = Encode(v.Interface()); failed != nil {
				e.Text += fmt.Sprintf(" (its fields cannot be stored: %v)", failed)
				continue
			}
		}
		if !e.Exact && reflect.TypeOf(found) == reflect.TypeOf(err) && (k.typed || same(found, err)) {
			e.Exact, e.Marks = true, slices.Insert(e.Marks, 0, mark)
		} else if k.typed {
			e.Marks = append(e.Marks, mark)
		} else {
			sentinels = append(sentinels, mark)
		}
	}
	e.Marks = append(e.Marks, sentinels...)
	return e
}

func same(a, b error) bool {
	return reflect.ValueOf(a).Comparable() && a == b //nolint:errorlint // The question is whether it is wrapped.
}

// Decode returns the error that e stands for. A mark that the table lacks is only text.
func (t Errors) Decode(home string, e *history.Error) error {
	if e == nil {
		return nil
	}
	stored := &storedError{text: e.Text}
	for _, m := range e.Marks {
		for _, k := range t {
			if !strings.HasSuffix(m.Name, k.Name) || m.Name != Qualify(home, k.Package, k.Name) && m.Name != k.Package+"."+k.Name {
				continue
			}
			if err, ok := k.build(m.Value); ok {
				stored.causes = append(stored.causes, err)
				break
			}
		}
	}
	if e.Exact && len(e.Marks) == 1 && len(stored.causes) == 1 && says(stored.causes[0], e.Text) {
		return stored.causes[0] // So that == and type switches work as they did on the original.
	}
	return stored
}

// says reports whether err has the given text. A decoded error may lack a field that Error needs.
func says(err error, text string) (same bool) {
	defer func() { _ = recover() }()
	return err.Error() == text
}

type storedError struct {
	text   string
	causes []error
}

func (e *storedError) Error() string   { return e.text }
func (e *storedError) Unwrap() []error { return e.causes }

// Wrap returns the stored form of one of the runtime's errors, followed by
// detail and by the stored errors that caused it.
func Wrap(sentinel error, detail string, causes ...*history.Error) *history.Error {
	e := Builtin.Encode("", sentinel)
	if detail != "" {
		e.Text, e.Exact = e.Text+": "+detail, false
	}
	for _, c := range causes {
		if c != nil {
			e.Text, e.Marks, e.Exact = e.Text+": "+c.Text, append(e.Marks, c.Marks...), false
		}
	}
	return e
}

// Text returns a stored error that is only text.
func Text(format string, args ...any) *history.Error {
	return &history.Error{Text: fmt.Sprintf(format, args...)}
}
