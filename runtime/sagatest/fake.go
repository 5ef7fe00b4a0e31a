package sagatest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
)

// caller is the type of [exec.Func]'s Call.
type caller = func(context.Context, exec.Input) (out any, found bool, err error)

// Fake replaces a step, probe or compensation with a function of the same type.
// Its directive still applies. Call it after RegisterSagas:
//
//	sagatest.Fake(env, p.BookHotel, func(context.Context, Trip) (Room, error) { return Room{}, ErrSoldOut })
//
// The fake of a transactional function gets a nil transaction unless the Env has a database.
func Fake[F any](env *Env, fn, fake F) {
	env.t.Helper()
	env.fake(env.find("Fake", fn), fake)
}

// FakeNamed is [Fake] for a function that is unexported or whose directive has name=.
// The fake's type is checked when the test runs.
func FakeNamed(env *Env, name string, fake any) {
	env.t.Helper()
	env.fake(env.find("FakeNamed", name), fake)
}

func (e *Env) fake(f function, fake any) {
	e.t.Helper()
	v := reflect.ValueOf(fake)
	if err := f.fits(v); err != nil {
		e.t.Fatalf("sagatest: %T cannot stand for %s %s: %v", fake, f.role, f.Name, err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.fakes[f.Func] = func(ctx context.Context, in exec.Input) (any, bool, error) { return f.call(ctx, v, in) }
}

// function is a registered step, probe or compensation.
type function struct {
	*exec.Func
	step *exec.Step
	role history.Role
}

// find returns the function that fn is or names, or ends the test.
func (e *Env) find(caller string, fn any) function {
	e.t.Helper()
	pkg, name := nameOf(fn)
	var found []function
	var known []string
	for _, step := range e.client.Env().Registry.Steps {
		for role, f := range step.Funcs {
			if f == nil || f.Workflow != 0 {
				continue
			}
			known = append(known, f.Name)
			if f.Name == name && (pkg == "" || pkg == step.Package || pkg == "main" || step.Package == "main") || step.Package+"."+f.Name == name {
				found = append(found, function{f, step, history.Role(role)})
			}
		}
	}
	slices.Sort(known)
	switch {
	case name == "":
		e.t.Fatalf("sagatest: %s takes a step, probe or compensation, or its name, and got %T", caller, fn)
	case len(known) == 0:
		e.t.Fatalf("sagatest: %s(%s): nothing is registered: call RegisterSagas first", caller, name)
	case len(found) == 0:
		e.t.Fatalf("sagatest: %s: %s is not a registered step, probe or compensation. If its directive has name=, give that as a string. There are: %s",
			caller, name, strings.Join(known, ", "))
	case len(found) > 1:
		e.t.Fatalf("sagatest: %s: %d functions are called %s: write it as %q", caller, len(found), name, found[0].step.Package+"."+name)
	}
	return found[0]
}

// nameOf takes apart a symbol such as example.com/booking.(*Providers).BookHotel-fm.
func nameOf(fn any) (pkg, name string) {
	v := reflect.ValueOf(fn)
	if v.Kind() == reflect.String {
		return "", v.String()
	}
	if v.Kind() != reflect.Func || v.IsNil() {
		return "", ""
	}
	symbol := strings.TrimSuffix(runtime.FuncForPC(v.Pointer()).Name(), "-fm")
	dir := strings.LastIndex(symbol, "/") + 1
	base, _, _ := strings.Cut(symbol[dir:], ".")
	pkg, _ = url.PathUnescape(symbol[:dir] + base) // The linker escapes dots, and nothing wrongly.
	return pkg, symbol[strings.LastIndex(symbol, ".")+1:]
}

var txTypes = map[exec.TxKind]reflect.Type{exec.PgxTx: reflect.TypeFor[pgx.Tx](), exec.SQLTx: reflect.TypeFor[*sql.Tx]()}

// fits checks all of a fake's type that the registry knows. The arguments are checked at each call.
func (f function) fits(fake reflect.Value) error {
	if fake.Kind() != reflect.Func || fake.IsNil() {
		return errors.New("it is not a function")
	}
	t := fake.Type()
	for _, v := range slices.Concat(slices.Collect(t.Ins()), slices.Collect(t.Outs())) {
		if _, message := v.MethodByName("ProtoReflect"); message {
			return fmt.Errorf("%v is stored as a sagaproto.Message[%[1]v]: use FakeNamed, with that type in its place", v)
		}
	}
	in, out := []reflect.Type{reflect.TypeFor[context.Context]()}, []reflect.Type{}
	if f.Tx != exec.NoTx {
		in = append(in, txTypes[f.Tx])
	}
	switch {
	case f.role == history.Undo && t.NumOut() == 2:
		out = append(out, t.Out(0))
	case f.role != history.Undo && f.step.Out != reflect.TypeFor[bind.None]():
		out = append(out, f.step.Out)
	}
	if f.role == history.Probe {
		out = append(out, reflect.TypeFor[bool]())
	}
	out = append(out, reflect.TypeFor[error]())
	if t.NumIn() < len(in) || !slices.Equal(slices.Collect(t.Ins())[:len(in)], in) {
		return fmt.Errorf("its parameters must begin with %v", in)
	}
	if !slices.Equal(slices.Collect(t.Outs()), out) {
		return fmt.Errorf("it must return %v", out)
	}
	return nil
}

// call does for a fake what generated code does for the real function.
func (f function) call(ctx context.Context, fake reflect.Value, in exec.Input) (out any, found bool, err error) {
	t, args := fake.Type(), []reflect.Value{reflect.ValueOf(ctx)}
	if in.Tx != nil {
		args = append(args, reflect.ValueOf(in.Tx))
	} else if f.Tx != exec.NoTx {
		args = append(args, reflect.Zero(txTypes[f.Tx]))
	}
	params := slices.Collect(t.Ins())[len(args):]
	n := len(params)
	takesResult := f.role == history.Undo && n > 0 && params[n-1] == f.step.Out && (n == 1 || n == len(in.Args)+1)
	if takesResult {
		n--
	}
	if n != len(in.Args) && (n > 0 || f.role == history.Do) {
		panic(fmt.Sprintf("sagatest: the fake of %s takes %d arguments, and step %s has %d", f.Name, n, f.step.Name.Name, len(in.Args)))
	}
	for i, param := range params {
		v := reflect.New(param)
		if i < n {
			in.Arg(i, v.Interface())
		} else {
			in.StepResult(v.Interface())
		}
		args = append(args, v.Elem())
	}
	var results []reflect.Value
	if t.IsVariadic() {
		results = fake.CallSlice(args)
	} else {
		results = fake.Call(args)
	}
	last := len(results) - 1
	err, _ = results[last].Interface().(error)
	if found = true; f.role == history.Probe {
		last--
		found = results[last].Bool()
	}
	if last > 0 {
		v := reflect.New(t.Out(0))
		v.Elem().Set(results[0])
		out = v.Interface()
	}
	return out, found, err
}
