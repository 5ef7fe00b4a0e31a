// The generator is not asked for this package, and the workflow's does not import it.
package main

import (
	"os"

	bad "github.com/sagagen/sagagen/testdata/golden/bad-determinism_writers"
)

func init() {
	bad.Fixed = 3
	bad.Region = os.Getenv("REGION")
}

func main() { bad.Limit = len(os.Args) }
