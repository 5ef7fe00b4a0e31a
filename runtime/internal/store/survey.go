package store

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// surveyWidth is the most shards that one statement asks, since it locks tables in each.
const surveyWidth = 64

// A survey asks some shards in one statement which of them have work, so that
// an idle process makes as many queries with many shards as with one.
type survey struct {
	shards []*shard

	mu sync.Mutex
	up *schema // It reaches those that were up at the last survey.
}

func newSurveys(shards []*shard) (surveys []*survey) {
	for some := range slices.Chunk(shards, surveyWidth) {
		surveys = append(surveys, &survey{shards: some})
	}
	return surveys
}

func (v *survey) schema(home *shard) *schema {
	up := slices.DeleteFunc(slices.Clone(v.shards), (*shard).down)
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.up == nil || !slices.Equal(v.up.reaches, up) {
		v.up = &schema{name: home.name, shards: home.shards, remote: true, reaches: up}
	}
	return v.up
}

// union returns the statement that runs a query of survey.sql on each of some shards.
func union(shards []*shard, query string) string {
	return strings.Join(column(shards, func(sh *shard) string {
		return "(" + sh.sql(strings.ReplaceAll(query, indexPlaceholder, strconv.Itoa(sh.index))) + ")"
	}), " UNION ALL ")
}

// survey returns the numbers of the shards that are up and may have work. If it
// cannot tell, they all may. A lone shard is not worth asking twice.
func (s *Store) survey(ctx context.Context, ask func(*db.Queries, context.Context) ([]int32, error)) (shards []int) {
	if len(s.shards) == 1 {
		return []int{0}
	}
	for _, v := range s.surveys {
		in := v.schema(s.home)
		if len(in.reaches) == 0 {
			continue
		}
		var found []int32
		err := s.send(ctx, s.reads, in, checkLockTimeout, plainQuery(&found, ask))
		if err != nil && ctx.Err() == nil {
			s.Logger.Debug("a survey of shards failed", "error", err)
		}
		for _, sh := range in.reaches {
			if err != nil && !sh.down() || slices.Contains(found, int32(sh.index)) {
				shards = append(shards, sh.index)
			}
		}
	}
	return shards
}

func (s *Store) numbered(numbers []int) []*shard {
	return column(numbers, func(i int) *shard { return s.shards[i] })
}

// ShardsWithWork returns the shards, other than those to skip, in which [Store.Claim] may find something.
func (s *Store) ShardsWithWork(ctx context.Context, offers []journal.Offer, skip []int) []int {
	if len(skip) == len(s.shards) {
		return nil
	}
	p := db.ShardsWithWorkParams{Until: stamp(s.Now().Add(2 * s.Poll)), Skip: column(skip, func(i int) int32 { return int32(i) })}
	p.Workflow, p.Oldest, p.Version = offerColumns(offers)
	return s.survey(ctx, func(q *db.Queries, ctx context.Context) ([]int32, error) { return q.ShardsWithWork(ctx, p) })
}

// ShardsWithLeases returns the shards in which a run may be leased.
func (s *Store) ShardsWithLeases(ctx context.Context) []int {
	return s.survey(ctx, (*db.Queries).ShardsWithLeases)
}
