package annotations

import (
	"slices"
	"strings"
)

// Nearest returns the candidate that word is most likely a misspelling of, or "".
func Nearest(word string, candidates []string) string {
	best, limit := "", min(len(word)/3, 3)+1
	for _, c := range candidates {
		if max(len(word)-len(c), len(c)-len(word)) >= limit {
			continue
		}
		if d := distance(strings.ToLower(word), strings.ToLower(c)); d < limit {
			best, limit = c, d
		}
	}
	return best
}

// synonyms maps what other workflow engines call a directive or an option to its name here.
var synonyms = map[string]string{
	"activity": "step", "undo": "compensate", "rollback": "compensate", "query": "state", "update": "signal", "cron": "schedule",
	"retry": "attempts", "retries": "attempts", "max-retries": "attempts", "max-attempts": "attempts",
	"timeout": "deadline", "deadline": "timeout", "timezone": "zone", "tz": "zone",
}

func suggest(word string, candidates []string, intro string) string {
	near := synonyms[word]
	if !slices.Contains(candidates, near) {
		near = Nearest(word, candidates)
	}
	if near != "" {
		return "did you mean " + near + "?"
	}
	return intro + strings.Join(candidates, ", ")
}

// distance counts the insertions, deletions, substitutions and swaps that turn a into b.
func distance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, previous, row = previous, row, older
		row[0] = i + 1
		for j := range len(b) {
			cost := 1
			if a[i] == b[j] {
				cost = 0
			}
			row[j+1] = min(row[j]+1, previous[j+1]+1, previous[j]+cost)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
