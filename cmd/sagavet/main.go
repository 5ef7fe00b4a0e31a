// Sagavet refuses workflow code that could act differently when it is replayed. It runs the
// determinism check of sagagen under go vet:
//
//	go vet -vettool="$(go tool -n sagavet)" ./...
package main

import (
	"golang.org/x/tools/go/analysis/singlechecker"

	"github.com/sagagen/sagagen/generator/analyzer"
)

func main() { singlechecker.Main(analyzer.Analyzer) }
