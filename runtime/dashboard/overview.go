package dashboard

import (
	"fmt"
	"net/http"
	"time"

	"github.com/sagagen/sagagen/runtime/engine"
)

type overviewView struct {
	engine.Overview
	Statuses []engine.Status
	Stopped  some[engine.StoppedGroup]
	Stuck    []engine.StuckRun
	Workers  some[engine.Worker]
	Findings map[string]int // The open ones of each workflow.
	Recent   []engine.Summary
	Chart    chart
}

func (v overviewView) Calm() bool {
	return len(v.Stopped.Items)+len(v.Stuck)+len(v.Unserved)+len(v.Findings) == 0
}

func (d *dashboard) overviewPage(r *http.Request) (page, error) {
	o, err := d.eng.Overview(r.Context())
	if err != nil {
		return page{}, err
	}
	v := overviewView{Overview: o, Statuses: statuses, Chart: newChart(o.Throughput),
		Stopped: first(20, o.Stopped), Stuck: first(5, o.Stuck).Items, Workers: first(3, o.Workers)}
	if v.Findings, err = d.eng.CountFindings(r.Context()); err != nil {
		return page{}, err
	}
	recent, err := d.eng.List(r.Context(), engine.Filter{Limit: 8})
	v.Recent = recent.Runs
	return page{Template: "overview", Section: "overview", Title: "Overview", Data: v, Live: true}, err
}

// chart is the runs started in each interval, stacked by what became of them. Its lengths are percentages.
type chart struct {
	Columns      []column
	Width, Slot  string
	Peak, Total  int
	Step, Covers time.Duration
}

type column struct {
	engine.Interval
	X, BarX string
	Blocks  []block
}

type block struct{ Tone, Y, Height string }

// chartSlots keeps columns narrow when there are few.
const chartSlots = 60

func newChart(intervals []engine.Interval) (c chart) {
	for _, in := range intervals {
		c.Step = time.Duration(in.Seconds) * time.Second
		c.Peak, c.Total = max(c.Peak, in.Started), c.Total+in.Started
	}
	slots := max(len(intervals), chartSlots)
	percent := func(n float64, of int) string { return fmt.Sprintf("%.2f%%", 100*n/float64(max(of, 1))) }
	c.Covers, c.Width, c.Slot = c.Step*time.Duration(len(intervals)), percent(0.7, slots), percent(1, slots)
	for i, in := range intervals {
		slot := float64(slots - len(intervals) + i)
		col, top := column{Interval: in, X: percent(slot, slots), BarX: percent(slot+0.15, slots)}, c.Peak
		heights := []int{in.Completed, in.Compensated, in.Terminated, in.Started - in.Completed - in.Compensated - in.Terminated}
		for j, tone := range []string{good, undo, bad, busy} {
			if top -= heights[j]; heights[j] > 0 {
				col.Blocks = append(col.Blocks, block{tone, percent(float64(top), c.Peak), percent(float64(heights[j]), c.Peak)})
			}
		}
		c.Columns = append(c.Columns, col)
	}
	return c
}

// Axis is the time that the chart's width stands for.
func (c chart) Axis() time.Duration { return c.Step * time.Duration(max(len(c.Columns), chartSlots)) }
