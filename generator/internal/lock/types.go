package lock

import (
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/flow"
)

// signature compares what a step or a workflow stores, and what undoes it.
func (c *comparison) signature(what string, was, is *signature) {
	version, raise := c.guard()
	another := fmt.Sprintf("keep it as it was; to change it, %scall a new one under saga.Since(ctx, %d)", raise, version)
	if was == &c.was.signature {
		another = "keep it as it was, and declare a new workflow beside it"
	}
	if len(was.args) != len(is.args) {
		c.broken(what+" arguments", is.pos, fmt.Sprintf("the number of arguments of %s changes from %d to %d", what, len(was.args), len(is.args)), another)
	} else {
		for i, arg := range was.args {
			if j := slices.IndexFunc(is.args, func(a argument) bool { return a.name == arg.name }); arg.name != "" && j >= 0 && j != i {
				c.broken(what+" arguments", is.pos, fmt.Sprintf("argument %s of %s moves from place %d to %d", arg.name, what, i+1, j+1), another)
				break
			}
			c.value(fmt.Sprintf("argument %d of %s", i+1, what), is.pos, arg.shape, is.args[i].shape, another)
		}
	}
	c.value("the result of "+what, is.pos, was.result, is.result, another)
	if was.progress != "" && is.progress != "" {
		c.value("the progress of "+what, is.pos, was.progress, is.progress, another)
	}
	for _, part := range [][3]string{{"compensation", was.compensation, is.compensation}, {"probe", was.probe, is.probe}} {
		switch role, before, after := part[0], part[1], part[2]; {
		case before == "" || before == after:
		case after == "":
			c.broken(what+role, is.pos, fmt.Sprintf("%s loses its %s %s", what, role, before), another)
		case role == "compensation" && was.undoneByWorkflow != is.undoneByWorkflow: // a history says only that an undo is owed
		default:
			c.broken(what+role, is.pos, fmt.Sprintf("the %s of %s is renamed from %s to %s", role, what, before, after),
				"keep its stored name with name="+before)
		}
	}
}

// records compares the values of calls of saga.Record that are in the same place.
func (c *comparison) records(old, now *move) {
	if old.items[0].Kind != flow.Record {
		return
	}
	version, raise := c.guard()
	for _, was := range old.items {
		fits := func(is *flow.Item) bool {
			return len(c.mismatches("", token.NoPos, c.was.records[was], c.is.records[is])) == 0
		}
		if is := now.items[0]; !slices.ContainsFunc(now.items, fits) {
			c.value("the value of saga.Record", is.Pos, c.was.records[was], c.is.records[is],
				fmt.Sprintf("%srecord the new type only under saga.Since(ctx, %d)", raise, version))
		}
	}
}

// declared compares signals, replies or states. One may go, since code that does not
// know it does not read it, unless another has come in its place.
func (c *comparison) declared(kind string, was, is map[string]stored) {
	for _, name := range sorted(was) {
		if now, ok := is[name]; ok {
			c.value(kind+" "+name, now.pos, was[name].shape, now.shape, "keep it as it was, and declare a new "+kind+" beside it")
		} else if added := newcomers(was, is); len(added) > 0 && kind != "reply" && !c.reported["flow "+c.name] {
			c.broken(kind+" "+name, is[added[0]].pos, fmt.Sprintf("%s %s is renamed to %s", kind, name, added[0]), "keep its stored name with name="+name)
		}
	}
}

func newcomers[V any](was, is map[string]V) []string {
	return slices.DeleteFunc(sorted(is), func(name string) bool { _, ok := was[name]; return ok })
}

func (c *comparison) errors() {
	added := newcomers(c.old.errors, c.now.errors)
	for _, name := range sorted(c.old.errors) {
		if now, ok := c.now.errors[name]; ok {
			c.value("error "+name, now.pos, c.old.errors[name].shape, now.shape, "keep it as it was, and declare a new error beside it")
			continue
		}
		path, bare := c.splitName(name)
		object, user := c.lookup(name)
		listed := false
		for _, e := range errorsOf(c.pkg) {
			listed = listed || e.Object == object
		}
		moved := slices.IndexFunc(added, func(other string) bool { _, b := c.splitName(other); return b == bare })
		renamed := slices.IndexFunc(added, func(other string) bool { p, _ := c.splitName(other); return p == path })
		switch {
		case object != nil && !listed, !user && (moved < 0 || c.now.errors[added[moved]].pos == token.NoPos):
			// It is what it was, and workflow code no longer tests for it.
		case moved >= 0:
			c.broken("error "+name, c.now.errors[added[moved]].pos, fmt.Sprintf("error %s moves out of package %s", bare, path), "keep it in that package")
		case renamed >= 0:
			c.broken("error "+name, c.now.errors[added[renamed]].pos, fmt.Sprintf("error %s is renamed to %s", name, added[renamed]),
				"keep its stored name with name="+bare+" in a //saga:error or //saga:rejection directive")
		case c.is.oldest == c.was.oldest: // otherwise it goes with the old versions
			c.broken("error "+name, token.NoPos, fmt.Sprintf("error %s is removed", name), "keep it declared until you next raise oldest=")
		}
	}
}

