package lock

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// enum is the constants of a stored type, by name. A history has only their values.
type enum map[string]literal

// literal is a constant's value, as Go writes it, but for a string's single quotes, which the lock need not escape.
type literal struct {
	text string
	pos  token.Pos
}

// enum adds a type to the lock if its package, which is the user's, gives it several constants.
func (s *shaper) enum(t types.Type) {
	named, ok := t.(*types.Named)
	if !ok || s.position(named.Obj()) == token.NoPos || s.seen[named] {
		return
	}
	s.seen[named] = true
	e, scope := enum{}, named.Obj().Pkg().Scope()
	for _, name := range scope.Names() {
		if c, ok := scope.Lookup(name).(*types.Const); ok && types.Identical(c.Type(), t) && c.Val().Kind() != constant.Float {
			text := c.Val().ExactString()
			if c.Val().Kind() == constant.String {
				text = "'" + text[1:len(text)-1] + "'"
			}
			e[name] = literal{text, c.Pos()}
		}
	}
	if len(e) > 1 {
		s.lock.enums[types.TypeString(t, s.pathOf)] = e
	}
}

func (s *shaper) pathOf(p *types.Package) string {
	if p.Path() == s.home {
		return ""
	}
	return p.Path()
}

// renumbered returns the first constant of each type whose stored value now means something else.
// A type that is renamed is known by its constants.
func (c *comparison) renumbered() (found []mismatch) {
	for _, name := range sorted(c.old.enums) {
		was := c.old.enums[name]
		for _, now := range append(newcomers(c.old.enums, c.now.enums), name) {
			if m, ok := was.renumbered(c.now.enums[now]); ok && (now == name || c.now.enums[name] == nil) {
				found = append(found, m)
			}
		}
	}
	return found
}

func (e enum) renumbered(now enum) (mismatch, bool) {
	byValue, nowByValue := e.byValue(), now.byValue()
	for _, name := range sorted(e) {
		was, is := e[name].text, now[name]
		// One that is another's alias, as a default is, may change.
		if is.text == "" || slices.ContainsFunc(byValue[was], func(alias string) bool { return now[alias].text == was }) {
			continue
		}
		// So may a number that shares neither value with another: it is a quantity, such as a limit.
		if strings.HasPrefix(was, "'") || len(nowByValue[was])+len(byValue[is.text]) > 0 {
			return mismatch{is.pos, fmt.Sprintf("stored constant %s changes from %s to %s", name, was, is.text),
				"keep its value: add constants at the end of a list, and leave _ in the place of one that goes\n" +
					"or, if it is never stored, as a count of the others is not, rename it"}, true
		}
	}
	return mismatch{}, false
}

func (e enum) byValue() map[string][]string {
	names := map[string][]string{}
	for name, v := range e {
		names[v.text] = append(names[v.text], name)
	}
	return names
}
