// Package exec executes runs: it replays workflow code against a history,
// decides what happens next, and hands out the attempts to make. It starts no
// attempt itself and decides by its journal's clock alone, so that a worker and the
// test kit drive the same executor. It holds no SQL.
//
// docs/architecture.md follows one step through its files.
package exec
