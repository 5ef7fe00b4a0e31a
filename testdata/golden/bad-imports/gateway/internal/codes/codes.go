package codes

import "errors"

//saga:rejection
var ErrExpired = errors.New("expired")
