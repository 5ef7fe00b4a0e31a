package store

import (
	"slices"
	"testing"
)

// AddMigration makes this build one version newer until the test ends. The test must not be parallel.
func AddMigration(t *testing.T, script string) {
	old := versions
	versions = append(slices.Clone(old), script)
	t.Cleanup(func() { versions = old })
}
