package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/sagagen/sagagen/examples/internal/demo"
	"github.com/sagagen/sagagen/examples/orders/checkout"
	"github.com/sagagen/sagagen/examples/orders/fake"
	"github.com/sagagen/sagagen/examples/orders/web"
	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/sagatest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func database(t *testing.T) demo.Database {
	return demo.Database{URL: pgtest.URL(t), Schema: pgtest.Schema(t)}
}

var printed = regexp.MustCompile(`(?s)` + strings.Join([]string{
	`1\. `, `attempt 1 was in doubt`, `order shipped, 0 in stock; charges 1, refunds 0, parcels 1, emails 1, webhooks 1`,
	`2\. `, `is compensated`, `order cancelled, 1 in stock; charges 1, refunds 1, parcels 0`,
	`3\. `, `is completed`, `is compensated`, `chair: out of stock`, `order cancelled, 0 in stock; charges 0`,
	`4\. `, `is needs_review`, `order refund_failed, 1 in stock; charges 1, refunds 0`, `is compensated`, `order cancelled`,
	`The books agree`,
}, `.*`))

func TestEveryStoryEndsAsItIsTold(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	if err := tell(t.Context(), &out, database(t)); err != nil || !printed.MatchString(out.String()) {
		t.Errorf("the example ended with %v, and printed:\n%s", err, &out)
	}
}

// direct serves a request in the caller's goroutine, with the step's context.
type direct struct{ http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	d.ServeHTTP(w, r)
	return w.Result(), nil
}

func TestNoPairOfFaultsUpsetsTheBooks(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string][]engine.Option{"confirmed": {checkout.WithConfirmation(checkout.Confirmation{})}, "unconfirmed": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, placed := t.Context(), 0
			pool, err := database(t).Create(ctx, tables...)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(pool.Close)
			sagatest.Explore(t, func(env *sagatest.Env) (shop, error) {
				// The schedules share the tables, so each has an order and an item of its own, under one name.
				placed++
				id := fmt.Sprint("order-", placed)
				s := shop{pool, &fake.Services{Fails: func(r *http.Request, _ string) bool { return sagatest.MayFail(r.Context()) != nil }}}
				if err := register(env, web.Client{HTTP: &http.Client{Transport: direct{s.services}}}); err != nil {
					return s, err
				}
				if err := s.stockOne(ctx, id); err != nil {
					return s, err
				}
				_, err := checkout.StartPlaceOrder(ctx, env, id, checkout.Basket{Customer: "Ada", Item: id, Cents: 4900, Card: goodCard}, opts...)
				return s, err
			}, func(s shop, o sagatest.Outcome) error {
				b, err := s.books(ctx, o.ID, o.ID)
				if err != nil {
					return err
				}
				if b.stock > 1 || o.Status == engine.Compensated && b.stock != 1 {
					return fmt.Errorf("%d of one item are in stock", b.stock)
				}
				return b.check(o.Status)
			}, sagatest.Database(pool))
		})
	}
}
