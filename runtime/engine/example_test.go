package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/examples/booking/booking"
	"github.com/sagagen/sagagen/examples/booking/fake"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/localpg"
)

// A service opens an engine, registers its generated package, and works.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	server, err := localpg.Start(ctx, localpg.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	pool, err := pgxpool.New(ctx, server.URL())
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	eng, err := engine.Open(ctx, pool, engine.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer eng.Close()

	providers := new(fake.Books)
	providers.SellOut(fake.Cars, "Bergen")
	if err := booking.RegisterSagas(eng, providers.Providers()); err != nil {
		log.Fatal(err)
	}
	stopped := make(chan error)
	go func() { stopped <- eng.Work(ctx) }()

	run, err := booking.StartBookTrip(ctx, eng, "trip-42", booking.Trip{To: "Bergen"})
	if err != nil {
		log.Fatal(err)
	}
	_, err = run.Result(ctx)
	fmt.Println("sold out:", errors.Is(err, booking.ErrSoldOut))
	described, err := run.Describe(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for _, op := range described.Operations {
		fmt.Println(op.Name, op.State)
	}

	stop()
	if err := <-stopped; err != nil {
		log.Fatal(err)
	}
	// Output:
	// sold out: true
	// BookFlight undone
	// BookHotel undone
	// BookCar failed
}

// The row and the run are saved together, or neither is.
func ExampleInTx() {
	var pool *pgxpool.Pool // The one that eng was opened on.
	var eng *engine.Engine
	ctx := context.Background()

	err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "INSERT INTO trips (id) VALUES ($1)", "trip-42"); err != nil {
			return err
		}
		_, err := booking.StartBookTrip(ctx, eng, "trip-42", booking.Trip{To: "Oslo"}, engine.InTx(tx))
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}

// An operator settles a step in doubt, having found its effect at the provider.
func ExampleOperator_Act() {
	var eng *engine.Engine // From engine.Open.

	err := eng.Act(context.Background(), "BookTrip", "trip-42", engine.Action{
		Kind:   engine.Confirm,
		Actor:  "ann",
		Reason: "found at the airline",
		Result: []byte(`{"ID": "FL-7", "Cents": 12000}`),
	})
	if err != nil {
		log.Fatal(err)
	}
}
