package graph

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"strings"
)

// SVG returns a picture of the workflows, side by side. It has no scripts and
// no links, and follows the viewer's light or dark scheme.
func SVG(workflows []Workflow) []byte {
	const margin = 24
	c := &canvas{}
	width, height := 0, 0
	var names []string
	for _, w := range workflows {
		b := c.workflow(w)
		b.draw(width+margin+b.left, margin)
		width, height = width+b.left+b.right+2*margin, max(height, b.height+2*margin)
		names = append(names, w.Name)
	}
	var out bytes.Buffer
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">`+"\n", width, height)
	fmt.Fprintf(&out, "<title>%s</title>\n<style>\n%s</style>\n", escape(strings.Join(names, ", ")), stylesheet())
	// Its own background keeps it legible on a page whose scheme is not the viewer's.
	fmt.Fprintf(&out, `<rect class="page" width="%d" height="%d" rx="12"/>`+"\n%s</svg>\n", width, height, c)
	return out.Bytes()
}

const (
	titleSize = 14
	noteSize  = 11
)

func stylesheet() string {
	const colours = ".page{fill:%s}text{fill:%s}.note,.caption{fill:%s}.line{stroke:%[4]s}.solid{fill:%[4]s}.frame{fill:%[4]s;stroke:%[4]s}.back{stroke:%[5]s}.back-head{fill:%[5]s}\n"
	light := fmt.Sprintf(colours, "#ffffff", "#1c2430", "#55606d", "#77818d", "#d0553a")
	dark := fmt.Sprintf(colours, "#0d1117", "#e8edf3", "#a5afbb", "#7d8793", "#f0866c")
	for _, p := range palette {
		light += fmt.Sprintf(".%s{fill:%s;stroke:%s}", p.style, p.fill, p.stroke)
		dark += fmt.Sprintf(".%s{fill:%s;stroke:%s}", p.style, p.darkFill, p.darkStroke)
	}
	return fmt.Sprintf(`text{font-family:system-ui,"Segoe UI",Helvetica,Arial,sans-serif;font-size:%dpx}.title,.caption{font-weight:600}.note,.caption{font-size:%dpx}
rect,path{stroke-width:1.4}.pivot{stroke-width:2.6}.line,.back{fill:none}.back{stroke-dasharray:4 3}.frame{fill-opacity:.06;stroke-opacity:.45;stroke-width:1}
%s
@media (prefers-color-scheme:dark){
%s}
`, titleSize, noteSize, light, dark)
}

// textWidth errs on the wide side, since the viewer chooses the font.
func textWidth(s string, size int) int {
	hundredths := 0
	for _, r := range s {
		switch {
		case strings.ContainsRune(" .,:;!'|()[]·fijlrt", r):
			hundredths += 42
		case r >= 0x1100 && r != '…', strings.ContainsRune("mwMW@%&=<>", r):
			hundredths += 100
		case r >= 'a' && r <= 'z':
			hundredths += 66
		default:
			hundredths += 76
		}
	}
	return (hundredths*size/100 + 1) &^ 1
}

func escape(s string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(s)) // a Builder cannot fail
	return b.String()
}

type canvas struct{ bytes.Buffer }

func (c *canvas) rect(class string, x, y, width, height, radius int) {
	fmt.Fprintf(c, `<rect class="%s" x="%d" y="%d" width="%d" height="%d" rx="%d"/>`+"\n", class, x, y, width, height, radius)
}

func (c *canvas) text(class, anchor string, x, y int, s string) {
	if s != "" {
		fmt.Fprintf(c, `<text class="%s" x="%d" y="%d" text-anchor="%s">%s</text>`+"\n", class, x, y, anchor, escape(s))
	}
}

// card draws a card whose top edge has its middle at x, y.
func (c *canvas) card(k card, x, y, width, height, radius int) {
	c.rect(string(k.style), x-width/2, y, width, height, radius)
	class, baseline := "label", y+height/2+5
	if k.boxed() || k.style == edgeStyle {
		class = "title"
	}
	if k.note != "" {
		baseline -= 7
	}
	c.text(class, "middle", x, baseline, k.title)
	c.text("note", "middle", x, baseline+15, k.note)
}

func (c *canvas) diamond(x, y int) {
	fmt.Fprintf(c, `<path class="%s" d="M%d %dl%[4]d %[4]d -%[4]d %[4]d -%[4]d -%[4]dz"/>`+"\n", edgeStyle, x, y, diamond)
}

// stroke is the classes of a line and of its arrowhead.
type stroke struct{ line, head string }

var (
	flowLine = stroke{"line", "solid"}
	undoLine = stroke{"back", "back-head"}
)

// route draws level and upright lines through pairs of coordinates, with round corners.
func (c *canvas) route(s stroke, arrow bool, xy ...int) {
	const radius, head = 8, 7
	x, y, dx, dy := xy[0], xy[1], 0, 0
	d := fmt.Sprintf("M%d %d", x, y)
	for i := 2; i < len(xy); i += 2 {
		nx, ny := cmp.Compare(xy[i], x), cmp.Compare(xy[i+1], y)
		if nx == 0 && ny == 0 {
			continue
		}
		if dx != 0 || dy != 0 {
			d += fmt.Sprintf("L%d %dQ%d %d %d %d", x-dx*radius, y-dy*radius, x, y, x+nx*radius, y+ny*radius)
		}
		x, y, dx, dy = xy[i], xy[i+1], nx, ny
	}
	if arrow {
		x, y = x-dx*head, y-dy*head
		fmt.Fprintf(c, `<path class="%s" d="M%d %dL%d %d %d %dz"/>`+"\n", s.head, x+dx*head, y+dy*head, x-dy*4, y+dx*4, x+dy*4, y-dx*4)
	}
	fmt.Fprintf(c, `<path class="%s" d="%sL%d %d"/>`+"\n", s.line, d, x, y)
}
