package workload

import (
	"errors"
	"fmt"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// Narrow is the queue, and Width its concurrency.
//
//saga:queue concurrency=6
const Narrow engine.Queue = "narrow"

// Width repeats the directive of [Narrow].
const Width = 6

// Note is a signal. Try tells the sendings of one that has no key apart.
//
//saga:signal Journey
type Note struct {
	Leg string
	Try int
}

// Question is answered with the name of the leg that took it, and its own.
//
//saga:signal Journey reply=string
type Question struct{ Leg string }

// Happening is an event, with an item for each subscriber.
//
//saga:event
type Happening struct{ Items []Item }

// Receipt is a step's result: the serial of its entry in the ledger or the table.
// It is zero for a step with no effect, or an unknown one.
type Receipt struct {
	Item   string
	Serial int
}

// Report is what a run believes: which effects stand, and which notes it got.
type Report struct {
	Receipts []Receipt
	Notes    []Note
}

// Route is the legs to go, and the report of those that earlier histories went.
type Route struct {
	Legs  []Leg
	SoFar Report
}

// Journey carries out a plan.
//
//saga:workflow
func Journey(ctx saga.Context, route Route) (Report, error) {
	report := route.SoFar
	for i, leg := range route.Legs {
		if leg.Shape == Continue {
			return ContinueJourney(ctx, Route{route.Legs[i+1:], report})
		}
		if err := report.walk(ctx, leg); err != nil {
			return Report{}, err
		}
	}
	// A note that was delivered twice would still be here.
	for len(report.Notes) > 0 {
		note, err := AwaitNote(ctx, 0)
		if err != nil {
			break
		}
		report.Notes = append(report.Notes, note)
	}
	return report, nil
}

func (r *Report) walk(ctx saga.Context, leg Leg) (err error) {
	var receipts []Receipt
	switch leg.Shape {
	case Steps:
		receipts, err = Errand(ctx, leg.Items)
	case Fork:
		receipts, err = fork(ctx, leg.Items)
	case Race:
		receipts, err = race(ctx, leg.Items)
	case Fallback:
		err = fallBack(ctx, leg.Items)
	case Child:
		receipts, err = ErrandChild(ctx, leg.Items)
	case Emit:
		err = EmitHappening(ctx, Happening{leg.Items})
	case Sleep:
		err = sleep(ctx, leg)
	case Listen:
		err = r.listen(ctx, leg)
	case Relay:
		if err = CourierChild(ctx, Letter{saga.RunID(ctx), Note{Leg: leg.Name}}, saga.Detached()); err == nil {
			err = r.listen(ctx, leg)
		}
	case Answer:
		err = answer(ctx, leg)
	case Idle:
		err = saga.Sleep(ctx, saga.Forever)
	}
	r.Receipts = append(r.Receipts, receipts...)
	return err
}

// Errand takes steps in order.
//
//saga:workflow
func Errand(ctx saga.Context, items []Item) (receipts []Receipt, err error) {
	for _, it := range items {
		serial, err := take(ctx, it)
		if err != nil {
			return nil, err
		}
		receipts = append(receipts, Receipt{it.Name, serial})
	}
	return receipts, nil
}

func take(ctx saga.Context, it Item) (int, error) {
	switch it.Kind {
	case Idempotent:
		return reserveStep(ctx, it)
	case Probed:
		return chargeStep(ctx, it)
	case UndoneBefore:
		for {
			// Any other error says that the hold was in doubt and has been released.
			serial, err := holdStep(ctx, it)
			if err == nil || errors.Is(err, ErrRefused) || errors.Is(err, saga.ErrCanceled) {
				return serial, err
			}
		}
	case NoUndo:
		serial, err := notifyStep(ctx, it)
		switch {
		case !errors.Is(err, saga.ErrUnknownOutcome):
			return serial, err
		case it.Refuse:
			return 0, ErrRefused
		}
		return 0, nil
	case Bare:
		return wireStep(ctx, it)
	case PgxTx:
		return postStep(ctx, it)
	case SQLTx:
		return postSQLStep(ctx, it)
	case Pivot:
		return shipStep(ctx, it)
	}
	return quoteStep(ctx, it)
}

func branch(ctx saga.Context, items []Item) (futures []*saga.Future[[]Receipt]) {
	for i := range items {
		futures = append(futures, saga.Go(ctx, func(ctx saga.Context) ([]Receipt, error) { return Errand(ctx, items[i:i+1]) }))
	}
	return futures
}

func fork(ctx saga.Context, items []Item) (all []Receipt, err error) {
	for _, f := range branch(ctx, items) {
		receipts, err := f.Get(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, receipts...)
	}
	return all, nil
}

func race(ctx saga.Context, items []Item) ([]Receipt, error) {
	futures := branch(ctx, items)
	winner, err := saga.First(ctx, futures...)
	if err != nil {
		return nil, err
	}
	if err := futures[1-winner].Cancel(ctx); err != nil {
		return nil, err
	}
	return futures[winner].Get(ctx)
}

func fallBack(ctx saga.Context, items []Item) error {
	err := saga.Scope(ctx, func(ctx saga.Context) error {
		_, err := Errand(ctx, items)
		return err
	})
	if errors.Is(err, ErrRefused) {
		return nil
	}
	return err
}

func sleep(ctx saga.Context, leg Leg) error {
	began := saga.Now(ctx)
	if err := saga.Sleep(ctx, leg.Pause); err != nil {
		return err
	}
	if slept := saga.Now(ctx).Sub(began); slept < leg.Pause {
		return fmt.Errorf("a sleep of %v ended after %v", leg.Pause, slept)
	}
	return nil
}

// listen has no timeout, so that a lost note or a lost wake-up leaves the run stuck.
func (r *Report) listen(ctx saga.Context, leg Leg) error {
	for heard := 0; ; heard++ {
		if heard == len(r.Notes) {
			note, err := AwaitNote(ctx, saga.Forever)
			if err != nil {
				return err
			}
			r.Notes = append(r.Notes, note)
		}
		if r.Notes[heard].Leg == leg.Name {
			return nil
		}
	}
}

func answer(ctx saga.Context, leg Leg) error {
	question, reply, err := AwaitQuestion(ctx, saga.Forever)
	if err != nil {
		return err
	}
	reply.Send(ctx, leg.Name+" "+question.Leg)
	return nil
}

// Letter is a note and the run that it is for.
type Letter struct {
	To   string
	Note Note
}

// Courier signals another run.
//
//saga:workflow
func Courier(ctx saga.Context, l Letter) error { return SignalJourneyNote(ctx, l.To, l.Note) }

// Audit takes an event's first item.
//
//saga:workflow
//saga:subscribe
func Audit(ctx saga.Context, h Happening) (int, error) { return chargeStep(ctx, h.Items[0]) }

// Mirror takes an event's second item.
//
//saga:workflow
//saga:subscribe
func Mirror(ctx saga.Context, h Happening) (int, error) { return chargeStep(ctx, h.Items[1]) }
