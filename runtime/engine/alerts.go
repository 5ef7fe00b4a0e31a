package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store"
)

// AlertKind says why a run needs a person.
type AlertKind string

// The kinds of alert, with what each has as its Reason.
const (
	AlertStopped AlertKind = "stopped" // Reason is the first [Stop.Reason].
	AlertStuck   AlertKind = "stuck"   // Reason is a [StuckRun.Reason].
	AlertFinding AlertKind = "finding" // Reason is a [FindingKind].
)

// Alert is what [Config.OnAlert] is told.
type Alert struct {
	// ID is the same on every call for this alert, so that the receiver can drop a repeat.
	ID     string    `json:"id"`
	Kind   AlertKind `json:"kind"`
	Reason string    `json:"reason"`
	Step   string    `json:"step,omitempty"` // The step or child concerned, if any.
	At     time.Time `json:"at"`             // When the run stopped, got stuck or got the finding.

	// Attempt counts the calls for this alert, from 1.
	Attempt int `json:"attempt"`

	// Run and Finding are as they are at this call, by which time they may have been mended.
	Run     Run      `json:"run"`
	Finding *Finding `json:"finding,omitempty"`

	// Values are what [Hooks.Capture] stored at the run's start.
	Values map[string]string `json:"values,omitempty"`
}

const (
	alertTimeout    = time.Minute
	alertMaxBackoff = 5 * time.Minute
	alertCalls      = 8    // At once, in one worker.
	alertMostStuck  = 1000 // In one search.
)

// startAlerts raises alerts from what the tables say, not from what this process
// saw happen. So none depends on the process that stopped the run.
func (e *Engine) startAlerts(ctx context.Context, jobs *sync.WaitGroup) {
	jobs.Go(func() { e.watchFor(ctx, "stops", e.cfg.Poll, e.raiseStops) })
	jobs.Go(func() { e.watchFor(ctx, "findings", e.cfg.Poll, e.raiseFindings) })
	jobs.Go(func() { e.watchFor(ctx, "stuck runs", max(e.cfg.Poll, e.cfg.StuckAfter/10), e.raiseStuck) })
	jobs.Go(func() { e.deliverAlerts(ctx, jobs) })
}

// watchFor repeats a search. However many runs it must look at, it takes at most a tenth of the time.
func (e *Engine) watchFor(ctx context.Context, what string, every time.Duration, search func(context.Context) error) {
	for warned := (time.Time{}); ; {
		began := time.Now()
		if err := search(ctx); err != nil && ctx.Err() == nil && time.Since(warned) > time.Minute {
			warned = began
			e.cfg.Logger.Warn("a search for alerts failed", "for", what, "error", err)
		}
		if !pauseFor(ctx, max(every, min(9*time.Since(began), time.Minute))) {
			return
		}
	}
}

func (e *Engine) raiseStops(ctx context.Context) error {
	var unreadable error // It must not hide the other runs.
	err := e.store.UnalertedStops(ctx, func(ref journal.Ref) error {
		run, err := client.Of(e).Load(ctx, ref.Key)
		if err != nil {
			unreadable = err
			return ctx.Err()
		}
		return e.store.RaiseAlerts(ctx, stopAlerts(run)...)
	})
	return errors.Join(err, unreadable)
}

// stopAlerts returns an alert for each time that a history has stopped.
func stopAlerts(run *client.Run) (alerts []store.Alert) {
	stoppedChild := map[int]bool{}
	for i, e := range run.Events {
		reason := e.Reason
		switch {
		case e.Kind == history.Stopped && run.Events[i-1].Kind != history.Stopped: // The reasons of one stop are recorded together.
		case e.Kind == history.Reported && e.Flags.Has(history.InReview) != stoppedChild[e.Op]:
			if stoppedChild[e.Op] = !stoppedChild[e.Op]; !stoppedChild[e.Op] {
				continue
			}
			reason = history.ChildStopped
		default:
			continue
		}
		alerts = append(alerts, store.Alert{ID: run.UID.Derive(-1, run.State.Generation, i), Run: run.Ref, Kind: string(AlertStopped),
			Reason: reason.String(), Step: run.State.Ops[e.Op].Label(), At: e.At, Seen: run.Next - 1})
	}
	return alerts
}

