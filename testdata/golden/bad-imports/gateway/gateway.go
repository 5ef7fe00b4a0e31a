package gateway

import (
	"errors"

	"github.com/sagagen/sagagen/testdata/golden/bad-imports/gateway/internal/codes"
)

//saga:rejection
var errDeclined = errors.New("declined")

func Charge() error { return errors.Join(errDeclined, codes.ErrExpired) }
