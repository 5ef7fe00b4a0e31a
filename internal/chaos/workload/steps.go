package workload

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/internal/chaos/ledger"
	"github.com/sagagen/sagagen/runtime/saga"
)

// Quiet is how long after an attempt was recorded its request may still land:
// its timeout, the second that it may take to begin, and its settle time.
const Quiet = 4 * time.Second

// Schema creates the table of the transactional steps. Like the ledger, it takes repeats.
const Schema = `CREATE TABLE postings (serial bigserial, item text NOT NULL, key text NOT NULL, undoes bigint)`

const insertPosting = `INSERT INTO postings (item, key, undoes) VALUES ($1, $2, nullif($3::bigint, 0)) RETURNING serial`

// ErrRefused is the provider's no.
//
//saga:rejection
var ErrRefused = errors.New("the provider refused")

var (
	errBusy     = errors.New("the provider is busy")
	errNoAnswer = errors.New("the provider did not answer")
)

// Provider has the steps. None runs out of attempts, so a plan's outcome does not depend on the faults.
type Provider struct{ Ledger *ledger.Client }

func (p *Provider) call(ctx context.Context, op ledger.Op, it Item, serial int) (int, error) {
	reply, err := p.Ledger.Call(ctx, ledger.Request{Op: op, Item: it.Name, Key: saga.StepKey(ctx), Serial: serial, Refuse: it.Refuse && op <= ledger.Do})
	switch reply.Status {
	case ledger.Refused:
		err = ErrRefused
	case ledger.Busy:
		err = saga.Retry(errBusy)
	case ledger.NoAnswer:
		err = errNoAnswer
	}
	return reply.Serial, err
}

//saga:step readonly timeout=2s attempts=forever backoff=20ms max-backoff=1s
func (p *Provider) quote(ctx context.Context, it Item) (int, error) {
	return p.call(ctx, ledger.Look, it, 0)
}

//saga:step idempotent settle=1s timeout=2s attempts=forever backoff=20ms max-backoff=1s
func (p *Provider) reserve(ctx context.Context, it Item) (int, error) {
	return p.call(ctx, ledger.Do, it, 0)
}

//saga:step settle=1s timeout=2s attempts=forever backoff=20ms max-backoff=1s
func (p *Provider) charge(ctx context.Context, it Item) (int, error) {
	return p.call(ctx, ledger.Do, it, 0)
}

//saga:step pivot settle=1s timeout=2s attempts=forever backoff=20ms max-backoff=1s
func (p *Provider) ship(ctx context.Context, it Item) (int, error) {
	return p.call(ctx, ledger.Do, it, 0)
}

//saga:probe charge timeout=2s attempts=forever backoff=20ms max-backoff=1s
//saga:probe ship timeout=2s attempts=forever backoff=20ms max-backoff=1s
func (p *Provider) find(ctx context.Context, it Item) (int, bool, error) {
	serial, err := p.call(ctx, ledger.Find, it, 0)
	return serial, serial != 0, err
}

//saga:step clean-errors settle=1s timeout=2s attempts=forever backoff=20ms max-backoff=1s
func (p *Provider) wire(ctx context.Context, it Item) (int, error) {
	serial, err := p.call(ctx, ledger.Do, it, 0)
	if errors.Is(err, errNoAnswer) {
		return 0, saga.Unknown(err)
	}
	return serial, err
}

// BareStep is the stored name of the step of kind [Bare].
const BareStep = "wire"

//saga:compensate reserve timeout=2s attempts=forever backoff=20ms max-backoff=1s
//saga:compensate charge timeout=2s attempts=forever backoff=20ms max-backoff=1s
//saga:compensate wire timeout=2s attempts=forever backoff=20ms max-backoff=1s
func (p *Provider) reverse(ctx context.Context, it Item, serial int) error {
	_, err := p.call(ctx, ledger.Undo, it, serial)
	return err
}

//saga:step settle=1s timeout=2s attempts=forever backoff=20ms max-backoff=1s
func (p *Provider) hold(ctx context.Context, it Item) (int, error) {
	return p.call(ctx, ledger.Do, it, 0)
}

//saga:compensate hold before timeout=2s attempts=forever backoff=20ms max-backoff=1s
func (p *Provider) release(ctx context.Context, it Item) error {
	_, err := p.call(ctx, ledger.Undo, it, 0)
	return err
}

//saga:step no-undo settle=1s timeout=2s attempts=forever backoff=20ms max-backoff=1s
func (p *Provider) notify(ctx context.Context, it Item) (int, error) {
	return p.call(ctx, ledger.Do, it, 0)
}

// posted looks at the ledger with the step's transaction open, which lets a fault be aimed there.
// These steps have a long timeout, because they queue for a pool of one connection.
func (p *Provider) posted(ctx context.Context, it Item, row interface{ Scan(...any) error }) (serial int, err error) {
	if err = row.Scan(&serial); err == nil {
		_, err = p.call(ctx, ledger.Look, it, 0)
	}
	return serial, err
}

//saga:step timeout=30s attempts=forever backoff=20ms max-backoff=1s
func (p *Provider) post(ctx context.Context, tx pgx.Tx, it Item) (int, error) {
	return p.posted(ctx, it, tx.QueryRow(ctx, insertPosting, it.Name, saga.StepKey(ctx), 0))
}

//saga:compensate post timeout=30s attempts=forever backoff=20ms max-backoff=1s
func (p *Provider) unpost(ctx context.Context, tx pgx.Tx, it Item, serial int) (int, error) {
	return p.posted(ctx, it, tx.QueryRow(ctx, insertPosting, it.Name, saga.StepKey(ctx), serial))
}

//saga:step timeout=30s attempts=forever backoff=20ms max-backoff=1s
func (p *Provider) postSQL(ctx context.Context, tx *sql.Tx, it Item) (int, error) {
	return p.posted(ctx, it, tx.QueryRowContext(ctx, insertPosting, it.Name, saga.StepKey(ctx), 0))
}

//saga:compensate postSQL timeout=30s attempts=forever backoff=20ms max-backoff=1s
func (p *Provider) unpostSQL(ctx context.Context, tx *sql.Tx, it Item, serial int) (int, error) {
	return p.posted(ctx, it, tx.QueryRowContext(ctx, insertPosting, it.Name, saga.StepKey(ctx), serial))
}
