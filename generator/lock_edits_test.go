package generator_test

const (
	book     = "if _, err := BookStep(ctx, Leg{}, 1); err != nil { return err }"
	await    = "if _, err := AwaitOK(ctx, time.Hour); err != nil { return err }"
	twoGos   = "a := saga.Go(ctx, func(ctx saga.Context) (int, error) { return 0, AStep(ctx) })\nb := saga.Go(ctx, func(ctx saga.Context) (int, error) { return 0, BStep(ctx) })\n"
	getA     = "if _, err := a.Get(ctx); err != nil { return err }\n"
	getB     = "if _, err := b.Get(ctx); err != nil { return err }\n"
	helper   = "--\nfunc h(ctx saga.Context) error { A!; B!; return nil }"
	question = "--\n//saga:signal W reply=Answer\ntype Query struct{}\ntype Answer struct{ Text string }"
	sold     = "--\n//saga:event\ntype Sold struct{ N int }"
	refund   = "--\n//saga:workflow\n// undoes\nfunc Refund(saga.Context) error { return nil }"
	table    = "for _, f := range steps { try[f(ctx)]! }\n--\n"
	attempts = "--\nfunc retry(f func() error) (err error) { for range 3 { if err = f(); err == nil { break } }; return err }"
	optional = "--\ntype Opt[T any] struct{ v T }\nfunc (Opt[T]) MarshalJSON() ([]byte, error) { return nil, nil }\nfunc (*Opt[T]) UnmarshalJSON([]byte) error { return nil }\n" +
		"type Seat struct{ Row int32 }\n//saga:signal W\ntype Choice struct{ Seat Opt[map[string]Seat] }"
	tiers = "--\ntype Tier int\nconst (Basic Tier = iota; Gold; Usual = Basic)\ntype Cents int\nconst (Least Cents = 1; Most Cents = 900)\n" +
		"type Zone string\nconst (East Zone = \"e\"; West Zone = \"w\")\n//saga:signal W\ntype Plan struct{ Limits map[Tier][]Cents; Zone Zone }"
	transfer = "try[MoveStep(ctx, 1, 2)]!--\n//saga:step no-undo\nfunc Move(_ context.Context, from, to int) error { return nil }"
	carriers = "--\ntype carrier interface{ send(saga.Context) error }\ntype road struct{}\ntype air struct{}\n" +
		"func (road) send(ctx saga.Context) error { return AStep(ctx) }\nfunc (*air) send(ctx saga.Context) error { return BStep(ctx) }\n" +
		"func ship(ctx saga.Context, c carrier) error { return c.send(ctx) }"
)

