package bad

import "github.com/sagagen/sagagen/runtime/saga"

type Card struct {
	Number string `saga:"secret"`
}

type Wallet struct {
	PIN   string `saga:"secret"`
	cards []Card
}

func (Wallet) MarshalJSON() ([]byte, error) { return nil, nil }
func (*Wallet) UnmarshalJSON([]byte) error  { return nil }

type Address struct{ Street string }

type Payment struct {
	Card     Card
	Wallet   *Wallet
	Address  `saga:"secret"`
	Misspelt string `saga:"secrets"`
	Empty    string `saga:""`
	Capital  string `Saga:"secret"`
	Unquoted string `saga:secret`
	Spaced   string `saga: "secret"`
	Comma    string `json:"comma",saga:"secret"`
}

//saga:workflow
func Pay(ctx saga.Context, p Payment) error { return nil }
