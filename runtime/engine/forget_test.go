package engine_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sagagen/sagagen/runtime/engine"
)

func TestForgettingAnUnknownWorkflowDoesNotSpeakOfRuns(t *testing.T) {
	err := newWorld(t).client().Forget(t.Context(), "gone")
	if !errors.Is(err, engine.ErrNotFound) || strings.Contains(err.Error(), "no such run") {
		t.Errorf("Forget gives %v, want an ErrNotFound that speaks only of the workflow", err)
	}
}
