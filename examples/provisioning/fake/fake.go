// Package fake is a workspace provider that keeps its own books, and misbehaves when told to.
package fake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sagagen/sagagen/examples/provisioning/provisioning"
)

// Mishap is what goes wrong when an account's workspace is created.
type Mishap int

// The mishaps.
const (
	None      Mishap = iota
	Busy             // The request is turned away.
	LostReply        // The workspace is made, and the caller gets a 504.
	Locked           // The workspace cannot be deactivated until it is unlocked.
)

// Provider is a [provisioning.Provider]. Its zero value is ready, and it is safe for concurrent use.
type Provider struct {
	mu         sync.Mutex
	next       Mishap
	workspaces []*workspace
}

type workspace struct {
	id, account, reference, owner string
	active, locked                bool
}

// Arrange has a mishap befall the next Create.
func (p *Provider) Arrange(m Mishap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next = m
}

// Create makes a workspace, whether or not the reference has one already.
func (p *Provider) Create(_ context.Context, account, reference string) (provisioning.Workspace, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	mishap := p.next
	if p.next = None; mishap == Busy {
		return provisioning.Workspace{}, provisioning.ErrBusy
	}
	id := fmt.Sprint("WS-", len(p.workspaces)+1)
	p.workspaces = append(p.workspaces, &workspace{id: id, account: account, reference: reference, active: true, locked: mishap == Locked})
	if mishap == LostReply {
		return provisioning.Workspace{}, errors.New("504 Gateway Timeout")
	}
	return provisioning.Workspace{ID: id}, nil
}

// ByReference finds an active workspace.
func (p *Provider) ByReference(_ context.Context, reference string) (provisioning.Workspace, bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.workspaces {
		if w.active && w.reference == reference {
			return provisioning.Workspace{ID: w.id}, true, nil
		}
	}
	return provisioning.Workspace{}, false, nil
}

// Deactivate may be repeated.
func (p *Provider) Deactivate(_ context.Context, id string) error {
	return p.change(id, func(w *workspace) error {
		if w.locked {
			return provisioning.ErrLocked
		}
		w.active = false
		return nil
	})
}

// Invite may be repeated.
func (p *Provider) Invite(_ context.Context, id, email string) error {
	if !strings.Contains(email, "@") {
		return provisioning.ErrBadAddress
	}
	return p.change(id, func(w *workspace) error { w.owner = email; return nil })
}

// Unlock is what the provider's support does when asked.
func (p *Provider) Unlock(id string) error {
	return p.change(id, func(w *workspace) error { w.locked = false; return nil })
}

// Restore makes a deactivated workspace active again.
func (p *Provider) Restore(id string) error {
	return p.change(id, func(w *workspace) error { w.active = true; return nil })
}

func (p *Provider) change(id string, f func(*workspace) error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.workspaces, func(w *workspace) bool { return w.id == id })
	if i < 0 {
		return fmt.Errorf("there is no workspace %s", id)
	}
	return f(p.workspaces[i])
}

// Check reports unless the account's active workspaces are just the one with this id and its owner. With no id, there must be none.
func (p *Provider) Check(account provisioning.Account, id string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var have, want []string
	for _, w := range p.workspaces {
		if w.active && w.account == account.Name {
			have = append(have, w.id+" of "+w.owner)
		}
	}
	if id != "" {
		want = []string{id + " of " + account.Owner}
	}
	if !slices.Equal(have, want) {
		return fmt.Errorf("%s has the workspaces %q, and should have %q", account.Name, have, want)
	}
	return nil
}
