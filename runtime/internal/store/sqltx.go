package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"math/bits"
	"reflect"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// sqlTx runs the generated queries in a user's database/sql transaction. Arrays
// are passed as text, which every Postgres driver takes.
type sqlTx struct {
	db.DBTX // Nil: the queries that join a transaction all return rows.
	tx      *sql.Tx
	replan  bool
}

var replanned atomic.Uint64

var typeMaps = sync.Pool{New: func() any { return pgtype.NewMap() }}

func (t sqlTx) Query(ctx context.Context, query string, args ...any) (pgx.Rows, error) {
	if t.replan {
		// The driver may keep plans, and cannot be told not to. The text changes each time that the calls have doubled.
		query += "-- " + strconv.Itoa(bits.Len64(replanned.Add(1)))
	}
	types := typeMaps.Get().(*pgtype.Map)
	defer typeMaps.Put(types)
	for i, arg := range args {
		if _, bytes := arg.([]byte); bytes || reflect.TypeOf(arg).Kind() != reflect.Slice {
			continue
		}
		oid := uint32(pgtype.ByteaArrayOID)
		if known, ok := types.TypeForValue(arg); ok {
			oid = known.OID
		}
		text, err := types.Encode(oid, pgtype.TextFormatCode, arg, nil)
		if err != nil {
			return nil, err
		}
		args[i] = string(text)
	}
	rows, err := t.tx.QueryContext(ctx, query, args...) //nolint:rowserrcheck,sqlclosecheck // The generated query does both.
	return sqlRows{rows: rows}, err
}

type sqlRows struct {
	pgx.Rows // Nil: generated queries use only the methods below.
	rows     *sql.Rows
}

func (r sqlRows) Next() bool { return r.rows.Next() }
func (r sqlRows) Err() error { return r.rows.Err() }
func (r sqlRows) Close()     { _ = r.rows.Close() }

func (r sqlRows) Scan(dest ...any) error {
	for i, d := range dest {
		if u, ok := d.(*pgtype.UUID); ok {
			dest[i] = uuidScanner{u}
		}
	}
	return r.rows.Scan(dest...)
}

// uuidScanner also takes the bytes that lib/pq gives.
type uuidScanner struct{ *pgtype.UUID }

func (u uuidScanner) Scan(src any) error {
	if b, ok := src.([]byte); ok {
		src = string(b)
	}
	return u.UUID.Scan(src)
}

// BeginSQL is Begin for a step that takes a *sql.Tx.
func (s *Store) BeginSQL(ctx context.Context, idle time.Duration) (journal.StepTx, error) {
	return s.beginning(ctx, func() (journal.StepTx, error) { return s.beginSQL(ctx, idle) })
}

func (s *Store) beginSQL(ctx context.Context, idle time.Duration) (journal.StepTx, error) {
	conn, err := s.sqlDB().Conn(ctx)
	if err != nil {
		return nil, err
	}
	var tx pgx.Tx
	err = conn.Raw(func(c any) (err error) {
		tx, err = c.(viewConn).Conn.Conn().BeginTx(ctx, stepTxOptions(idle))
		return err
	})
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	t := newStepTx(tx, func() { _ = conn.Close() })
	if t.view, err = conn.BeginTx(context.WithoutCancel(ctx), nil); err != nil {
		t.Rollback()
		return nil, err
	}
	return t, nil
}

// openSQL returns the user's pool as a *sql.DB whose transactions are only views
// of ones begun through pgx, so that a step cannot end them.
func (s *Store) openSQL() *sql.DB {
	pool := sql.OpenDB(viewConnector{stdlib.GetPoolConnector(s.user)})
	pool.SetMaxIdleConns(0) // Connections go straight back to the user's pool.
	context.AfterFunc(s.ctx, func() { _ = pool.Close() })
	return pool
}

type viewConnector struct{ driver.Connector }

func (c viewConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return viewConn{conn.(*stdlib.Conn)}, nil
}

type viewConn struct{ *stdlib.Conn }

func (viewConn) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) { return viewTx{}, nil }

type viewTx struct{}

func (viewTx) Commit() error   { return errEngineCommits }
func (viewTx) Rollback() error { return nil }
