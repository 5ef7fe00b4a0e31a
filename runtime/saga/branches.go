package saga

import "github.com/sagagen/sagagen/runtime/internal/exec"

// Scope runs body. If body returns an error, Scope undoes only the steps taken
// inside it and returns that error, so the workflow can try another way.
// Otherwise their compensations pass to the enclosing scope.
func Scope(ctx Context, body func(Context) error) error {
	return exec.Context(ctx).Scope(func(inner exec.Context) error { return body(Context(inner)) })
}

// Future is a branch started by [Go].
type Future[T any] struct {
	branch exec.Future
	value  T
}

// Go runs body as a [Scope] in parallel. Steps overlap; workflow code runs one
// branch at a time, in recorded order, so branches may share variables. A branch
// that has not finished when the scope around it returns is cancelled and undone.
func Go[T any](ctx Context, body func(Context) (T, error)) *Future[T] {
	f := &Future[T]{}
	exec.Context(ctx).Go(&f.branch, func(inner exec.Context) (err error) {
		f.value, err = body(Context(inner))
		return err
	})
	return f
}

// Get waits for the branch. If the branch failed, its steps have been undone by then.
func (f *Future[T]) Get(ctx Context) (T, error) {
	if err := exec.Context(ctx).Get(&f.branch); err != nil {
		var zero T
		return zero, err
	}
	return f.value, nil
}

// Cancel interrupts the branch, waits for it, and undoes it, even if it had finished.
func (f *Future[T]) Cancel(ctx Context) error { return exec.Context(ctx).Cancel(&f.branch) }

func (f *Future[T]) future() *exec.Future { return &f.branch }

// Waiter is a [Future] of any type.
type Waiter interface{ future() *exec.Future }

// First waits until one of the futures has finished, with or without an error,
// and returns the index of the earliest. It cancels nothing. For futures of
// different types, call First[Waiter].
func First[F Waiter](ctx Context, futures ...F) (int, error) {
	branches := make([]*exec.Future, len(futures))
	for i, f := range futures {
		branches[i] = f.future()
	}
	return exec.Context(ctx).First(branches...)
}
