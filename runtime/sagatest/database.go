package sagatest

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/localpg"
)

// database is where transactional steps do their work. Histories stay in memory.
type database struct {
	dbMu    sync.Mutex
	pool    *pgxpool.Pool
	db      *sql.DB
	server  *localpg.Server // If the pool is the kit's own.
	openErr error
}

// Pool returns the database of transactional steps, in which the test can make and
// read its tables. Unless [Database] gave one, the first call starts a local
// Postgres that lasts until the test ends. The schedules of an [Explore] share it.
func (e *Env) Pool() *pgxpool.Pool {
	e.t.Helper()
	pool, err := e.open()
	if err != nil {
		e.t.Fatalf("sagatest: %v", err)
	}
	return pool
}

func (d *database) hasDatabase() bool {
	d.dbMu.Lock()
	defer d.dbMu.Unlock()
	return d.pool != nil
}

func (d *database) open() (*pgxpool.Pool, error) {
	d.dbMu.Lock()
	defer d.dbMu.Unlock()
	if d.pool == nil && d.openErr == nil {
		ctx := context.Background()
		if d.server, d.openErr = localpg.Start(ctx, localpg.Config{Settings: map[string]string{"fsync": "off"}}); d.openErr == nil {
			d.pool, d.openErr = pgxpool.New(ctx, d.server.URL())
		}
	}
	if d.db == nil && d.pool != nil {
		d.db = stdlib.OpenDBFromPool(d.pool)
	}
	return d.pool, d.openErr
}

func (d *database) closeDatabase() (err error) {
	d.dbMu.Lock()
	defer d.dbMu.Unlock()
	if d.db != nil {
		err = d.db.Close()
	}
	if d.server != nil {
		if d.pool != nil {
			d.pool.Close()
		}
		err = errors.Join(err, d.server.Close())
	}
	return err
}

// begin opens a step's transaction, which outlives the attempt's context: it commits with the record.
func (d *database) begin(ctx context.Context, kind exec.TxKind, _ time.Duration) (journal.StepTx, error) {
	pool, err := d.open()
	if err != nil {
		return nil, err
	}
	if ctx = context.WithoutCancel(ctx); kind == exec.SQLTx {
		tx, err := d.db.BeginTx(ctx, nil)
		if err != nil {
			return nil, err
		}
		return sqlTx{tx}, nil
	}
	tx, err := pool.Begin(ctx)
	if err != nil {
		return nil, err
	}
	return pgxTx{tx}, nil
}

type pgxTx struct{ tx pgx.Tx }

func (t pgxTx) User() journal.Tx                 { return guardedTx{t.tx} }
func (t pgxTx) Commit(ctx context.Context) error { return t.tx.Commit(ctx) }
func (t pgxTx) Rollback()                        { _ = t.tx.Rollback(context.Background()) } // It fails only if the transaction is over.

// guardedTx refuses what the engine's transactions refuse.
type guardedTx struct{ pgx.Tx }

var errEngineCommits = errors.New("a step must not commit or roll back its transaction: the engine does, together with the step's record")

func (guardedTx) Commit(context.Context) error   { return errEngineCommits }
func (guardedTx) Rollback(context.Context) error { return errEngineCommits }

type sqlTx struct{ tx *sql.Tx }

func (t sqlTx) User() journal.Tx             { return t.tx }
func (t sqlTx) Commit(context.Context) error { return t.tx.Commit() }
func (t sqlTx) Rollback()                    { _ = t.tx.Rollback() } // It fails only if the transaction is over.
