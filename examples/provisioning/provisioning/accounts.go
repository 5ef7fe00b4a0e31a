package provisioning

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/engine"
)

// Table is the service's own. It is in the engine's database, so one transaction can write to both.
const Table = `CREATE TABLE accounts (
	name      text PRIMARY KEY,
	owner     text NOT NULL UNIQUE,
	status    text NOT NULL DEFAULT 'new', -- then provisioning, and active or failed
	workspace text NOT NULL DEFAULT ''
)`

// Account is a customer.
type Account struct{ Name, Owner string }

// SignUp saves an account and starts its run in one transaction, so no crash can leave one without the other.
func SignUp(ctx context.Context, pool *pgxpool.Pool, c engine.Client, account Account) (run *ProvisionRun, err error) {
	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if run, err = StartProvision(ctx, c, account.Name, account, engine.InTx(tx)); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "INSERT INTO accounts (name, owner) VALUES ($1, $2)", account.Name, account.Owner)
		return err
	})
	if err != nil {
		return nil, err
	}
	return run, nil
}

// Standing returns an account's status, and the id of its workspace once it is active.
func Standing(ctx context.Context, pool *pgxpool.Pool, name string) (status, workspace string, err error) {
	err = pool.QueryRow(ctx, "SELECT status, workspace FROM accounts WHERE name = $1", name).Scan(&status, &workspace)
	return status, workspace, err
}

// MarkProvisioning takes a transaction, so it commits with its record and is never in doubt.
//
//saga:step
func MarkProvisioning(ctx context.Context, tx pgx.Tx, name string) error {
	_, err := tx.Exec(ctx, "UPDATE accounts SET status = 'provisioning' WHERE name = $1", name)
	return err
}

// MarkFailed is the last undo, so a failed account has no workspace left.
//
//saga:compensate MarkProvisioning
func MarkFailed(ctx context.Context, tx pgx.Tx, name string) error {
	_, err := tx.Exec(ctx, "UPDATE accounts SET status = 'failed' WHERE name = $1", name)
	return err
}

// MarkActive is the pivot: once the customer can use the workspace, no error takes it away.
//
//saga:step pivot
func MarkActive(ctx context.Context, tx pgx.Tx, name string, workspace Workspace) error {
	_, err := tx.Exec(ctx, "UPDATE accounts SET status = 'active', workspace = $2 WHERE name = $1", name, workspace.ID)
	return err
}
