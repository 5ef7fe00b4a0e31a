package store

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sagagen/sagagen/runtime/internal/journal"
)

func TestSimilarIDsSpreadEvenlyOverShards(t *testing.T) {
	t.Parallel()
	const runs = 20_000
	for _, pattern := range []string{"%d", "order-%08d", "%x-tenant", "schedule-2027-01-01T00:%05d"} {
		for _, shards := range []uint64{2, 3, 5, 8, 64} {
			counts := make([]float64, shards)
			for i := range runs {
				counts[hash(journal.Key{Workflow: "Order", ID: fmt.Sprintf(pattern, i)})%shards]++
			}
			mean := runs / float64(shards)
			for shard, n := range counts {
				if math.Abs(n-mean) > 5*math.Sqrt(mean) {
					t.Errorf("ids like %q: shard %d of %d has %v runs of %d", pattern, shard, shards, n, runs)
				}
			}
		}
	}
}

// CI has no Citus, so the shape that keeps a write to one node is checked in the text.
func TestAnInsertInAWithKeepsToItsCitusNode(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("../../../sql/queries/*.sql")
	inserts := 0
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for query := range strings.SplitSeq(string(text), "-- name: ") {
			name, _, _ := strings.Cut(query, " ")
			inner := regexp.MustCompile(`(?s)AS \(\s+INSERT .*?\n\)`).FindAllString(query, -1)
			if len(inner) > 0 && strings.Contains(query, "\nINSERT ") {
				t.Errorf("%s ends with an insert, which must be in a WITH as the others are", name)
			}
			for _, insert := range inner {
				if inserts++; !strings.Contains(insert, placeholder+".here") || strings.Contains(insert, "now()") {
					t.Errorf("%s has an insert that does not join here, or calls now():\n%s", name, insert)
				}
			}
		}
	}
	if inserts == 0 {
		t.Fatal("found no inserts")
	}
}
