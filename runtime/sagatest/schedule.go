package sagatest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// blow is a fault at the nth point of a name, counted from 1.
type blow struct {
	fault Fault
	name  string
	nth   int
}

// schedule is the faults of one execution, in the order in which they happen.
type schedule []blow

// String gives the form that parseSchedule reads, such as lost-reply:BookHotel#1,reject:RentCar#1.
func (s schedule) String() string {
	if len(s) == 0 {
		return "none"
	}
	parts := make([]string, len(s))
	for i, b := range s {
		parts[i] = fmt.Sprintf("%s:%s#%d", b.fault, b.name, b.nth)
	}
	return strings.Join(parts, ",")
}

func parseSchedule(text string) (s schedule, err error) {
	if strings.TrimSpace(text) == "none" {
		return nil, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		fault, place, _ := strings.Cut(strings.TrimSpace(part), ":")
		name, count, _ := strings.Cut(place, "#")
		nth, err := strconv.Atoi(count)
		if err != nil || nth < 1 || name == "" || !slices.Contains(attemptFaults, Fault(fault)) && Fault(fault) != DuplicateSignal {
			return nil, fmt.Errorf("%q is not a fault such as lost-reply:BookHotel#1", part)
		}
		s = append(s, blow{Fault(fault), name, nth})
	}
	return s, nil
}

// follower is the script that follows a schedule, and notes each fault that could come next.
type follower struct {
	left   schedule
	struck bool
	counts map[string]int
	next   []blow
	noting bool
	clean  map[string]bool // If set, it collects the clean-errors steps.
}

func (f *follower) choose(p point) Fault {
	f.counts[p.name]++
	nth := f.counts[p.name]
	if f.clean != nil && p.cleanErrors {
		f.clean[p.name] = true
	}
	if len(f.left) == 0 {
		if f.noting {
			for _, fault := range p.faults {
				f.next = append(f.next, blow{fault, p.name, nth})
			}
		}
		return None
	}
	b := f.left[0]
	if b.name != p.name || b.nth != nth || !slices.Contains(p.faults, b.fault) {
		return None
	}
	if f.left, f.struck = f.left[1:], true; p.fn != nil && (b.fault == Cancel || b.fault == Deadline) {
		f.counts[p.name]-- // The attempt itself is offered next, under the same number.
	}
	return b.fault
}

// derailed reports whether Explore has injected a fault, after which a signal or a cancel may well be too late.
func (e *Env) derailed() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	f, ok := e.script.(*follower)
	return ok && f.struck
}
