// Package chaos is a test, and has no code of its own. It runs a seeded workload
// on real processes and a real Postgres, breaks them, and compares what the engine
// reported with what an outside ledger saw. It runs on Linux. See docs/chaos.md.
package chaos
