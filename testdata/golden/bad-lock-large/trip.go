// Package trip has a workflow with a million operations.
package trip

import (
	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:workflow
func Trip(ctx saga.Context) error {
	h0(ctx)
	return nil
}

func h0(ctx saga.Context) { h1(ctx); h1(ctx); h1(ctx); h1(ctx) }

func h1(ctx saga.Context) { h2(ctx); h2(ctx); h2(ctx); h2(ctx) }

func h2(ctx saga.Context) { h3(ctx); h3(ctx); h3(ctx); h3(ctx) }

func h3(ctx saga.Context) { h4(ctx); h4(ctx); h4(ctx); h4(ctx) }

func h4(ctx saga.Context) { h5(ctx); h5(ctx); h5(ctx); h5(ctx) }

func h5(ctx saga.Context) { h6(ctx); h6(ctx); h6(ctx); h6(ctx) }

func h6(ctx saga.Context) { h7(ctx); h7(ctx); h7(ctx); h7(ctx) }

func h7(ctx saga.Context) { h8(ctx); h8(ctx); h8(ctx); h8(ctx) }

func h8(ctx saga.Context) { h9(ctx); h9(ctx); h9(ctx); h9(ctx) }

func h9(ctx saga.Context) { h10(ctx); h10(ctx); h10(ctx); h10(ctx) }

func h10(ctx saga.Context) { saga.Commit(ctx) }
