package accepted

import "testing"

func TestWritesInTestsDoNotCount(*testing.T) { prices["a"] = 0 }
