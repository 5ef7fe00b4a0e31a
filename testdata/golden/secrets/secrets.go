// Package secrets has the saga tag wherever it works.
package secrets

import "github.com/sagagen/sagagen/runtime/saga"

type Card struct {
	Number string `json:"number" saga:"secret"`
	Brand  string `doc:"not a saga: tag"`
}

// Token writes itself, so only the field that holds it can be secret.
type Token struct{ Card Card }

func (Token) MarshalText() ([]byte, error) { return nil, nil }
func (*Token) UnmarshalText([]byte) error  { return nil }

type Payment struct {
	Card
	Others map[string][]*Card
	Token  Token `saga:"secret"`
}

//saga:workflow
func Pay(ctx saga.Context, p Payment) error { return nil }
