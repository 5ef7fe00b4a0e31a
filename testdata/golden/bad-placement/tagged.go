//go:build premium

package bad

import "context"

//saga:step readonly
func Upgrade(context.Context) error { return nil }
