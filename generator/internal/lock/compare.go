package lock

import (
	"cmp"
	"fmt"
	"go/token"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/diag"
	"github.com/sagagen/sagagen/generator/internal/flow"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// Compare reports each way in which now, the lock built from p, would break a
// run that old describes. accept waives breaks of a workflow's current version.
func Compare(old, now *Lock, p *model.Package, accept bool, report *diag.List) {
	c := &comparison{old: old, now: now, pkg: p, users: p.Closure(), accept: accept, report: report, reported: map[string]bool{}}
	c.constants = c.renumbered()
	for _, name := range sorted(old.workflows) {
		c.name, c.was, c.is = name, old.workflows[name], now.workflows[name]
		if c.versions() {
			for _, r := range c.runs() {
				c.compare(r)
			}
		}
	}
	c.events()
}

type comparison struct {
	old, now *Lock
	pkg      *model.Package
	users    map[string]*model.Package
	accept   bool
	report   *diag.List
	reported map[string]bool // what has changed, so that each change is told once

	constants []mismatch // as errors do, they count for every workflow and event

	// The workflow, and the runs of it, being compared.
	name    string
	was, is *workflow
	run     run
}

const restore = "if that version was never deployed, restore saga.lock from the last commit that was"

// versions checks the workflow's directive, and reports whether to go on to its code.
func (c *comparison) versions() bool {
	switch was, is := c.was, c.is; {
	case is == nil:
		c.gone()
	case is.version < was.version:
		c.report.Add(is.pos, fmt.Sprintf("workflow %s lowers version= from %d to %d, which would strand runs of version %[2]d", c.name, was.version, is.version),
			fmt.Sprintf("keep version=%d; to take a change back, raise it again and guard the reversal\n%s", was.version, restore))
	case is.oldest < was.oldest:
		c.report.Add(is.pos, fmt.Sprintf("workflow %s lowers oldest= from %d to %d, but saga.lock no longer says what runs of version %[3]d hold", c.name, was.oldest, is.oldest),
			fmt.Sprintf("keep oldest=%d, or restore saga.lock from a commit that supported version %d", was.oldest, is.oldest))
	default:
		return true
	}
	return false
}

func (c *comparison) gone() {
	if c.accept && c.was.oldest == c.was.version {
		return
	}
	pos := c.pkg.Sources[0].Package
	for _, name := range slices.Backward(sorted(c.now.workflows)) {
		if c.old.workflows[name] == nil {
			pos = c.now.workflows[name].pos
		}
	}
	retire := "run sagagen --accept"
	if c.was.oldest < c.was.version {
		retire = fmt.Sprintf("first generate it with oldest=%d, then delete it and %s", c.was.version, retire)
	}
	c.report.Add(pos, fmt.Sprintf("workflow %s is in saga.lock but not in the code, so nothing could finish its runs", c.name),
		fmt.Sprintf("if it was renamed, keep its stored name with name=%s\nor, if none of its runs is live, %s", c.name, retire))
}

// runs lists one run for each kind that the guards tell apart. Those that
// --accept cannot waive come first, so that a change is told with its worst effect.
func (c *comparison) runs() (runs []run) {
	versions := []int{c.is.oldest, c.is.version}
	for it := range flow.All(slices.Concat(c.was.outline, c.is.outline)) {
		if it.Kind.Guards() {
			versions = append(versions, it.N)
		}
	}
	slices.Sort(versions)
	for _, newest := range slices.Compact([]int{min(c.was.version, c.is.version-1), c.was.version}) {
		for _, began := range slices.Compact(slices.Clone(versions)) {
			if c.is.oldest <= began && began <= newest {
				runs = append(runs, run{began, newest})
			}
		}
	}
	return runs
}

// waivable reports whether the runs exist only if the current version was deployed.
func (c *comparison) waivable() bool { return c.run.newest == c.is.version }

// broken reports a change, named by id, that breaks the runs being compared.
func (c *comparison) broken(id string, pos token.Pos, message, remedy string) {
	if c.reported[id] || c.accept && c.waivable() {
		return
	}
	c.reported[id] = true
	switch {
	case c.waivable():
		remedy += fmt.Sprintf("\nor, if version %d was never deployed, run sagagen --accept", c.is.version)
	case c.is.version > c.was.version:
		remedy += fmt.Sprintf("\nor, once the runs of older versions have ended, set oldest=%d; sagagen --accept does not waive this", c.is.version)
	default:
		remedy += fmt.Sprintf("\nor, once the runs of version %d have ended, raise oldest=; sagagen --accept waives only the current version, %d", c.run.began, c.is.version)
	}
	c.report.Add(cmp.Or(pos, c.is.pos), fmt.Sprintf("%s, which breaks runs of %s version %d", message, c.name, c.run.began), remedy)
}

// guard is the version at which a change can safely begin, and how to get there.
func (c *comparison) guard() (version int, raise string) {
	if c.is.version > c.was.version {
		return c.is.version, ""
	}
	return c.is.version + 1, fmt.Sprintf("raise version= to %d and ", c.is.version+1)
}

func (c *comparison) compare(r run) {
	c.run = r
	old, now := newAutomaton(c.was.outline, r), newAutomaton(c.is.outline, r)
	if d := differ(old, now, c.records); d != nil {
		c.diverged(d, old, now)
	}
	c.signature("workflow "+c.name, &c.was.signature, &c.is.signature)
	for _, n := range old.reachable() {
		if n.Item == nil {
			continue
		}
		// One that the code no longer calls has been reported as a change of flow.
		if is := c.now.callee(n.Item.Kind)[n.Item.StoredName()]; is != nil {
			c.signature(old.letter(n), c.old.callee(n.Item.Kind)[n.Item.StoredName()], is)
		}
	}
	for _, kind := range sorted(c.was.declared()) {
		c.declared(kind, c.was.declared()[kind], c.is.declared()[kind])
	}
	c.errors()
	c.misread(c.constants, "")
}

// diverged explains the first difference in a workflow's operations.
func (c *comparison) diverged(d *difference, old, now *automaton) {
	id := "flow " + c.name
	if d.tooLarge {
		if !slices.Equal(flowText(c.was), flowText(c.is)) {
			c.broken(id, c.is.pos, fmt.Sprintf("workflow %s has changed, and has over %d states to compare", c.name, maxStates), "move part of it into a child workflow")
		}
		return
	}
	where, pos := "at the start", token.NoPos
	if d.last != nil {
		where, pos = "after "+d.after, d.last.Pos
	}
	for _, letter := range slices.Backward(slices.Concat(d.added, sorted(d.next))) {
		if letter != endOfScope && letter != endOfBranch {
			pos = d.next[letter].items[0].Pos
		}
	}
	// Prefer what is new or gone to what was only displaced by it.
	added, fresh := pick(d.added, func(letter string) bool { return old.places(letter) < now.places(letter) })
	removed, lost := pick(d.removed, func(letter string) bool { return now.places(letter) < old.places(letter) })
	if fresh {
		pos = d.next[added].items[0].Pos
	}
	version, raise := c.guard()
	var message, code string
	switch since := fmt.Sprintf("saga.Since(ctx, %d)", version); {
	case removed == "" || fresh && !lost:
		message, code = fmt.Sprintf("%s is added %s", added, where), fmt.Sprintf("if %s { /* %s */ }", since, added)
	case added == "" || lost && !fresh:
		message, code = fmt.Sprintf("%s is removed %s", removed, where), fmt.Sprintf("if !%s { /* %s */ }", since, removed)
	default:
		verb := "takes"
		if !fresh {
			verb = "is moved to"
		}
		message = fmt.Sprintf("%s %s the place of %s %s", added, verb, removed, where)
		code = fmt.Sprintf("if %s { /* %s */ } else { /* %s */ }", since, added, removed)
	}
	remedy := raise + "guard the change:\n\t" + code
	replaced := old.places(added) == 0 && now.places(removed) == 0
	for _, kind := range []flow.Kind{flow.Step, flow.Await, flow.Emit, flow.Child} {
		if name, ok := strings.CutPrefix(removed, calls[kind]+" "); ok && replaced && strings.HasPrefix(added, calls[kind]) && !strings.Contains(name, "/") {
			remedy = "if it was renamed, keep its stored name with name=" + name + "\notherwise " + remedy
		}
	}
	c.broken(id, pos, message, remedy)
}

// pick returns the first letter that is preferred, or else the first.
func pick(letters []string, prefer func(string) bool) (letter string, preferred bool) {
	if i := slices.IndexFunc(letters, prefer); i >= 0 {
		return letters[i], true
	}
	return cmp.Or(letters...), false
}

func flowText(w *workflow) []byte {
	p := &printer{}
	p.items(0, w, w.outline)
	return p.Bytes()
}
