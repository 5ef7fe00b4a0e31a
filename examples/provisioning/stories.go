package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/examples/internal/demo"
	"github.com/sagagen/sagagen/examples/provisioning/fake"
	"github.com/sagagen/sagagen/examples/provisioning/provisioning"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

const (
	workflow = "Provision" // The stored name, by which operators know it.
	operator = "radia"
)

var (
	acme    = provisioning.Account{Name: "acme", Owner: "ada@acme.example"}
	globex  = provisioning.Account{Name: "globex", Owner: "grace@globex.example"}
	initech = provisioning.Account{Name: "initech", Owner: "alan at initech"}
)

// service signs accounts up, and plays its own operator.
type service struct {
	pool     *pgxpool.Pool
	eng      *engine.Engine
	provider fake.Provider
}

// tell plays every story, and then holds the accounts against the provider's books.
func (s *service) tell(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for i, story := range []struct {
		title string
		play  func(context.Context) error
	}{
		{"The provider is busy, so the step is tried again", s.busy},
		{"The account cannot be saved, so no run starts", s.rolledBack},
		{"The provider's reply is lost, and the probe finds the workspace", s.lostReply},
		{"A deactivation fails, and an operator mends it", s.mended},
		{"A workspace vanishes at the provider, and reconciliation finds it out", s.drift},
	} {
		fmt.Printf("\n%d. %s\n", i+1, story.title)
		if err := story.play(ctx); err != nil {
			return fmt.Errorf("story %d: %w", i+1, err)
		}
	}
	return s.audit(ctx)
}

func (s *service) busy(ctx context.Context) error {
	_, err := s.provision(ctx, acme, fake.Busy, nil)
	return err
}

func (s *service) rolledBack(ctx context.Context) error {
	twin := provisioning.Account{Name: "acme-2", Owner: acme.Owner}
	_, refused := provisioning.SignUp(ctx, s.pool, s.eng, twin)
	_, err := s.eng.Describe(ctx, workflow, twin.Name)
	if err := expect(err, engine.ErrNotFound); err != nil {
		return err
	}
	say("✗", "sign-up", refused)
	say("=", "no run", "its start was rolled back with the account")
	return nil
}

func (s *service) lostReply(ctx context.Context) error {
	_, err := s.provision(ctx, globex, fake.LostReply, nil)
	return err
}

func (s *service) mended(ctx context.Context) error {
	stopped, err := s.provision(ctx, initech, fake.Locked, saga.ErrNeedsReview)
	if err != nil {
		return err
	}
	id := demo.ResultID(stopped.Owed[0])
	if err := s.provider.Unlock(id); err != nil {
		return err
	}
	retry := engine.Action{Kind: engine.Retry, Actor: operator, Reason: "support has unlocked " + id}
	if err := s.eng.Act(ctx, workflow, initech.Name, retry); err != nil {
		return err
	}
	say("!", "retry by "+retry.Actor, retry.Reason)
	_, err = s.await(ctx, provisioning.GetProvision(s.eng, initech.Name), stopped, provisioning.ErrBadAddress)
	return err
}

func (s *service) drift(ctx context.Context) error {
	_, id, err := provisioning.Standing(ctx, s.pool, acme.Name)
	if err != nil {
		return err
	}
	if err := s.provider.Deactivate(ctx, id); err != nil {
		return err
	}
	say("!", "the provider", "deactivates "+id+" and tells nobody")

	// A service would set Config.Reconcile, and hear of findings through Config.OnAlert.
	var findings []engine.Finding
	for _, account := range []provisioning.Account{acme, globex, initech} {
		report, err := s.eng.Reconcile(ctx, workflow, account.Name)
		if err != nil {
			return err
		}
		for _, f := range report.Findings {
			say("✗", "reconcile "+account.Name, string(f.Kind)+": "+f.Text)
		}
		if findings = append(findings, report.Findings...); len(report.Findings) == 0 {
			say("✓", "reconcile "+account.Name, "the provider agrees")
		}
	}
	if len(findings) != 1 {
		return fmt.Errorf("there are %d findings, not one", len(findings))
	}
	if err := s.provider.Restore(id); err != nil {
		return err
	}
	reason := "restored " + id + " at the provider"
	say("!", "closed by "+operator, reason)
	return s.eng.CloseFinding(ctx, findings[0].ID, operator, reason)
}

// provision signs an account up, and follows its run.
func (s *service) provision(ctx context.Context, account provisioning.Account, mishap fake.Mishap, want error) (engine.Run, error) {
	s.provider.Arrange(mishap)
	run, err := provisioning.SignUp(ctx, s.pool, s.eng, account)
	if err != nil {
		return engine.Run{}, err
	}
	say("✓", "sign-up", account.Name+" and its run are saved in one transaction")
	return s.await(ctx, run, engine.Run{}, want)
}

// await waits for a run to end or stop, and prints what it has done since it was last described.
func (s *service) await(ctx context.Context, run *provisioning.ProvisionRun, before engine.Run, want error) (engine.Run, error) {
	_, err := run.Result(ctx)
	if err := expect(err, want); err != nil {
		return engine.Run{}, err
	}
	now, err := run.Describe(ctx)
	if err != nil {
		return now, err
	}
	for _, m := range demo.Timeline(now)[len(demo.Timeline(before)):] {
		say(m.Mark, m.What, m.Text)
	}
	say("=", string(now.Status), now.Error)
	for _, stop := range now.Stops {
		say(" ", stop.Reason, fmt.Sprintf("%s is still owed its undo; an operator may %v", stop.Name, stop.Actions))
	}
	return now, nil
}

func say(mark, what string, text any) {
	fmt.Println("  ", demo.Moment{Mark: mark, What: what, Text: fmt.Sprint(text)})
}

func expect(err, want error) error {
	if !errors.Is(err, want) {
		return fmt.Errorf("the error is %v, and should be %v", err, want)
	}
	return nil
}

func (s *service) audit(ctx context.Context) error {
	fmt.Println("\nThe accounts")
	for _, account := range []provisioning.Account{acme, globex, initech} {
		status, id, err := provisioning.Standing(ctx, s.pool, account.Name)
		if err := cmp.Or(err, s.provider.Check(account, id)); err != nil {
			return err
		}
		fmt.Printf("   %-8s %-7s %s\n", account.Name, status, cmp.Or(id, "no workspace"))
	}
	fmt.Println("\nThe provider's books agree with every account: no workspace is missing, doubled or left behind.")
	return nil
}