func (e *Engine) raiseFindings(ctx context.Context) error {
	findings, err := e.store.UnalertedFindings(ctx)
	for _, f := range findings {
		if err == nil {
			err = e.store.RaiseAlerts(ctx, store.Alert{ID: f.ID, Run: f.Run, Kind: string(AlertFinding), Reason: f.Kind, Step: f.Step, At: f.Found, Seen: -1})
		}
	}
	return err
}

func (e *Engine) raiseStuck(ctx context.Context) error {
	stuck, _, err := e.store.Stuck(ctx, store.StuckSearch{Threshold: e.cfg.StuckAfter, Format: client.Of(e).Env().Format, Most: alertMostStuck})
	for _, s := range stuck {
		if err == nil {
			err = e.store.RaiseAlerts(ctx, store.Alert{ID: s.UID.Derive(-2, int(s.Since>>31), int(s.Since&(1<<31-1))), Run: s.Ref, Kind: string(AlertStuck),
				Reason: stuckRun(s).Reason, Step: s.Step, At: s.Since, Seen: -1})
		}
	}
	return err
}

func (e *Engine) deliverAlerts(ctx context.Context, jobs *sync.WaitGroup) {
	for calls := make(chan struct{}, alertCalls); ; {
		calls <- struct{}{}
		a, err := e.store.ClaimAlert(ctx, e.cfg.Lease)
		if a != nil {
			jobs.Go(func() { e.deliver(ctx, a); <-calls })
			continue
		}
		<-calls
		if !pauseFor(ctx, e.cfg.Poll) {
			return
		}
		if err != nil {
			e.cfg.Logger.Warn("cannot claim an alert", "error", err)
		}
	}
}

func (e *Engine) deliver(ctx context.Context, a *store.Alert) {
	log := e.cfg.Logger.With("workflow", a.Run.Workflow, "run", a.Run.ID, "alert", a.ID.String(), "attempt", a.Attempt)
	held, release := e.keepLease(ctx, func(ctx context.Context) (bool, error) { return e.store.DeferAlert(ctx, a, e.cfg.Lease) })
	alert, err := e.readAlert(held, a)
	if err == nil {
		err = e.callHook(held, alert)
	}
	release()

	last, cancel := e.lastWrite(ctx)
	defer cancel()
	switch {
	case err == nil:
		err = e.store.FinishAlert(last, a)
	case ctx.Err() != nil: // Another worker can take it at once.
		_, err = e.store.DeferAlert(last, a, 0)
	default:
		log.Error("an alert was not delivered, and will be tried again", "error", err)
		_, err = e.store.DeferAlert(last, a, min(e.cfg.Poll<<min(a.Attempt, 20), alertMaxBackoff))
	}
	if err != nil {
		log.Warn("cannot record the outcome of an alert, so it will be tried again", "error", err)
	}
}

func (e *Engine) readAlert(ctx context.Context, a *store.Alert) (alert Alert, err error) {
	alert = Alert{ID: a.ID.String(), Kind: AlertKind(a.Kind), Reason: a.Reason, Step: a.Step, At: a.At.Std(), Attempt: a.Attempt}
	stored, err := client.Of(e).Load(ctx, a.Run.Key)
	if err != nil {
		return alert, err
	}
	alert.Values = requestValues(stored.State.Values)
	if alert.Run, err = e.Describe(ctx, a.Run.Workflow, a.Run.ID); err != nil || alert.Kind != AlertFinding {
		return alert, err
	}
	f, err := e.finding(ctx, alert.ID)
	if err == nil {
		alert.Finding = new(publicFinding(*f))
	}
	return alert, err
}

// callHook calls OnAlert. Its error is fit for the log: it has none of the hook's own text.
func (e *Engine) callHook(ctx context.Context, alert Alert) error {
	ctx, cancel := context.WithTimeout(ctx, alertTimeout)
	defer cancel()
	done := make(chan error, 1)
	go func() {
		outcome := errors.New("OnAlert panicked")
		defer func() { _ = recover(); done <- outcome }()
		if outcome = e.cfg.OnAlert(ctx, alert); outcome != nil {
			outcome = fmt.Errorf("OnAlert returned an error of type %T", outcome)
		}
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(e.cfg.Lease / 4):
		return errors.New("OnAlert is still running after its context ended")
	}
}
