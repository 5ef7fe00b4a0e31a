package lib

import "errors"

var errBusy = errors.New("busy")

func IsBusy(err error) bool { return errors.Is(err, errBusy) }
