package main

import (
	"fmt"
	"html"
	"strings"
)

// charted are the rows of the chart, all in runs a second on one scale.
var charted = []struct{ row, title string }{
	{"load", "1,024 callers"},
	{"fail", "Third step fails"},
	{"backlog", "Backlog of 10,000"},
	{"few", "16 callers"},
}

// The chart paints its own background, since a page's theme need not be the one that the reader's system asks for.
const chartStyle = `<style>
text{font:13px system-ui,-apple-system,"Segoe UI",Helvetica,Arial,sans-serif;fill:#59636e}
.card{fill:#fff;stroke:#d1d9e0}.strong{font-weight:600;fill:#1f2328}.title{font-size:16px}.note{font-size:11px}
.ours{fill:#0969da}.peer{fill:#9aa4af}
@media (prefers-color-scheme:dark){
text{fill:#9198a1}.card{fill:#0d1117;stroke:#3d444d}.strong{fill:#f0f6fc}.ours{fill:#4493f8}.peer{fill:#656c76}
}
</style>
`

func (r *results) chart() string {
	const width, margin, barsAt, longest, pitch, gap = 760, 24, 232, 360, 21, 16
	var most float64
	for _, c := range charted {
		for _, who := range everyone {
			value, _ := r.Rows[c.row].median(who, rate)
			most = max(most, value)
		}
	}
	var body strings.Builder
	text := func(x, y int, attributes, content string) {
		fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, y, attributes, html.EscapeString(content))
	}
	const title = "Three-step sagas a second, on one Postgres"
	text(margin, 36, `class="strong title"`, title)
	y := 60
	for _, c := range charted {
		row, ok := r.Rows[c.row]
		if !ok {
			continue
		}
		text(margin, y+13, `class="strong"`, c.title)
		for _, who := range everyone {
			value, ok := row.median(who, rate)
			if !ok {
				continue
			}
			bar, label, class, length := "peer", number(value), "", max(1, int(longest*value/most))
			if who == ours {
				bar, class = "ours", "strong"
				if other, ok := row.median(dbosPeer, rate); ok {
					label += fmt.Sprintf(" · %.1f× DBOS", value/other)
				}
			}
			text(barsAt-8, y+13, `text-anchor="end"`, string(who))
			fmt.Fprintf(&body, "<rect class=%q x=\"%d\" y=\"%d\" width=\"%d\" height=\"17\" rx=\"2\"/>\n", bar, barsAt, y, length)
			text(barsAt+length+8, y+13, fmt.Sprintf("class=%q", class), label)
			y += pitch
		}
		y += gap
	}
	for line := range strings.Lines("Medians, with every commit synced. Longer is better.\n" + r.caption()) {
		text(margin, y+8, `class="note"`, strings.TrimSpace(line))
		y += 16
	}
	height := y + 12
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>%[3]s</title>
%[4]s<rect class="card" x=".5" y=".5" width="%[5]d" height="%[6]d" rx="8"/>
%[7]s</svg>
`, width, height, title, chartStyle, width-1, height-1, &body)
}
