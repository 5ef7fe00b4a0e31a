package bad

import (
	"context"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
	"github.com/sagagen/sagagen/testdata/golden/bad-determinism_code/pricing"
)

//saga:step
func Charge(ctx context.Context, cents int) (string, error) { return "", ctx.Err() }

//saga:compensate Charge
func Refund(ctx context.Context, id string) error { return nil }

//saga:probe Charge
func FindCharge(ctx context.Context) (string, bool, error) { return "", false, nil }

//saga:signal World
type Approval struct{ By string }

//saga:state World
type Progress struct{ Done int }

var (
	limit, runs int
	client      engine.Client
)

func SetLimit(n int) { limit = n }

func quote() int64 { return time.Now().Unix() }

//saga:workflow
func World(ctx saga.Context, stock map[string]int) error {
	quote()
	pricing.Surge()
	time.Sleep(time.Second)
	saga.Now(ctx).In(time.Local)
	rand.Int()
	os.Getenv("REGION")
	os.Remove("receipt")
	net.LookupHost("")
	exec.LookPath("")
	os.Exit(1)
	go func() {}()
	_ = make(chan int)
	new(sync.Mutex).Lock()
	runs++
	_ = limit
	var names string
	for name := range stock {
		names += name
	}
	if _, err := StartMisuse(context.Background(), client, names); err != nil {
		return err
	}
	select {}
}

//saga:workflow
func Misuse(ctx saga.Context) error {
	Charge(context.Background(), 1)
	Refund(context.Background(), "")
	FindCharge(context.Background())
	ChargeStep(ctx, 1)
	id, _ := ChargeStep(ctx, 2)
	saga.Go(ctx, func(inner saga.Context) (string, error) {
		return ChargeStep(ctx, 3)
	})
	saga.Record(ctx, func() time.Time {
		id = "changed"
		return saga.Now(ctx)
	})
	SetProgress(ctx, Progress{len(id)})
	if _, err := AwaitApproval(ctx, time.Hour); err != nil {
		return ContinueWorld(ctx, nil)
	}
	return again(ctx)
}

func again(ctx saga.Context) error { return ContinueMisuse(ctx) }
