// Package migrations holds the versions of the database schema, which are also
// the schema that sqlc reads. File N takes a schema from version N-1 to N.
// Programs apply them through engine.Open or `sagagen migrate`.
package migrations

import "embed"

// Files are the migrations, in the order of their names. They call the schema sagagen_schema.
//
//go:embed *.sql
var Files embed.FS
