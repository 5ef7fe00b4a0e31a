package graph

import (
	"slices"

	"github.com/sagagen/sagagen/generator/internal/flow"
)

// block is a part of a drawing. Control enters at its top and leaves at its
// bottom, both on an axis that has left and right of the block on its sides.
// Blocks never overlap, so no line crosses another.
type block struct {
	left, right, height int
	closed              bool // control does not leave at the bottom
	bare                bool // it begins with a line, which needs no arrowhead
	draw                func(x, y int)
}

// Distances, in pixels.
const (
	gap      = 26 // between blocks in a sequence
	gutter   = 24 // between blocks side by side
	padding  = 16
	undoGap  = 64
	diamond  = 10 // half its width
	tall     = 46
	short    = 30
	captions = 24
)

type layout struct {
	Workflow
	*canvas
	// All steps are equally wide, and so are all undos, which lines them up.
	stepWidth, undoWidth int
	reverse              bool // undos run one by one, last first
}

func (c *canvas) workflow(w Workflow) block {
	l := &layout{Workflow: w, canvas: c, stepWidth: 140, undoWidth: 120, reverse: !w.Directive.ParallelCompensation}
	for it := range flow.All(w.Outline) {
		if c := w.card(it); c.boxed() {
			if l.stepWidth = max(l.stepWidth, c.width()); c.undo != nil {
				l.undoWidth, l.reverse = max(l.undoWidth, c.undo.width()), l.reverse && c.undo.note == ""
			}
		}
	}
	all := l.stack(l.box(w.start(), false), l.sequence(w.Outline))
	if all.closed {
		return all
	}
	return l.stack(all, l.box(completed, false))
}

func (c card) boxed() bool {
	return c.style == stepStyle || c.style == pivotStyle || c.style == childStyle
}

func (c card) width() int {
	return 2*padding + max(textWidth(c.title, titleSize), textWidth(c.note, noteSize))
}

func (l *layout) sequence(items []*flow.Item) block {
	var blocks []block
	for i := 0; i < len(items); i++ {
		switch it := items[i]; it.Kind {
		case flow.Either, flow.Since, flow.Patched:
			blocks = append(blocks, l.branch(it))
		case flow.Scope:
			blocks = append(blocks, l.frame(frameTitle(it), l.sequence(it.Arms[0].Items), true))
		case flow.Loop, flow.Repeat:
			blocks = append(blocks, l.loop(it))
		case flow.Go:
			n := 1
			for i+n < len(items) && items[i+n].Kind == flow.Go {
				n++
			}
			blocks, i = append(blocks, l.parallel(items[i:i+n])), i+n-1
		default:
			b := l.box(l.Workflow.card(it), l.reverse && i > 0 && l.Workflow.card(items[i-1]).undo != nil)
			b.closed = it.Kind.Jumps() || it.Kind == flow.Continue
			blocks = append(blocks, b)
		}
	}
	return l.stack(blocks...)
}

// stack puts blocks one below another.
func (l *layout) stack(blocks ...block) block {
	blocks = slices.DeleteFunc(blocks, func(b block) bool { return b.height == 0 })
	all := block{bare: len(blocks) == 0 || blocks[0].bare}
	var tops []int
	for i, b := range blocks {
		if i > 0 {
			all.height += gap
		}
		tops = append(tops, all.height)
		all.left, all.right, all.height, all.closed = max(all.left, b.left), max(all.right, b.right), all.height+b.height, b.closed
	}
	all.draw = func(x, y int) {
		for i, b := range blocks {
			if i > 0 && !blocks[i-1].closed {
				l.route(flowLine, !b.bare, x, y+tops[i]-gap, x, y+tops[i])
			}
			b.draw(x, y+tops[i])
		}
	}
	return all
}

// box draws a card, with its undo beside it. chained adds an arrow to the undo above.
func (l *layout) box(c card, chained bool) block {
	width, height, radius := c.width(), short, short/2
	if c.boxed() {
		width, height, radius = l.stepWidth, tall, 8
	}
	b := block{left: width / 2, right: width / 2, height: height}
	if c.undo != nil {
		b.right += undoGap + l.undoWidth
	}
	b.draw = func(x, y int) {
		l.canvas.card(c, x, y, width, height, radius)
		if c.undo == nil {
			return
		}
		side, middle := x+width/2, y+height/2
		centre := side + undoGap + l.undoWidth/2
		l.route(undoLine, true, side, middle, side+undoGap, middle)
		l.text("note", "middle", side+undoGap/2-2, middle-6, "undo")
		l.canvas.card(*c.undo, centre, y+4, l.undoWidth, height-8, radius)
		if chained {
			l.route(undoLine, true, centre, y+4, centre, y-gap-4)
		}
	}
	return b
}

