package booking

import "context"

// Providers are the outside services that the steps call.
type Providers struct {
	Airline Provider[Flight]
	Hotels  Provider[Room]
	Cars    Provider[Car]
	Account Account
}

// Provider sells one kind of booking. Cancel may be repeated.
type Provider[T any] interface {
	Book(ctx context.Context, reference string, trip Trip) (T, error)
	ByReference(ctx context.Context, reference string) (booked T, found bool, err error)
	Cancel(ctx context.Context, id string) error
}

// Account is the company's travel account.
type Account interface {
	Charge(ctx context.Context, trip Trip, cents int64) (Receipt, error)
}

// Trip is what a traveller asks for.
type Trip struct {
	Traveller string
	From, To  string
	Nights    int
}

// Sale is a provider's record of something sold.
type Sale struct {
	ID    string
	Cents int64
}

// What the providers sell.
type (
	Flight  Sale
	Room    Sale
	Car     Sale
	Receipt Sale
)

// Itinerary is what a trip ended with.
type Itinerary struct {
	Flight  Flight
	Room    Room
	Car     Car     `json:",omitzero"`
	Receipt Receipt `json:",omitzero"`
}
