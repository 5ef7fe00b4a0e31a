// Package exec executes runs: it replays workflow code against a history,
// decides what happens next, and hands out the attempts to make. It starts no
// attempt itself and decides by its journal's clock alone, so that a worker and the
// test kit drive the same executor. It holds no SQL.
//
// To follow a step from its generated wrapper, which calls bind.Call:
//
//  1. calls.go: Context.Step records Called, and its branch waits.
//  2. steps.go: decideStep records Attempted, and prepares a task.
//  3. session.go: Turn writes both events as one row of the history.
//  4. outcome.go and task.go: Launch gives the task to the driver, Task.Do calls
//     the user's function, and Finish records AttemptEnded.
//  5. run.go: apply folds that event, which settles the operation and wakes the
//     branch. Context.Step decodes the result, and the next Turn writes the row.
//  6. code.go: after a restart, load folds the same events, and Context.Step
//     finds its Called among them instead of recording it.
package exec