// columns returns the blocks' axes, with block centre's at zero, and the block that holds them all.
func columns(blocks []block, centre int) (axes []int, all block) {
	x := 0
	for _, b := range blocks {
		axes, x = append(axes, x+b.left), x+b.left+b.right+gutter
		all.height = max(all.height, b.height)
	}
	all.left, all.right = axes[centre], x-gutter-axes[centre]
	for i := range axes {
		axes[i] -= all.left
	}
	return axes, all
}

// branch keeps one arm on the axis. An arm that does nothing passes on the left.
func (l *layout) branch(it *flow.Item) block {
	var arms []block
	var labels []string
	centre := 0
	for i, arm := range it.Arms {
		b, label, at := l.sequence(arm.Items), when(it, i), len(arms)
		b.right = max(b.right, 8+textWidth(label, noteSize))
		if len(arm.Items) == 0 {
			at, centre = 0, centre+1
		}
		arms, labels = slices.Insert(arms, at, b), slices.Insert(labels, at, label)
	}
	// If the only arm that goes on is the empty one, it is the main line.
	if centre > 0 && !slices.ContainsFunc(arms[centre:], func(b block) bool { return !b.closed }) {
		centre--
	}
	axes, all := columns(arms, centre)
	const top = 2*diamond + captions + 12
	bottom := top + all.height + 18
	all.left, all.height = max(all.left, diamond), bottom
	all.closed = !slices.ContainsFunc(arms, func(b block) bool { return !b.closed })
	all.draw = func(x, y int) {
		for i, arm := range arms {
			at := x + axes[i]
			l.route(flowLine, !arm.bare, x, y+diamond, at, y+diamond, at, y+top)
			l.text("note", "start", at+8, y+2*diamond+16, labels[i])
			if arm.draw(at, y+top); !arm.closed {
				l.route(flowLine, false, at, y+top+arm.height, at, y+bottom, x, y+bottom)
			}
		}
		l.diamond(x, y)
	}
	return all
}

// frame puts a titled border around a block. through continues the axis below it.
func (l *layout) frame(title string, inner block, through bool) block {
	const top = captions + 12
	b := block{
		left: inner.left + padding, right: max(inner.right, 8+textWidth(title, noteSize)) + padding,
		height: top + inner.height + padding, bare: true,
	}
	b.draw = func(x, y int) {
		l.rect("frame", x-b.left, y, b.left+b.right, b.height, 10)
		l.text("caption", "start", x+8, y+18, title)
		l.route(flowLine, !inner.bare, x, y, x, y+top)
		if inner.draw(x, y+top); through && !inner.closed {
			l.route(flowLine, false, x, y+top+inner.height, x, y+b.height)
		}
	}
	return b
}

// loop draws the way back on the left. Control leaves from the frame's border.
func (l *layout) loop(it *flow.Item) block {
	body := l.sequence(it.Arms[0].Items)
	const above, below, aside = 22, 14, 18
	return l.frame(frameTitle(it), block{
		left: body.left + aside, right: body.right, height: above + body.height + below, bare: true,
		draw: func(x, y int) {
			l.route(flowLine, !body.bare, x, y, x, y+above)
			body.draw(x, y+above)
			if end, back := y+above+body.height, x-body.left-aside; !body.closed {
				l.route(flowLine, true, x, end, x, end+below, back, end+below, back, y, x-2, y)
			}
		},
	}, false)
}

// parallel hangs branches from a bar, beside the line of the code that starts them.
func (l *layout) parallel(items []*flow.Item) block {
	lanes := []block{{}}
	for _, it := range items {
		lanes = append(lanes, l.frame(frameTitle(it)+", in parallel", l.sequence(it.Arms[0].Items), false))
	}
	axes, all := columns(lanes, 0)
	const top = 18
	all.left, all.height = 12, top+all.height
	all.draw = func(x, y int) {
		l.route(flowLine, false, x, y, x, y+all.height)
		for i, lane := range lanes[1:] {
			l.route(flowLine, false, x+axes[i+1], y, x+axes[i+1], y+top)
			lane.draw(x+axes[i+1], y+top)
		}
		l.rect("solid", x-12, y, axes[len(axes)-1]+24, 4, 2)
	}
	return all
}
