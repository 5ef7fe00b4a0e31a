// Package provisioning gives each new account a workspace at a provider: exactly one, or none.
package provisioning

import (
	"context"
	"errors"

	"github.com/sagagen/sagagen/runtime/saga"
)

// In a module of your own, write "go tool sagagen" here.
//go:generate go run github.com/sagagen/sagagen/cmd/sagagen

// Provision makes an account active. If it cannot, the workspace is deactivated and the account marked failed.
//
//saga:workflow
func Provision(ctx saga.Context, account Account) (Workspace, error) {
	if err := MarkProvisioningStep(ctx, account.Name); err != nil {
		return Workspace{}, err
	}
	workspace, err := CreateWorkspaceStep(ctx, account.Name)
	if err != nil {
		return Workspace{}, err
	}
	if err := InviteOwnerStep(ctx, workspace, account.Owner); err != nil {
		return Workspace{}, err
	}
	return workspace, MarkActiveStep(ctx, account.Name, workspace)
}

// Workspace is what the provider makes for an account.
type Workspace struct{ ID string }

// Provider hosts workspaces. It has no idempotency keys: each Create makes another.
type Provider interface {
	Create(ctx context.Context, account, reference string) (Workspace, error)
	// ByReference finds only a workspace that is active.
	ByReference(ctx context.Context, reference string) (w Workspace, found bool, err error)
	Deactivate(ctx context.Context, id string) error
	Invite(ctx context.Context, id, email string) error
}

// ErrBusy is the provider's 429: it turned the request away unread.
var ErrBusy = errors.New("429 Too Many Requests")

// ErrBadAddress is a definite no to an invitation.
//
//saga:rejection
var ErrBadAddress = errors.New("the owner's address is not valid")

// ErrLocked is a definite no to a deactivation, so it stops the run for review.
//
//saga:rejection
var ErrLocked = errors.New("the workspace is locked")

// Workspaces has the steps that call the provider.
type Workspaces struct{ Provider Provider }

// CreateWorkspace knows that nothing happened only after ErrBusy. After any other error, FindWorkspace is asked.
// The provider drops a request that it has not served within a second, which is what settle= says.
//
//saga:step timeout=10s settle=1s
func (w *Workspaces) CreateWorkspace(ctx context.Context, account string) (Workspace, error) {
	workspace, err := w.Provider.Create(ctx, account, saga.Key(ctx))
	if errors.Is(err, ErrBusy) {
		return Workspace{}, saga.Retry(err)
	}
	return workspace, err
}

// FindWorkspace settles doubt during the run, and serves reconciliation after it.
//
//saga:probe CreateWorkspace
func (w *Workspaces) FindWorkspace(ctx context.Context) (workspace Workspace, found bool, err error) {
	return w.Provider.ByReference(ctx, saga.StepKey(ctx))
}

//saga:compensate CreateWorkspace
func (w *Workspaces) DeactivateWorkspace(ctx context.Context, workspace Workspace) error {
	return w.Provider.Deactivate(ctx, workspace.ID)
}

// InviteOwner needs no undo, as an invitation ends with its workspace.
//
//saga:step idempotent no-undo timeout=10s
func (w *Workspaces) InviteOwner(ctx context.Context, workspace Workspace, owner string) error {
	return w.Provider.Invite(ctx, workspace.ID, owner)
}
