package sagatest

import (
	"flag"
	"log"
	"testing"

	"go.uber.org/goleak"

	"github.com/sagagen/sagagen/internal/pgtest"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, and overrides these.
	for name, v := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, v); err != nil {
			log.Fatal(err)
		}
	}
	pgtest.Main(m, func() error { return goleak.Find() })
}
