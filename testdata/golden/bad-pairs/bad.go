package bad

import "context"

type (
	Trip   struct{}
	Flight struct{}
	Room   struct{}
	A      struct{}
	B      struct{}
)

//saga:step idempotent
func NoUndo(context.Context) error { return nil }

//saga:step
func BookFlight(context.Context, Trip) (Flight, error) { return Flight{}, nil }

//saga:compensate BookFlight
func CancelFlight(context.Context, Room) error { return nil }

//saga:compensate BookFlight
func CancelAgain(context.Context) error { return nil }

//saga:probe BookFlight
func FindFlight(context.Context, Flight) (Room, bool, error) { return Room{}, false, nil }

//saga:probe BookFlight
func FindAgain(context.Context) (Flight, bool, error) { return Flight{}, false, nil }

//saga:compensate BookFligth
func Misspelt(context.Context) error { return nil }

//saga:step
func Hold(context.Context, string) (string, error) { return "", nil }

//saga:compensate Hold
func Release(context.Context, string) error { return nil }

//saga:step
func BookRoom(context.Context, Trip) (Room, error) { return Room{}, nil }

//saga:compensate BookRoom before
func CancelRoom(context.Context, Room) error { return nil }

//saga:step pivot
func Ship(context.Context) error { return nil }

//saga:compensate Ship
func Unship(context.Context) error { return nil }

//saga:step readonly
func Quote(context.Context) error { return nil }

//saga:probe Quote
func FindQuote(context.Context) (bool, error) { return false, nil }

//saga:step as=ChargeA name=a
func (A) Charge(context.Context) error { return nil }

//saga:step as=ChargeB name=b
func (B) Charge(context.Context) error { return nil }

//saga:compensate Charge
func Refund(context.Context) error { return nil }

//saga:signal Nowhere
type Approval struct{}

//saga:state Quote
type Progress struct{}
