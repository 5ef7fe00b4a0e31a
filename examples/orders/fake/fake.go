// Package fake is a payment gateway, a courier, a mail provider and a marketplace
// behind one HTTP handler. They keep their own books in memory, so that a run's
// outcome can be held against what really happened.
package fake

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
)

// ClosedCard can be charged, and is closed by the time of a refund.
const ClosedCard = "4000 0000 0000 5126"

// Account is what the services have done for one order.
type Account struct{ Charges, Refunds, Parcels, Emails, Webhooks int }

// Services honour idempotency keys, except for email. The zero value is ready, and safe for concurrent use.
type Services struct {
	// Fails is asked once a request has been carried out. If it says yes, the reply is a 500.
	Fails func(r *http.Request, order string) bool

	mu       sync.Mutex
	accounts map[string]Account
	cards    map[string]string // By order.
	replies  map[string]reply  // By idempotency key.
}

type request struct{ Order, Card string }

type reply struct {
	ID, Order string
	refusal   string
}

// Account returns the books of an order.
func (s *Services) Account(order string) Account {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.accounts[order]
}

// RefundByHand is a person paying an order's charge back by bank transfer.
func (s *Services) RefundByHand(order string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.accounts[order]
	a.Refunds++
	s.accounts[order] = a
}

func (s *Services) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var in request
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	switch out := s.serve(r.URL.Path, r.Header.Get("Idempotency-Key"), in); {
	case s.Fails != nil && s.Fails(r, in.Order):
		w.WriteHeader(http.StatusInternalServerError)
	case out.refusal != "":
		http.Error(w, out.refusal, http.StatusUnprocessableEntity)
	default:
		_ = json.NewEncoder(w).Encode(out) // A caller that has gone is a lost reply.
	}
}

func (s *Services) serve(path, key string, in request) reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.accounts == nil {
		s.accounts, s.cards, s.replies = map[string]Account{}, map[string]string{}, map[string]reply{}
	}
	if first, repeated := s.replies[key]; repeated && path != "/emails" {
		return first
	}
	a, out := s.accounts[in.Order], reply{Order: in.Order}
	switch number := 101 + len(s.replies); {
	case path == "/charges":
		a.Charges++
		s.cards[in.Order], out.ID = in.Card, fmt.Sprint("CH-", number)
	case path == "/refunds" && s.cards[in.Order] == ClosedCard:
		out.refusal = "the card has been closed"
	case path == "/refunds":
		a.Refunds++
	case path == "/parcels":
		a.Parcels++
		out.ID = fmt.Sprint("PK-", number)
	case path == "/emails":
		a.Emails++
	case path == "/webhooks":
		a.Webhooks++
	default:
		out.refusal = "no such service"
	}
	s.accounts[in.Order], s.replies[key] = a, out
	return out
}
