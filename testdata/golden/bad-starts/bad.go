package bad

import (
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
	"github.com/sagagen/sagagen/testdata/golden/bad-starts/other"
)

const (
	//saga:queue Charge
	First engine.Queue = "first"
	//saga:queue Charge, Chrage
	Second engine.Queue = "second"
	//saga:queue
	Again engine.Queue = "first"
	//saga:queue
	Untyped = "untyped"
	//saga:queue
	Empty engine.Queue = ""
	//saga:queue concurrency=0 rate=100 name=x
	Options engine.Queue = "options"
)

//saga:queue
var Variable engine.Queue = "variable"

//saga:workflow
//saga:schedule cron=@daily
func Charge(ctx saga.Context, id string) error { return nil }

//saga:schedule cron=@daily
//saga:subscribe
func Plain(ctx saga.Context) error { return nil }

//saga:workflow
//saga:schedule zone=Mars/Olympus overlap=never missed=first
//saga:schedule cron=@daily
func Twice(ctx saga.Context) error { return nil }

//saga:workflow
//saga:schedule cron=0 9 * * MON-FRI
func Unquoted(ctx saga.Context) error { return nil }

//saga:workflow
//saga:schedule cron="0 0 30 2 *" zone=Local
func Never(ctx saga.Context) error { return nil }

//saga:event
type Placed struct{ ID string }

//saga:event name=Placed
type Twin struct{ Done chan bool }

//saga:event
type Shipped other.Shipped

//saga:event
type Generic[T any] struct{ V T }

//saga:workflow
//saga:subscribe Placed
func NoInput(ctx saga.Context) error { return nil }

//saga:workflow
//saga:subscribe
func Pointer(ctx saga.Context, p *other.Shipped) error { return nil }

//saga:workflow
//saga:subscribe
func NoEvent(ctx saga.Context, id string) error { return nil }
