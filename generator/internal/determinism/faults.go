package determinism

// fault is a kind of mistake. Does completes a sentence that begins "workflow W".
type fault struct {
	Does, Fix string
	// Misuse marks a misuse of the saga vocabulary, which saga.Record does not excuse.
	Misuse bool `json:",omitempty"`
}

const (
	fixRecord   = "wrap it in saga.Record(ctx, func() T { … }), or move it into a step"
	fixVariable = "pass the value in the workflow's input, or read it in saga.Record or a step"
)

var (
	readsClock = fault{Does: "reads the clock", Fix: "use saga.Now(ctx), or move it into a step"}
	usesTimer  = fault{Does: "waits on the clock", Fix: "use saga.Sleep(ctx, d), or a step's timeout= option"}
	usesZone   = fault{Does: "depends on the worker's time zone", Fix: "use UTC, or a location that the code or the input names"}
	takesZone  = fault{Does: usesZone.Does, Fix: "call UTC() on the result, which is otherwise in the local zone"}
	usesRandom = fault{Does: "uses random numbers", Fix: fixRecord}
	makesID    = fault{Does: "makes a new id", Fix: "wrap it in saga.Record(ctx, func() T { … }), or derive it from saga.RunID(ctx)"}
	readsEnv   = fault{Does: "reads the environment", Fix: fixVariable}
	usesFiles  = fault{Does: "uses files", Fix: "move it into a step"}
	usesNet    = fault{Does: "uses the network", Fix: "move it into a step"}
	doesIO     = fault{Does: "does I/O", Fix: "move it into a step"}
	exits      = fault{Does: "ends the worker", Fix: "return an error, or call saga.Escalate(ctx, reason)"}
	usesEngine = fault{Does: "calls the engine", Fix: "start another workflow with its generated Child function, or move the call into a step"}

	publishes    = fault{Does: "publishes an event as a service does", Fix: "call the event's generated Emit function, which a replay does not repeat"}
	usesProgress = fault{Does: "uses a step's progress", Fix: "move it into the step; a workflow shows its own progress with a //saga:state"}

	startsGoroutine = fault{Does: "starts a goroutine", Fix: "use saga.Go(ctx, …)"}
	usesChannel     = fault{Does: "uses a channel", Fix: "use saga.Go(ctx, …) and its future, or a signal"}
	usesSelect      = fault{Does: "uses select", Fix: "use saga.First(ctx, futures...)"}
	usesLock        = fault{Does: "synchronises with other goroutines", Fix: "branches of saga.Go run one at a time and need no lock; move shared state into a step"}
	usesMapOrder    = fault{Does: "iterates in map order", Fix: "range over slices.Sorted(maps.Keys(m))"}
	leavesTies      = fault{Does: "leaves ties in map order", Fix: "compare the keys themselves when all else is equal"}
	writesVariable  = fault{Does: "writes a package variable", Fix: "keep the value in a local variable, or write it in a step"}

	wrongBranch = fault{
		Does:   "uses the saga.Context of another branch",
		Fix:    "use the saga.Context that saga.Go or saga.Scope passes to its function",
		Misuse: true,
	}
	dropsError = fault{
		Does:   "drops an error",
		Fix:    "handle or return the error; to go on whatever happened, assign every result to _",
		Misuse: true,
	}
	dropsFuture = fault{
		Does:   "drops a future",
		Fix:    "keep it and call Get: a branch that has not finished when its scope returns is cancelled and undone",
		Misuse: true,
	}
	durableInRecord = fault{
		Does:   "makes a durable call inside saga.Record",
		Fix:    "make the call before saga.Record, whose function does not run on replay",
		Misuse: true,
	}
	leaksFromRecord = fault{
		Does:   "changes an outer variable inside saga.Record",
		Fix:    "return the value from the function: a replay restores its result and nothing else",
		Misuse: true,
	}
)
