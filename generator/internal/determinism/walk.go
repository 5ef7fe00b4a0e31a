package determinism

import (
	"fmt"
	"go/token"
	"slices"
	"strings"
)

// state is a node, and what is known of the way it was reached.
type state struct {
	ref      ref
	recorded bool // inside saga.Record
	hidden   bool // the order or the zone of its result never shows
}

// visit is a state with the shortest chain that leads to it.
type visit struct {
	state
	from *visit
	by   *item // the item of from that leads here
}

// place is an item, in the visit that came upon it.
type place struct {
	in   *visit
	item *item
}

// walk goes breadth first through everything that one node can reach. An interface method reaches
// the methods of the types that the code reached so far puts into interfaces.
type walk struct {
	*checker
	workflow workflow
	found    func(v *visit, it *item, f fault, what string)

	queue       []*visit
	seen        map[state]bool
	converted   map[ref][][]method // by the first of the user's methods, to find repeats
	conversions []place
	invoked     map[string]bool
	invocations []place
}

func (c *checker) newWalk() *walk {
	return &walk{checker: c, seen: map[state]bool{}, converted: map[ref][][]method{}, invoked: map[string]bool{}}
}

func (c *checker) checkWorkflow(wf workflow) {
	w := c.newWalk()
	w.workflow, w.found = wf, w.refuse
	w.run(wf.ref)
}

// varies reports whether the code at r can give different values in different processes.
func (c *checker) varies(r ref) (varies bool) {
	w := c.newWalk()
	w.found = func(*visit, *item, fault, string) { varies = true }
	w.run(r)
	return varies
}

func (w *walk) run(root ref) {
	w.push(&visit{state: state{ref: root}})
	for i := 0; i < len(w.queue); i++ {
		v := w.queue[i]
		n := w.node(v.ref)
		for j := range n.Items {
			w.follow(v, &n.Items[j])
		}
	}
}

func (w *walk) push(v *visit) {
	if !w.seen[v.state] && w.node(v.ref) != nil {
		w.seen[v.state] = true
		w.queue = append(w.queue, v)
	}
}

func (w *walk) follow(v *visit, it *item) {
	recorded := v.recorded || it.Recorded
	switch it.Kind {
	case faultItem:
		if it.Fault.Misuse || !recorded && (it.Fate != returned || !v.hidden) {
			w.found(v, it, it.Fault, it.What)
		}
	case durableItem:
		if recorded {
			w.found(v, it, durableInRecord, it.What)
		}
	case callItem:
		w.call(v, it, it.To)
	case readItem:
		w.read(v, it, recorded)
	case convertItem:
		w.convert(v, it)
	case invokeItem:
		w.invoke(v, it)
	}
}

func (w *walk) call(v *visit, it *item, to ref) {
	recorded := v.recorded || it.Recorded
	switch n := w.node(to); {
	case n == nil:
	case n.Effect != "":
		w.found(v, it, fault{Does: "calls a " + n.Effect + " directly", Fix: n.Instead}, w.label(to))
	case n.Wraps == operation{}:
		w.push(&visit{state{to, recorded, it.Fate == harmless || it.Fate == returned && v.hidden}, v, it})
	case n.Wraps.Kind == opPublish:
		w.found(v, it, publishes, w.label(to))
	case n.Wraps.Kind == opHeartbeat || n.Wraps.Kind == opResume:
		w.found(v, it, usesProgress, w.label(to))
	case recorded:
		w.found(v, it, durableInRecord, w.label(to))
	default:
		if f := w.operationFault(v, it, to, n.Wraps); f != (fault{}) {
			w.found(v, it, f, w.label(to))
		}
	}
}