// splitName takes a stored name apart.
func (c *comparison) splitName(name string) (path, bare string) {
	for i := strings.LastIndex(name, "."); i >= 0; i = strings.LastIndex(name[:i], ".") {
		if c.users[name[:i]] != nil {
			return name[:i], name[i+1:]
		}
	}
	if i := strings.LastIndex(name, "."); i >= 0 {
		return name[:i], name[i+1:]
	}
	return c.pkg.Path, name
}

// lookup finds the declaration with a stored name as its Go name, and reports
// whether its package is one of the user's.
func (c *comparison) lookup(name string) (object types.Object, user bool) {
	path, bare := c.splitName(name)
	if p := c.users[path]; p != nil {
		return p.Types.Scope().Lookup(bare), true
	}
	return nil, false
}

// value reports what of a stored value the new code would misread.
func (c *comparison) value(what string, pos token.Pos, was, is shape, remedy string) {
	c.misread(c.mismatches(what, pos, was, is), remedy)
}

func (c *comparison) misread(mismatches []mismatch, remedy string) {
	for _, m := range mismatches {
		c.broken(fmt.Sprint(m.pos, m.message), m.pos, m.message, cmp.Or(m.remedy, remedy))
	}
}

type mismatch struct {
	pos             token.Pos
	message, remedy string
}

func (c *comparison) mismatches(what string, pos token.Pos, was, is shape) (found []mismatch) {
	seen := map[[2]shape]bool{}
	var walk func(what, remedy string, pos token.Pos, was, is shape)
	walk = func(what, remedy string, pos token.Pos, was, is shape) {
		a, b, same := peel(was, is)
		before, after := c.old.structs[string(a)], c.now.structs[string(b)]
		if !same || before == nil || after == nil {
			oldName, oldHeld := a.held()
			newName, newHeld := b.held()
			if !same || before != after || !c.sameLeaf(oldName, newName) || len(oldHeld) != len(newHeld) {
				found = append(found, mismatch{pos, fmt.Sprintf("%s changes from %s to %s", what, was.String(), is.String()), remedy})
				return
			}
			for i := range oldHeld {
				walk(what, remedy, pos, oldHeld[i], newHeld[i])
			}
			return
		}
		if seen[[2]shape{a, b}] {
			return
		}
		seen[[2]shape{a, b}] = true
		added := newcomers(before.fields, after.fields)
		for _, name := range sorted(before.fields) {
			field := fmt.Sprintf("stored field %s.%s", b, name)
			like := slices.IndexFunc(added, func(other string) bool { return after.fields[other].shape == before.fields[name].shape })
			switch now, ok := after.fields[name]; {
			case ok:
				walk(field, "keep its type, and add a new field beside it", cmp.Or(now.pos, after.pos, pos), before.fields[name].shape, now.shape)
			case like >= 0:
				found = append(found, mismatch{cmp.Or(after.fields[added[like]].pos, pos), fmt.Sprintf("%s is renamed to %s", field, added[like]),
					fmt.Sprintf("keep its stored name with the tag `json:%q`", name)})
				added = slices.Delete(added, like, like+1)
			default:
				found = append(found, mismatch{cmp.Or(after.pos, pos), field + " is removed", "keep the field: a stored type may only gain fields"})
			}
		}
	}
	walk(what, "", pos, was, is)
	return found
}

// peel removes the constructors of two shapes, and reports whether the second's
// can read what the first's wrote.
func peel(was, is shape) (a, b shape, same bool) {
	for {
		before, a := was.split()
		after, b := is.split()
		switch {
		case before == "" && after == "":
			return a, b, true
		case after == "*" && before != "*": // a pointer can hold any value, but not the reverse
			is = b
		case before == after, after == "[]" && strings.HasPrefix(before, "["):
			was, is = a, b
		default:
			return a, b, false
		}
	}
}

func (c *comparison) sameLeaf(was, is shape) bool {
	name, custom := strings.CutPrefix(string(was), customPrefix)
	if custom && was != is && strings.HasPrefix(string(is), customPrefix) {
		// Marshalers cannot be compared. One of the user's whose type is gone, with
		// another of the same package in its place, is taken to have been renamed.
		object, user := c.lookup(name)
		path, _ := c.splitName(name)
		return user && object == nil && strings.HasPrefix(string(is), customPrefix+path+".")
	}
	return was == is || widens(was, is)
}

// String writes a shape for a message.
func (s shape) String() string {
	return cmp.Or(strings.ReplaceAll(string(s), customPrefix, ""), "nothing")
}
