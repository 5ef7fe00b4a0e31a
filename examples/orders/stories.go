package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sagagen/sagagen/examples/internal/demo"
	"github.com/sagagen/sagagen/examples/orders/checkout"
	"github.com/sagagen/sagagen/examples/orders/fake"
	"github.com/sagagen/sagagen/examples/orders/inventory"
	"github.com/sagagen/sagagen/examples/orders/web"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

const (
	goodCard = "4000 0000 0000 0077"
	// shortWait stands for the usual 30 seconds, in the stories whose customer never confirms.
	shortWait = 500 * time.Millisecond
)

// stage is one process that both starts and executes runs.
type stage struct {
	shop
	out     io.Writer
	eng     *engine.Engine
	failed  atomic.Bool   // Whether the gateway has had its one 500.
	relayed chan struct{} // Gets a value for each webhook.
}

// tell plays every story. Each holds its runs against the books.
func tell(ctx context.Context, out io.Writer, db demo.Database) error {
	pool, err := db.Create(ctx, tables...)
	if err != nil {
		return err
	}
	defer pool.Close()
	eng, err := engine.Open(ctx, pool, engine.Config{Schema: db.Schema})
	if err != nil {
		return err
	}
	defer eng.Close()
	s := &stage{out: out, eng: eng, relayed: make(chan struct{}, 16)}
	s.shop = shop{pool, &fake.Services{Fails: s.overhear}}
	server := httptest.NewServer(s.services)
	defer server.Close()
	if err := register(eng, web.Client{URL: server.URL, HTTP: server.Client()}); err != nil {
		return err
	}

	ctx, stop := context.WithTimeout(ctx, time.Minute)
	worked := make(chan error)
	go func() {
		err := eng.Work(ctx)
		stop()
		worked <- err
	}()
	err = s.play(ctx)
	stop()
	return errors.Join(<-worked, err)
}

// overhear fails the first charge of all, and notes each webhook.
func (s *stage) overhear(r *http.Request, _ string) bool {
	if r.URL.Path == "/webhooks" {
		s.relayed <- struct{}{}
	}
	return r.URL.Path == "/charges" && !s.failed.Swap(true)
}

func (s *stage) play(ctx context.Context) error {
	for i, story := range []struct {
		title, item string
		play        func(ctx context.Context, item string) error
	}{
		{"The gateway charges and answers 500, and the card is still charged once", "lamp", s.ship},
		{"The customer never confirms, so the item is released and the charge refunded", "desk", s.lapse},
		{"Two orders race for the last item", "chair", s.race},
		{"The refund fails, and the order says so until an operator has paid it by hand", "shelf", s.mend},
	} {
		fmt.Fprintf(s.out, "\n%d. %s\n", i+1, story.title)
		if err := s.stockOne(ctx, story.item); err != nil {
			return err
		}
		if err := story.play(ctx, story.item); err != nil {
			return fmt.Errorf("story %d: %w", i+1, err)
		}
	}
	fmt.Fprintln(s.out, "\nThe books agree with every run: nothing was lost, charged twice or sold twice.")
	return nil
}

func (s *stage) place(ctx context.Context, b checkout.Basket, opts ...engine.Option) (*checkout.PlaceOrderRun, error) {
	b.Cents = 4900
	return checkout.StartPlaceOrder(ctx, s.eng, "order-"+strings.ToLower(b.Customer), b, opts...)
}

func (s *stage) ship(ctx context.Context, item string) error {
	run, err := s.place(ctx, checkout.Basket{Customer: "Ada", Item: item, Card: goodCard})
	if err != nil {
		return err
	}
	// The signal is kept until the workflow asks for it.
	if err := run.SendConfirmation(ctx, checkout.Confirmation{}); err != nil {
		return err
	}
	return s.expect(ctx, run, item, nil)
}

func (s *stage) lapse(ctx context.Context, item string) error {
	run, err := s.place(ctx, checkout.Basket{Customer: "Grace", Item: item, Card: goodCard, ConfirmWithin: shortWait})
	if err != nil {
		return err
	}
	return s.expect(ctx, run, item, saga.ErrTimeout)
}

func (s *stage) race(ctx context.Context, item string) error {
	var runs [2]*checkout.PlaceOrderRun
	var errs [2]error
	var both sync.WaitGroup
	for i, customer := range []string{"Alan", "Edsger"} {
		both.Go(func() {
			runs[i], errs[i] = s.place(ctx, checkout.Basket{Customer: customer, Item: item, Card: goodCard}, checkout.WithConfirmation(checkout.Confirmation{}))
		})
	}
	both.Wait()
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	winner, loser := runs[0], runs[1]
	if _, err := winner.Result(ctx); err != nil {
		winner, loser = loser, winner
	}
	return errors.Join(s.expect(ctx, winner, item, nil), s.expect(ctx, loser, item, inventory.ErrOutOfStock))
}

func (s *stage) mend(ctx context.Context, item string) error {
	run, err := s.place(ctx, checkout.Basket{Customer: "Barbara", Item: item, Card: fake.ClosedCard, ConfirmWithin: shortWait})
	if err != nil {
		return err
	}
	if err := s.expect(ctx, run, item, saga.ErrNeedsReview); err != nil {
		return err
	}
	order, err := run.Describe(ctx)
	if err != nil {
		return err
	}
	refund := order.Operations[order.Stops[0].Op-1].Child
	s.services.RefundByHand(run.ID())
	if err := s.eng.Act(ctx, refund.Workflow, refund.ID, engine.Action{Kind: engine.Confirm, Actor: "support", Reason: "paid by bank transfer"}); err != nil {
		return err
	}
	fmt.Fprintln(s.out, "   An operator pays by bank transfer, and confirms the refund.")
	return s.expect(ctx, run, item, saga.ErrTimeout)
}

// expect waits for a run to end or stop with the error want, prints it, and holds it against the books.
func (s *stage) expect(ctx context.Context, run *checkout.PlaceOrderRun, item string, want error) error {
	if _, err := run.Result(ctx); !errors.Is(err, want) {
		return fmt.Errorf("%s gave the error %v, not %v", run.ID(), err, want)
	}
	if want == nil {
		select {
		case <-s.relayed:
		case <-ctx.Done():
			return fmt.Errorf("the marketplace has not heard of %s: %w", run.ID(), ctx.Err())
		}
	}
	described, err := run.Describe(ctx)
	if err != nil {
		return err
	}
	b, err := s.books(ctx, run.ID(), item)
	if err != nil {
		return err
	}
	printRun(s.out, described, b)
	return b.check(described.Status)
}

func printRun(out io.Writer, run engine.Run, b books) {
	fmt.Fprintf(out, "   %s is %s\n", run.ID, run.Status)
	for _, op := range run.Operations {
		notes := []string{op.State}
		for _, a := range op.Attempts {
			if a.Ending == "in_doubt" {
				notes = append(notes, fmt.Sprintf("attempt %d was in doubt: %s", a.Number, a.Error))
			}
		}
		if op.Error != "" {
			notes = append(notes, op.Error)
		}
		fmt.Fprintf(out, "      %-6s %-18s %s\n", op.Kind, path.Base(op.Name), strings.Join(notes, "; "))
	}
	for _, stop := range run.Stops {
		fmt.Fprintf(out, "      stopped: %s\n", stop.Text)
	}
	fmt.Fprintf(out, "      books: order %s, %d in stock; charges %d, refunds %d, parcels %d, emails %d, webhooks %d\n",
		b.status, b.stock, b.Charges, b.Refunds, b.Parcels, b.Emails, b.Webhooks)
}
