package generator_test

import (
	"context"
	"fmt"
	"log"
	"path/filepath"

	"github.com/sagagen/sagagen/generator"
)

// Generating writes nothing, so a tool can ask what would change. Result.Write saves the files.
func ExampleGenerate() {
	result, err := generator.Generate(context.Background(), generator.Options{Dir: "../examples/booking/booking"})
	if err != nil {
		log.Fatal(err)
	}
	for _, d := range result.Diagnostics {
		fmt.Println(d.Pos, d.Message)
	}
	for _, f := range result.Files {
		fmt.Println(filepath.Base(f.Path))
	}
	// Unordered output:
	// saga_gen.go
	// saga.lock
}
