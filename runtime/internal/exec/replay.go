package exec

import (
	"errors"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// Replay runs workflow code against a history and no further. It returns the reason why the two disagree, if they do.
func Replay(env *Env, ref journal.Ref, events []history.Event) error {
	r := &run{State: &history.State{Workflow: ref.Workflow, UID: ref.UID}, env: env, id: ref.ID, workflow: env.Registry.Workflows[ref.Workflow]}
	defer r.unload()
	r.dry = true
	if err := r.load(events, true); err != nil {
		return err
	}
	if r.fault != nil {
		return errors.New(r.fault.Text)
	}
	return nil
}
