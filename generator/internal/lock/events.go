package lock

import (
	"cmp"
	"fmt"
	"go/token"
)

// events compares the package's own events. They have no version: a subscriber in
// another service may be of any age, and takes them by name. One may go, unless
// another has come in its place.
func (c *comparison) events() {
	if c.accept {
		return
	}
	broken := func(pos token.Pos, message, remedy string) {
		// A workflow that stores the same type has told of its change already.
		if id := fmt.Sprint(pos, message); !c.reported[id] {
			c.reported[id] = true
			c.report.Add(pos, message+", which breaks the subscribers and publishers that are deployed", remedy+"\nor, if none is, run sagagen --accept")
		}
	}
	added := newcomers(c.old.events, c.now.events)
	for _, name := range sorted(c.old.events) {
		if now, ok := c.now.events[name]; ok {
			for _, m := range append(c.mismatches("event "+name, now.pos, c.old.events[name].shape, now.shape), c.constants...) {
				broken(m.pos, m.message, cmp.Or(m.remedy, "keep it as it was, and declare a new event beside it"))
			}
		} else if len(added) > 0 {
			broken(c.now.events[added[0]].pos, fmt.Sprintf("event %s is renamed to %s", name, added[0]), "keep its stored name with name="+name)
			added = added[1:]
		}
	}
}
