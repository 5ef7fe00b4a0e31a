package bad

import "context"

//saga:step readonly
func Fake(context.Context) error { return nil }
