package dashboard_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/sagagen/sagagen/runtime/dashboard"
	"github.com/sagagen/sagagen/runtime/engine"
)

// For a team: in a service, behind its own sign-in.
func ExampleNew() {
	var eng *engine.Engine                                      // From engine.Open.
	var signedIn func(*http.Request) (user string, onCall bool) // The service's own.

	handler, err := dashboard.New(eng, func(r *http.Request) (string, dashboard.Role) {
		user, onCall := signedIn(r) // A request with no user is refused.
		if onCall {
			return user, dashboard.Operator
		}
		return user, dashboard.Viewer
	})
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("/ops/sagas/", handler)
}

// For one person: on a free loopback port, at an address that holds a token.
func ExampleListen() {
	var eng *engine.Engine // From engine.Open.

	local, err := dashboard.Listen(eng, dashboard.LocalConfig{Actor: "ann"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("Dashboard:", local.URL())
	if err := local.Serve(context.Background()); err != nil {
		log.Fatal(err)
	}
}