// operationFault judges a call of the wrapper at to by this workflow.
func (w *walk) operationFault(v *visit, it *item, to ref, op operation) fault {
	wf, home := w.workflow.ref.Name, to.Pkg == w.workflow.ref.Pkg
	switch op.Kind {
	case opContinue:
		if !home || op.Name != w.workflow.stored {
			return fault{Does: "continues as another workflow", Fix: "only " + op.Name + " itself can; run it from here with its generated Child function"}
		}
		if v.from != nil || !it.Tail {
			return fault{Does: "continues from the wrong place", Fix: fmt.Sprintf("write return %s(ctx, …) in the body of %s, outside any helper or closure", to.Name, wf)}
		}
	case opSignal, opState:
		if names := w.graphs[to.Pkg].Declared[op.key()]; home && (slices.Contains(names, wf) || slices.Contains(names, w.workflow.stem)) {
			break
		}
		does, kind := "waits for", "signal"
		if op.Kind == opState {
			does, kind = "sets", "state"
		}
		f := fault{Does: fmt.Sprintf("%s %s %s, which is not declared for it", does, kind, op.Name)}
		if f.Fix = fmt.Sprintf("declare a type with //saga:%s %s in this package", kind, wf); home && op.Kind == opSignal {
			f.Fix = fmt.Sprintf("add %s to the signal's //saga:signal directive", wf)
		}
		return f
	}
	return fault{}
}

// read refuses a variable that something writes, and goes on into the code that gave it its value.
func (w *walk) read(v *visit, it *item, recorded bool) {
	if !recorded && !it.Setup {
		if write, ok := w.writes[it.To]; ok {
			w.found(v, it, w.readsWritten(write), w.label(it.To))
			return
		}
		// Nearly every workflow reads a sentinel, and searching the module for its writers would find none.
		exposed := token.IsExported(it.To.Name) && !strings.HasPrefix(it.To.Name, "Err")
		known := func(r read) bool { return r.Var == it.To }
		if w.workflow.stored != "" && exposed && !slices.ContainsFunc(w.own.Reads, known) {
			w.own.Reads = append(w.own.Reads, read{it.To, w.workflow.ref.Name, w.chain(v, w.label(it.To))})
		}
	}
	variable := &visit{state{ref: it.To, recorded: recorded}, v, it}
	w.push(variable)
	for _, setup := range w.setups[it.To] {
		w.push(&visit{state{ref: setup, recorded: recorded}, variable, &item{}})
	}
}

func (w *walk) convert(v *visit, it *item) {
	if v.recorded || it.Recorded {
		return // only a decoded copy leaves saga.Record
	}
	first := it.Methods[slices.IndexFunc(it.Methods, func(m method) bool { return m.To != ref{} })].To
	if slices.ContainsFunc(w.converted[first], func(ms []method) bool { return slices.Equal(ms, it.Methods) }) {
		return
	}
	w.converted[first] = append(w.converted[first], it.Methods)
	w.conversions = append(w.conversions, place{v, it})
	for _, inv := range w.invocations {
		w.dispatch(inv, place{v, it})
	}
}

func (w *walk) invoke(v *visit, it *item) {
	key := fmt.Sprint(v.recorded || it.Recorded, it.Methods)
	if w.invoked[key] {
		return
	}
	inv := place{v, it}
	w.invoked[key] = true
	w.invocations = append(w.invocations, inv)
	for _, conversion := range w.conversions {
		w.dispatch(inv, conversion)
	}
}

func (w *walk) dispatch(inv, conversion place) {
	if to, ok := dispatch(inv.item.Methods, conversion.item.Methods); ok {
		w.call(inv.in, inv.item, to)
	}
}

func (w *walk) chain(v *visit, what string) string {
	links := []string{what}
	for ; v != nil; v = v.from {
		links = append(links, w.label(v.ref))
	}
	slices.Reverse(links)
	return strings.Join(slices.Compact(links), " → ")
}

// refuse reports a fault at the last place in its chain that the user wrote in this package.
func (w *walk) refuse(v *visit, it *item, f fault, what string) {
	message := fmt.Sprintf("workflow %s %s: %s", w.workflow.ref.Name, f.Does, w.chain(v, what))
	if v.ref.Pkg != w.pkg.Path() && it.At != "" {
		message += " (" + w.where(v.ref.Pkg, it.site) + ")"
	}
	for v.ref.Pkg != w.pkg.Path() || !it.pos.IsValid() {
		if v.from == nil {
			return
		}
		v, it = v.from, v.by
	}
	w.report(reportKey{w.pkg.Path(), it.At, f.Does + f.Fix}, Diagnostic{it.pos, message, f.Fix})
}

// reportKey lets a line have one diagnostic of each kind, however many workflows reach it.
type reportKey struct{ pkg, at, kind string }

func (c *checker) report(key reportKey, d Diagnostic) {
	if !c.reported[key] {
		c.reported[key] = true
		c.diagnostics = append(c.diagnostics, d)
	}
}
