//go:build unix

package platforms

import "context"

//saga:step readonly
func Open(context.Context) error { return nil }