var harmlessEdits = []edit{
	{name: "a compensation becomes a workflow", before: book + refund, replace: []string{"//saga:compensate Book\n", "", "// undoes", "//saga:compensate Book"}},
	{name: "a compensation becomes a function", before: "if err := PayStep(ctx); err != nil { return err }--\n//saga:step\nfunc Pay(context.Context) error { return nil }\n" +
		"//saga:workflow\n//saga:compensate Pay\nfunc Refund(saga.Context) error { return nil }\n// undoes\nfunc Void(context.Context) error { return nil }",
		replace: []string{"//saga:compensate Pay\n", "", "// undoes", "//saga:compensate Pay"}},
	{name: "rename an event and keep its stored name", before: "try[EmitSold(ctx, Sold{})]!" + sold, replace: []string{"Sold", "Sale", "//saga:event", "//saga:event name=Sold"}},
	{name: "add to an event", before: "A!" + sold, replace: []string{"N int }", "N, M int }"}},
	{name: "remove an event", before: "A!" + sold, after: "A!"},
	{name: "set retries at the call", before: "A!", after: "try[AStep(saga.WithRetry(ctx, saga.RetryPolicy{Attempts: 2}))]!"},
	{name: "refuse in place of a reply", before: "_, r, err := AwaitQuery(ctx, 1); if err != nil { return err }; r.Send(ctx, Answer{})" + question, replace: []string{"Send(ctx, Answer{})", "Refuse(ctx, ErrNo)"}},
	{name: "rename a variable and a helper", before: "try[h(ctx)]!" + helper, replace: []string{"h(ctx", "both(c", "ctx", "c"}},
	{name: "move code into a helper", before: "A!; B!; C!", after: "try[h(ctx)]!; C!" + helper},
	{name: "move code out of a helper", before: "try[h(ctx)]!; C!" + helper, after: "A!; B!; C!"},
	{name: "a helper that wraps its errors", before: "A!; B!; C!; D!", after: `if _, err := h(ctx); err != nil { return err }; D!--
func h(ctx saga.Context) (n int, err error) {
	defer note(&err)
	if err = AStep(ctx); err != nil { return 0, fmt.Errorf("a: %w", err) }
	if err = BStep(ctx); errors.Is(err, ErrNo) { return 0, Late{} } else if err != nil { return 0, wrap(err) }
	return 1, CStep(ctx)
}
func wrap(err error) error { if err == nil { return nil }; return errors.Join(ErrNo, err) }
func note(err *error) { if *err != nil { *err = fmt.Errorf("h: %w", *err) } }`},
	{name: "a helper that tests errors through another", before: "A!; B!; C!", after: `try[h(ctx)]!; C!--
func h(ctx saga.Context) error {
	err := AStep(ctx)
	if late(err) { return err }
	switch err.(type) { case Late: return err }
	if err == ErrNo { return err }
	if err != nil { return err }
	return BStep(ctx)
}
func late(err error) bool { _, ok := errors.AsType[Late](err); return ok }`},
	{name: "a helper that says whether to go on", before: "A!; if in.X { return nil }; B!; C!", after: `if done, err := h(ctx, in.X); err != nil || done { return err }; C!--
func h(ctx saga.Context, x bool) (bool, error) {
	if err := AStep(ctx); err != nil || x { return x, err }
	return false, BStep(ctx)
}`},
	{name: "a helper that returns an enumeration", before: "if in.X { A!; C! } else { B!; D! }", after: `way, err := h(ctx, in.X)
if err != nil { return err }
switch way { case left: C!; case right: D! }--
type side int
const (left side = iota; right)
func h(ctx saga.Context, x bool) (side, error) { if x { return left, AStep(ctx) }; return right, BStep(ctx) }`},
	{name: "a helper with a constant flag", before: "A!; B!; A!", after: "try[h(ctx, true)]!; try[h(ctx, false)]!--\nfunc h(ctx saga.Context, b bool) error { A!; if b { B! }; return nil }"},
	{name: "move code into a closure", before: "A!; B!; C!", after: "f := func() error { A!; return BStep(ctx) }; try[f()]!; C!"},
	{name: "move code into a method", before: "A!; B!", after: "r := &runner{ctx}; try[r.run()]!--\ntype runner struct{ ctx saga.Context }\nfunc (r *runner) run() error { ctx := r.ctx; A!; return BStep(ctx) }"},
	{name: "pass a step to another package's helper", before: "A!; A!; B!", after: "try[shared.Twice(ctx, AStep)]!; B!"},
	{name: "call another package's step through its helper", before: "try[shared.AStep(ctx)]!", after: "try[shared.Once(ctx)]!"},
	{name: "turn a sequence into a table", before: "A!; B!; C!", after: table + "var steps = []func(saga.Context) error{AStep, BStep, CStep}"},
	{name: "add to a table under a guard", before: "A!", after: "version=2 steps := []func(saga.Context) error{AStep}; if saga.Since(ctx, 2) { steps = append(steps, BStep) }; " + table},
	{name: "fill a table under a guard", before: "A!", after: "version=2 A!; var steps []func(saga.Context) error; if saga.Since(ctx, 2) { steps = append(steps, BStep) }; " + table},
	{name: "a table of structs", before: "A!; B!", after: `for _, s := range []struct{ do, other func(saga.Context) error }{{AStep, CStep}, {do: BStep}} { try[s.do(ctx)]! }`},
	{name: "call through an interface", before: "A!; B!", after: "try[ship(ctx, road{})]!; try[ship(ctx, &air{})]!" + carriers},
	{name: "a generic helper", before: "_ = saga.Record(ctx, func() Leg { return Leg{} })", after: "_ = once(ctx, Leg{})--\nfunc once[T any](ctx saga.Context, v T) T { return saga.Record(ctx, func() T { return v }) }"},
	{name: "move a retry loop into a helper", before: "for range 3 { if err = AStep(ctx); err == nil { break } }; if err != nil { return err }; B!", after: "try[retry(func() error { return AStep(ctx) })]!; B!" + attempts},
	{name: "invert a condition", before: "if in.X { A! } else { B! }; C!", after: "if !in.X { B! } else { A! }; C!"},
	{name: "return early", before: "A!; if in.X { B!; C! }", after: "A!; if !in.X { return nil }; B!; C!"},
	{name: "chain on success", before: "A!; B!; C!", after: "err = AStep(ctx); if err == nil { err = BStep(ctx) }; if err != nil { return err }; C!"},
	{name: "if to switch", before: "if in.N == 1 { A! } else if in.N == 2 { B! } else { C! }; D!", after: "switch in.N { default: C!; case 2: B!; case 1: A! }; D!"},
	{name: "for to range", before: "for i := 0; i < len(in.Legs); i++ { A! }; B!", after: "for range slices.Values(in.Legs) { A! }; B!"},
	{name: "goto to for", before: "again:\nA!; if in.X { goto again }; B!", after: "for { A!; if !in.X { break } }; B!"},
	{name: "keep a condition in a variable", before: "if in.X { A! }; if in.X { B! }", after: "x := in.X; if x { A! }; if x { B! }"},
	{name: "hoist what both arms do", before: "if in.X { A!; B! } else { A!; C! }", after: "A!; if in.X { B! } else { C! }"},
	{name: "add branches with no operation", before: "A!; B!", after: "if in.N < 0 { return ErrNo }; A!; for _, l := range in.Legs { if l.City == \"\" { continue }; saga.Logger(ctx).Info(l.City) }; B!"},
	{name: "add a recursive evaluator with a table of functions", before: "A!; B!", after: `A!; if eval(&rule{}, func(n int) int { return n }) > 0 { return ErrNo }; B!--
type rule struct { op string; x, y *rule; adjust func(int) int }
var ops = map[string]func(a, b int) int{"+": func(a, b int) int { return a + b }}
func eval(r *rule, f func(int) int) int {
	if r == nil { return f(0) }
	r.adjust = func(n int) int { return eval(r.x, f) + n }
	return ops[r.op](eval(r.x, r.adjust), eval(r.y, func(n int) int { return f(eval(r.y, f)) }))
}`},
	{name: "add a check inside a scope", before: "try[saga.Scope(ctx, func(ctx saga.Context) error { return AStep(ctx) })]!", after: "try[saga.Scope(ctx, func(ctx saga.Context) error { if in.X { return ErrNo }; return AStep(ctx) })]!"},
	{name: "add a recursive helper with no operation", before: "A!", after: "log(ctx, 3); A!--\nfunc log(ctx saga.Context, n int) { if n > 0 { saga.Logger(ctx).Info(\"n\"); log(ctx, n-1) } }"},
	{name: "publish state, shield, and change arguments", before: book + ";" + await, after: "SetProgress(ctx, Progress{1}); ctx = saga.Shield(ctx);" + book + ";" + await, replace: []string{"Leg{}, 1", "Leg{saga.RunID(ctx)}, 2", "ctx, time.Hour", "ctx, saga.Forever"}},
	{name: "keep futures in a slice", before: twoGos + getA + getB, after: twoGos + "for _, f := range []*saga.Future[int]{a, b} { if _, err := f.Get(ctx); err != nil { return err } }"},
	{name: "change retry options", before: book, replace: []string{"timeout=1s", "timeout=1h attempts=3 idempotent"}},
	{name: "add and reorder fields", before: book, replace: []string{"{ City string }", "{ Via []Leg; City string }", "{ Days int }", "{ Days, Hours int }"}},
	{name: "add to what a generic marshaler holds", before: "A!" + optional, replace: []string{"Row int32", "Row, Deck int64", "Opt[", "Maybe["}},
	{name: "move a deferred call's argument into a variable", before: "defer fmt.Println(saga.Now(ctx)); A!", after: "began := saga.Now(ctx); defer fmt.Println(began); A!"},
	{name: "add a constant at the end, and change a default and a quantity", before: "A!" + tiers, replace: []string{"Gold;", "Gold; Platinum;", "= Basic", "= Gold", "900", "950"}},
	{name: "rename constants and their type, and leave a gap", before: "A!" + tiers, replace: []string{"Tier", "Level", "Basic Level", "_ Level", "; Usual = Basic", "", "East", "Orient"}},
	{name: "renumber constants that are not stored", before: "A!" + tiers + "\ntype side int\nconst (left side = iota; right)", replace: []string{"; right", "; middle; right"}},
	{name: "rename arguments", before: transfer, replace: []string{"from, to", "source, to"}},
	{name: "rename a type", before: book, replace: []string{"Ticket", "Pass"}},
	{name: "rename a field but not its key", before: book, replace: []string{"City string", "Town string `json:\"City\"`"}},
	{name: "embed a field", before: book, replace: []string{"{ City string }", "{ place }\ntype place struct{ City string }"}},
	{name: "widen a field", before: book, replace: []string{"int32", "*int64"}},
	{name: "rename a step and an error but not their stored names", before: "A!", replace: []string{"no-undo\nfunc A(", "no-undo name=A\nfunc E(", "AStep", "EStep", "rejection\nvar ErrNo", "rejection name=ErrNo\nvar ErrNever"}},
	{name: "change a step that is not called", before: "A!", replace: []string{"seats int", "seats string"}},
	{name: "give a step a compensation", before: "A!", replace: []string{"//saga:step no-undo\nfunc A(", "//saga:compensate A\nfunc UndoA(context.Context) error { return nil }\n\n//saga:step\nfunc A("}},
	{name: "stop testing for a library's error", before: "if err := AStep(ctx); !errors.Is(err, errors.ErrUnsupported) { return err }; B!", after: "A!; B!"},
	{name: "add a step under Since", before: "A!; B!", after: "version=2 A!; if saga.Since(ctx, 2) { C! }; B!"},
	{name: "replace a step under Patched", before: "A!; B!", after: "version=2 if saga.Patched(ctx, 2) { C! } else { A! }; B!"},
	{name: "a guard in a variable and a helper", before: "A!; B!", after: "version=2 v2 := isNew(ctx) && in.X; A!; if v2 { C! }; B!; if !v2 { return nil }; D!--\nfunc isNew(ctx saga.Context) bool { return saga.Since(ctx, 2) }"},
	{name: "test later what only a guard sets", before: "A!; B!", after: "version=2 var f *saga.Future[int]; asked := false\nif saga.Since(ctx, 2) { f = saga.Go(ctx, func(ctx saga.Context) (int, error) { return 0, CStep(ctx) }); asked = in.X }\nA!; if asked { D! }; B!; if f != nil { try[f.Cancel(ctx)]! }"},
	{name: "a guard and a call in one variable", before: "A!; B!", after: "version=2 extra := saga.Since(ctx, 2) && slices.Contains(in.Legs, Leg{}); A!; if extra { C! }; B!"},
	{name: "add a branch under Since", before: twoGos + getA + getB, after: "version=2 if saga.Since(ctx, 2) { c := saga.Go(ctx, func(ctx saga.Context) (int, error) { return 0, CStep(ctx) }); try[c.Cancel(ctx)]! }\n" + twoGos + getA + getB},
	{name: "a guard in a variable that branches read", before: "for range in.Legs { f := saga.Go(ctx, func(ctx saga.Context) (int, error) { return 0, AStep(ctx) }); try[f.Cancel(ctx)]! }", after: "version=2 for range in.Legs { var v2 bool; v2 = saga.Since(ctx, 2); f := saga.Go(ctx, func(ctx saga.Context) (int, error) { if v2 { return 0, BStep(ctx) }; return 0, AStep(ctx) }); try[f.Cancel(ctx)]! }"},
	{name: "keep Patched's answer", before: "version=2 if saga.Patched(ctx, 2) { A! }; B!; if saga.Patched(ctx, 2) { C! }", after: "version=2 if saga.Patched(ctx, 2) { A!; B!; C! } else { B! }"},
	{name: "raise oldest and delete the old branch", before: "version=2 if saga.Patched(ctx, 2) { A! } else {" + book + "}", after: "version=2 oldest=2 A!", replace: []string{"seats int", "seats string"}},
	{name: "drop every locked version", before: "A!", after: "version=2 oldest=2 B!", replace: []string{"int32", "string"}},
	{name: "versions that are dates", before: "version=20270101 A!", after: "version=20270315 A!; if saga.Since(ctx, 20270315) { B! }"},
}

