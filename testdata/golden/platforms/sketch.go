//go:build ignore

package platforms

//saga:step
func Sketch() {}
