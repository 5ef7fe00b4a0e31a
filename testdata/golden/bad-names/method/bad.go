package bad

import "github.com/sagagen/sagagen/runtime/saga"

//saga:workflow
func Trip(saga.Context) error { return nil }

func (*TripRun) Cancel() {}
