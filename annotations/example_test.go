package annotations_test

import (
	"fmt"

	"github.com/sagagen/sagagen/annotations"
)

func ExampleParse() {
	d, problems := annotations.Parse("//saga:step idempotent timeout=10s pivto")
	fmt.Println(d.Kind, d.Idempotent, d.Retry.Timeout)
	for _, p := range problems {
		fmt.Printf("%d: %s\n%s\n", p.Offset, p.Message, p.Fix)
	}
	// Output:
	// step true 10s
	// 35: //saga:step has no option "pivto"
	// did you mean pivot?
}
