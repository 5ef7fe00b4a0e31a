package bad

import (
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:queue Import, Row, Spawn concurrency=4
const Imports engine.Queue = "imports"

//saga:queue Send, Letter rate=5/s
const Post engine.Queue = "post"

//saga:workflow
func Import(ctx saga.Context) error { return FileChild(ctx) }

//saga:workflow
func File(ctx saga.Context) error { return RowChild(ctx) }

//saga:workflow
func Row(saga.Context) error { return nil }

// Spawn does not wait.
//
//saga:workflow
func Spawn(ctx saga.Context) error { return RowChild(ctx, saga.Detached()) }

// Send is in a queue with no limit on its places.
//
//saga:workflow
func Send(ctx saga.Context) error { return LetterChild(ctx) }

//saga:workflow
func Letter(saga.Context) error { return nil }