var breakingEdits = []edit{
	{name: "add a step", before: "A!; B!", after: "A!; C!; B!", breaks: "step C is added after step A"},
	{name: "add a step at the end", before: "A!", after: "A!; B!", breaks: "if saga.Since(ctx, 2) { /* step B */ }"},
	{name: "add a step in a branch", before: "A!; B!", after: "A!; if in.X { C! }; B!", breaks: "step C is added after step A"},
	{name: "add a step on failure", before: "A!; B!", after: "if err := AStep(ctx); err != nil { return errors.Join(err, CStep(ctx)) }; B!", breaks: "step C is added"},
	{name: "add a deferred step", before: "A!", after: "defer func() { err = errors.Join(err, CStep(ctx)) }(); A!", breaks: "step C is added after step A"},
	{name: "remove a step", before: "A!; B!; C!", after: "A!; C!", breaks: "if !saga.Since(ctx, 2) { /* step B */ }"},
	{name: "call a step once more", before: "A!; B!; C!", after: "A!; C!; B!; C!", breaks: "step C is added after step A"},
	{name: "call a step once less", before: "A!; C!; B!; C!", after: "A!; B!; C!", breaks: "step C is removed after step A"},
	{name: "reorder a table that a condition adds to", before: "steps := []func(saga.Context) error{AStep, BStep}; if in.X { steps = append(steps, CStep) }; " + table, replace: []string{"AStep, BStep", "BStep, AStep"}, breaks: "step B is moved"},
	{name: "swap steps", before: "A!; B!", after: "B!; A!", breaks: "step B is moved to the place of step A at the start"},
	{name: "rename a step", before: "A!", replace: []string{"func A(", "func E(", "AStep", "EStep"}, breaks: "name=A"},
	{name: "use another package's step of the same name", before: "A!", after: "try[shared.AStep(ctx)]!", breaks: "step example.com/app/shared.A takes the place of step A"},
	{name: "make a step conditional", before: "A!; B!", after: "if in.X { A! }; B!", breaks: "step B"},
	{name: "put a step in a loop", before: "A!; B!", after: "for { A!; if in.X { break } }; B!", breaks: "step A is added after step A"},
	{name: "move a step out of a loop", before: "for range in.Legs { A!; B! }", after: "for range in.Legs { A! }; B!", breaks: "step B"},
	{name: "edit a helper", before: "try[h(ctx)]!" + helper, replace: []string{"BStep", "CStep"}, breaks: "step C takes the place of step B after step A"},
	{name: "a helper that swallows an error", before: "A!; B!; C!", after: "try[h(ctx)]!; C!--\nfunc h(ctx saga.Context) error { if err := AStep(ctx); err != nil { return ignore(err) }; return BStep(ctx) }\nfunc ignore(err error) error { if errors.Is(err, ErrNo) { return nil }; return err }", breaks: "step C"},
	{name: "edit a closure that is passed on", before: "try[retry(func() error { return AStep(ctx) })]!" + attempts, replace: []string{"AStep", "BStep"}, breaks: "step B takes the place of step A"},
	{name: "edit a closure that a library calls", before: "if slices.ContainsFunc(in.Legs, func(Leg) bool { return AStep(ctx) != nil }) { return ErrNo }", replace: []string{"AStep", "BStep"}, breaks: "step B takes the place of step A"},
	{name: "edit a closure kept in a field", before: "var p plan; p.add(func() error { return AStep(ctx) }); try[p.run()]!--\ntype plan struct{ fs []func() error }\nfunc (p *plan) add(f func() error) { p.fs = append(p.fs, f) }\nfunc (p *plan) run() error { for _, f := range p.fs { try[f()]! }; return nil }", replace: []string{"AStep", "BStep"}, breaks: "step B takes the place of step A"},
	{name: "edit a step behind a flag that a branch sets", before: "seen := false; f := saga.Go(ctx, func(ctx saga.Context) (int, error) { seen = true; return 0, nil }); try[f.Cancel(ctx)]!; if seen { A! }", replace: []string{"AStep", "BStep"}, breaks: "step B takes the place of step A"},
	{name: "edit a step behind a flag set through a pointer", before: "var seen bool; p := &seen; seen = false; *p = true; if seen { A! }", replace: []string{"AStep", "BStep"}, breaks: "step B takes the place of step A"},
	{name: "edit an iterator", before: "for range pages(ctx) { C! }--\nfunc pages(ctx saga.Context) func(func(int) bool) { return func(yield func(int) bool) { for AStep(ctx) == nil && yield(0) {} } }", replace: []string{"AStep", "BStep"}, breaks: "step B takes the place of step A"},
	{name: "edit a recursive helper", before: "try[h(ctx, 3)]!--\nfunc h(ctx saga.Context, n int) error { if n == 0 { return nil }; A!; try[h(ctx, n-1)]!; return BStep(ctx) }", replace: []string{"return BStep", "return CStep"}, breaks: "step C takes the place of step B"},
	{name: "reorder a table", before: table + "var steps = []func(saga.Context) error{AStep, BStep}", replace: []string{"AStep, BStep", "BStep, AStep"}, breaks: "step B is moved"},
	{name: "edit a map of steps", before: "f := steps[in.N]; try[f(ctx)]!--\nvar steps = map[int32]func(saga.Context) error{1: AStep, 2: BStep}", replace: []string{"BStep", "CStep"}, breaks: "step C takes the place of step B"},
	{name: "use another implementation", before: "try[ship(ctx, road{})]!" + carriers, replace: []string{"ctx, road{}", "ctx, &air{}"}, breaks: "step B takes the place of step A"},
	{name: "edit a method behind an embedded interface", before: "try[ship(ctx, struct{ carrier }{road{}})]!; try[ship(ctx, via{road{}})]!" + carriers + "\ntype via struct{ carrier }", replace: []string{"AStep", "CStep"}, breaks: "step C takes the place of step A"},
	{name: "edit a step that is short-circuited", before: "bad := in.X && AStep(ctx) != nil; B!; if bad { return ErrNo }", replace: []string{"in.X && ", ""}, breaks: "step B is removed at the start"},
	{name: "edit a step behind a flag that a stored closure sets", before: "var h hooks; seen := false; h.set(func() { seen = true }); h.f(); if seen { A! }--\ntype hooks struct{ f func() }\nfunc (h *hooks) set(f func()) { h.f = f }", replace: []string{"AStep", "BStep"}, breaks: "step B takes the place of step A"},
	{name: "edit a step behind a list of errors", before: "var errs problems; if in.X { errs = append(errs, \"x\") }; if errs != nil { return errs }; A!--\ntype problems []string\nfunc (problems) Error() string { return \"\" }", replace: []string{"AStep", "BStep"}, breaks: "step B takes the place of step A"},
	{name: "move a deferred call that reads the time", before: "defer fmt.Println(saga.Now(ctx)); A!", after: "try[func() error { defer func() { fmt.Println(saga.Now(ctx)) }(); return AStep(ctx) }()]!", breaks: "step A is moved to the place of saga.Now"},
	{name: "edit what makes a deferred function", before: "defer hold(ctx)(); B!--\nfunc hold(ctx saga.Context) func() { _ = AStep(ctx); return func() { _ = CStep(ctx) } }", after: "defer func() { _ = AStep(ctx); _ = CStep(ctx) }(); B!", breaks: "step B is moved to the place of step A"},
	{name: "defer a step in a loop", before: "defer func() { _ = BStep(ctx) }(); A!", after: "for { defer func() { _ = BStep(ctx) }(); if in.X { break } }; A!", breaks: "step B is added after step B"},
	{name: "edit a step behind a flag that a deferred call sets", before: "if h() { A! }--\nfunc h() (ok bool) { defer raise(&ok); return false }\nfunc raise(b *bool) { *b = true }", replace: []string{"AStep", "BStep"}, breaks: "step B takes the place of step A"},
	{name: "call the runtime as generated code does", before: "A!", after: "A!; if _, err := bind.Call[int](ctx, SagaPackage, \"Z\"); err != nil { return err }", replace: []string{`"errors"`, `"errors"; "github.com/sagagen/sagagen/runtime/bind"`}, breaks: "a call of an unknown function is added"},
	{name: "retype what a generic marshaler holds", before: "A!" + optional, replace: []string{"Row int32", "Row string"}, breaks: "Seat.Row changes from int32 to string"},
	{name: "give a generic marshaler another argument", before: "A!" + optional, replace: []string{"map[string]Seat", "int"}, breaks: "Choice.Seat changes"},
	{name: "edit a step behind a library's Error method", before: "try[csv.NewWriter(nil).Error()]!; A!", replace: []string{"AStep", "BStep"}, breaks: "step B takes the place of step A"},
	{name: "edit a branch's step behind a flag that is set after it starts", before: "stop := false\nf := saga.Go(ctx, func(ctx saga.Context) (int, error) { for !stop { if err := AStep(ctx); err != nil { return 0, err } }; return 0, BStep(ctx) })\nD!; stop = true; _, err = f.Get(ctx); return err", replace: []string{"BStep", "CStep"}, breaks: "step C takes the place of step B"},
	{name: "add a sleep", before: "A!", after: "try[saga.Sleep(ctx, 1)]!; A!", breaks: "saga.Sleep is added at the start"},
	{name: "read the time", before: "A!", after: "saga.Logger(ctx).Info(fmt.Sprint(saga.Now(ctx))); A!", breaks: "saga.Now is added"},
	{name: "remove a wait", before: await + "; A!", after: "A!", breaks: "the wait for OK is removed"},
	{name: "send a signal", before: "A!", after: "A!; try[SignalWOK(ctx, \"id\", OK{})]!", breaks: "the sending of W.OK is added"},
	{name: "emit an event", before: "A!", after: "A!; try[EmitSold(ctx, Sold{})]!--\n//saga:event\ntype Sold struct{ N int }", breaks: "event Sold is added"},
	{name: "wait for a question", before: "A!" + question, after: "A!; if _, _, err := AwaitQuery(ctx, 1); err != nil { return err }" + question, breaks: "the wait for Query is added"},
	{name: "insert a constant", before: "A!" + tiers, replace: []string{"Gold;", "Silver; Gold;"}, breaks: "stored constant Gold changes from 1 to 2"},
	{name: "insert a constant and rename its type", before: "A!" + tiers, replace: []string{"Gold;", "Silver; Gold;", "Tier", "Level"}, breaks: "stored constant Gold changes from 1 to 2"},
	{name: "remove the first constant", before: "A!" + tiers, replace: []string{"Basic Tier = iota; Gold; Usual = Basic", "Gold Tier = iota; Platinum"}, breaks: "stored constant Gold changes from 1 to 0"},
	{name: "respell a constant", before: "A!" + tiers, replace: []string{`"w"`, `"west"`}, breaks: "stored constant West changes from 'w' to 'west'"},
	{name: "swap two arguments of one type", before: transfer, replace: []string{"from, to", "to, from"}, breaks: "argument from of step Move moves from place 1 to 2"},
	{name: "rename an event", before: "A!" + sold, replace: []string{"Sold", "Sale"}, breaks: "event Sold is renamed to Sale"},
	{name: "retype an event", before: "A!" + sold, replace: []string{"N int }", "N string }"}, breaks: "Sold.N changes from int to string, which breaks the subscribers"},
	{name: "retype an event with a subscriber", before: "A!" + sold + "\n//saga:workflow\n//saga:subscribe\nfunc OnSold(saga.Context, Sold) error { return nil }", replace: []string{"N int }", "N string }"}, breaks: "runs of OnSold"},
	{name: "retype a reply", before: "A!" + question, replace: []string{"Text string", "Text int"}, breaks: "Answer.Text changes"},
	{name: "retype a step's progress", before: "A!--\n//saga:progress A\ntype Offset struct{ Row int }", replace: []string{"Row int", "Row string"}, breaks: "Offset.Row changes"},
	{name: "add a commit", before: "A!; B!", after: "A!; saga.Commit(ctx); B!", breaks: "saga.Commit is added"},
	{name: "add an escalation", before: "A!", after: "A!; try[saga.Escalate(ctx, \"why\")]!", breaks: "saga.Escalate is added"},
	{name: "continue", before: "A!", after: "A!; if in.X { return ContinueW(ctx, in) }", breaks: "the continuation of W is added"},
	{name: "detach a child", before: "try[SubChild(ctx)]!", after: "opts := []saga.ChildOption{saga.ChildID(\"x\"), saga.Detached()}; try[SubChild(ctx, opts...)]!", breaks: "detached child Sub takes the place of child Sub"},
	{name: "move a step into a scope", before: "try[saga.Scope(ctx, AStep)]!; B!", after: "try[saga.Scope(ctx, h)]!" + helper, breaks: "step B is added after step A"},
	{name: "wait in another order", before: twoGos + getA + getB, after: twoGos + getB + getA, breaks: "Get (of the branch with step B) is moved"},
	{name: "reorder First", before: twoGos + "if _, err := saga.First(ctx, a, b); err != nil { return err }", replace: []string{"ctx, a, b", "ctx, b, a"}, breaks: "saga.First"},
	{name: "rename a field", before: book, replace: []string{"City", "Town"}, breaks: "`json:\"City\"`"},
	{name: "change a field's key", before: book, replace: []string{"ID string", "ID string `json:\"id\"`"}, breaks: "Ticket.ID is renamed to id"},
	{name: "remove a field", before: "A!", replace: []string{"X, Y", "X"}, breaks: "In.Y is removed"},
	{name: "retype a field", before: "A!", replace: []string{"int32", "string"}, breaks: "In.N changes from int32 to string"},
	{name: "narrow a field", before: "A!", replace: []string{"int32", "uint32"}, breaks: "In.N changes from int32 to uint32"},
	{name: "drop a step's argument", before: "if _, err := SeatStep(ctx, 1, true); err != nil { return err }--\n//saga:step readonly\nfunc Seat(_ context.Context, n int, b bool) (int, error) { return 0, nil }", replace: []string{"n int, b bool", "b bool", "1, true", "true"}, breaks: "arguments of step Seat changes from 2 to 1"},
	{name: "retype a step's argument", before: book, replace: []string{"seats int", "seats float64"}, breaks: "argument 2 of step Book changes from int to float64"},
	{name: "retype a signal", before: "A!", replace: []string{"By string", "By []string"}, breaks: "OK.By changes"},
	{name: "retype the state", before: "A!", replace: []string{"struct{ Done int }", "string"}, breaks: "state Progress changes from Progress to string"},
	{name: "retype a recorded value", before: "_ = saga.Record(ctx, func() int { return 1 })", after: "_ = saga.Record(ctx, time.Now)", breaks: "saga.Record changes from int to time.Time"},
	{name: "retype an error's field", before: "A!", replace: []string{"Days int", "Days string"}, breaks: "Late.Days changes"},
	{name: "rename an error", before: "A!", replace: []string{"ErrNo", "ErrNever"}, breaks: "error ErrNo is renamed to ErrNever"},
	{name: "remove a probe", before: book, replace: []string{"//saga:probe Book\n", ""}, breaks: "step Book loses its probe Find"},
	{name: "remove a compensation", before: book, replace: []string{"//saga:compensate Book\n", "", "timeout=1s", "no-undo"}, breaks: "step Book loses its compensation Unbook"},
	{name: "rename a workflow", before: "A!", replace: []string{"func Sub(", "func Minor("}, breaks: "name=Sub"},
	{name: "guard a change without raising the version", before: "version=2 A!", after: "version=2 A!; if saga.Since(ctx, 2) { B! }", breaks: "raise version= to 3"},
	{name: "edit what Patched guards", before: "version=2 if saga.Patched(ctx, 2) { A! }; B!", replace: []string{"AStep", "CStep"}, breaks: "step C takes the place of step A"},
	{name: "Patched to Since", before: "version=2 if saga.Patched(ctx, 2) { A! }; B!", replace: []string{"Patched", "Since"}, breaks: "saga.Patched(ctx, 2) is removed"},
	{name: "retype what only the current version stores", before: "version=2 if saga.Patched(ctx, 2) {" + book + "}", replace: []string{"ID string", "ID int"}, breaks: "Ticket.ID changes"},
	{name: "raise the version without a guard", before: "A!", after: "version=2 A!; B!", breaks: "if saga.Since(ctx, 2)", older: true},
	{name: "guard the wrong side", before: "A!", after: "version=2 if saga.Since(ctx, 2) { A! } else { B! }", breaks: "runs of W version 1", older: true},
	{name: "move a guard", before: "version=2 A!; if saga.Since(ctx, 2) { B! }; C!", after: "version=2 A!; if saga.Since(ctx, 2) { B!; C! }", breaks: "step C is removed", older: true},
	{name: "renumber a guard", before: "version=3 if saga.Since(ctx, 2) { A! }; B!", replace: []string{"ctx, 2", "ctx, 3"}, breaks: "runs of W version 2", older: true},
	{name: "delete a guard without raising oldest", before: "version=2 if saga.Since(ctx, 2) { A! }; B!", after: "version=2 A!; B!", breaks: "raise oldest=", older: true},
	{name: "retype what an older version stores", before: "version=2 " + book, replace: []string{"ID string", "ID int"}, breaks: "runs of W version 1", older: true},
	{name: "lower the version", before: "version=2 A!", after: "A!", breaks: "lowers version= from 2 to 1", older: true},
	{name: "lower oldest", before: "version=2 oldest=2 A!", after: "version=2 A!", breaks: "lowers oldest= from 2 to 1", older: true},
}
