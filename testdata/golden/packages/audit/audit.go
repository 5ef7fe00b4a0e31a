// Package audit has only an error directive.
package audit

import "errors"

//saga:error
var errFlagged = errors.New("flagged")

func IsFlagged(err error) bool { return errors.Is(err, errFlagged) }
