package localpg_test

import (
	"context"
	"fmt"
	"log"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/runtime/localpg"
)

func ExampleStart() {
	ctx := context.Background()
	server, err := localpg.Start(ctx, localpg.Config{Settings: map[string]string{"max_connections": "20"}})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	conn, err := pgx.Connect(ctx, server.URL())
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close(ctx)
	var most string
	if err := conn.QueryRow(ctx, "SHOW max_connections").Scan(&most); err != nil {
		log.Fatal(err)
	}
	fmt.Println(most)
	// Output: 20
}
