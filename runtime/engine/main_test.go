package engine_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/sagagen/sagagen/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m, func() error { return goleak.Find() }) }
