package main

import (
	"flag"

	"example.com/shop/admin" // want workflow refused.Variables reads a package variable that admin.Raise writes (admin/admin.go:5)
	"example.com/shop/lib"
	_ "example.com/shop/refused"
)

func init() {
	lib.Fixed = 3
	flag.IntVar(&lib.FromFlag, "n", 0, "") // want that init writes
}

func main() {
	lib.Late = 1 // want workflow refused.Variables reads a package variable that main writes (main.go:17): Variables → lib.Late
	admin.Raise()
}
