package steps

import "context"

//saga:step no-undo
func Mail(context.Context) error { return nil }
