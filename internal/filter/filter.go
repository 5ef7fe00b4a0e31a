// Package filter reads the parts of an [engine.Filter] from text, so that the
// command line and the dashboard take the same words.
package filter

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sagagen/sagagen/runtime/engine"
)

// Statuses reads lists of statuses with commas between them. The word live stands
// for those of unfinished runs. The engine refuses a name that it does not know.
func Statuses[Text ~string](lists []Text) (statuses []engine.Status) {
	for _, list := range lists {
		for name := range strings.SplitSeq(string(list), ",") {
			if name = strings.TrimSpace(name); name == "live" {
				statuses = append(statuses, engine.LiveStatuses()...)
			} else {
				statuses = append(statuses, engine.Status(name))
			}
		}
	}
	return statuses
}

// Labels reads pairs written as name=value.
func Labels[Text ~string](pairs []Text) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(string(pair), "=")
		if _, twice := labels[name]; !ok || twice {
			return nil, fmt.Errorf("%w: the label is %.40q: give each once, as name=value", engine.ErrBadFilter, pair)
		}
		labels[name] = value
	}
	return labels, nil
}

// Age is a positive duration, which may also be written as a number of days.
type Age time.Duration

// UnmarshalText reads an age such as 90m or 7d.
func (a *Age) UnmarshalText(text []byte) error {
	d, err := time.ParseDuration(string(text))
	if days, ok := strings.CutSuffix(string(text), "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		d = time.Duration(n) * 24 * time.Hour
	}
	if err != nil || d <= 0 {
		return fmt.Errorf("%.40q is not an age such as 90m or 7d", text)
	}
	*a = Age(d)
	return nil
}
