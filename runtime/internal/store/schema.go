package store

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// These stand in the SQL files for the schema's name, its view that is named for the number of shards, and its own number.
const (
	placeholder      = "sagagen_schema"
	fencePlaceholder = placeholder + ".of_n_shards"
	indexPlaceholder = "'sagagen_shard'"
)

func fence(shards int) string { return fmt.Sprintf("of_%d_shards", shards) }

// schema puts its name into queries. Names are qualified, so no session state is needed.
type schema struct {
	name    string
	shards  int
	queries sync.Map

	remote  bool     // Citus may keep its tables on another server.
	reaches []*shard // Those whose health a pipeline depends on. None, if the database has one shard.
}

func newSchema(name string, shards int) *schema { return &schema{name: name, shards: shards} }

func (s *schema) quoted() string { return pgx.Identifier{s.name}.Sanitize() }

func (s *schema) sql(query string) string {
	if q, ok := s.queries.Load(query); ok {
		return q.(string)
	}
	var q string
	if strings.Contains(query, indexPlaceholder) {
		q = union(s.reaches, query)
	} else {
		q = strings.NewReplacer(fencePlaceholder, s.quoted()+"."+fence(s.shards), placeholder, s.quoted()).Replace(query)
	}
	s.queries.Store(query, q)
	return q
}

// on returns the schema's queries, each run at once on conn.
func (s *schema) on(conn db.DBTX) *db.Queries { return db.New(direct{s, conn}) }

type direct struct {
	*schema
	conn db.DBTX
}

func (d direct) Exec(ctx context.Context, query string, args ...any) (pgconn.CommandTag, error) {
	return d.conn.Exec(ctx, d.sql(query), args...)
}

func (d direct) Query(ctx context.Context, query string, args ...any) (pgx.Rows, error) {
	return d.conn.Query(ctx, d.sql(query), args...)
}

func (d direct) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	return d.conn.QueryRow(ctx, d.sql(query), args...)
}

// shardSchema names the schema of a shard. The first has the configured name.
func shardSchema(base string, i int) string {
	if i == 0 {
		return base
	}
	return fmt.Sprintf("%s_%d", base, i)
}
