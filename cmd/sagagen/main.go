// Sagagen generates durable sagas from annotated Go functions.
//
// Put this line in a package, and run go generate:
//
//	//go:generate go tool sagagen
//
// It exits with 0 on success, 1 when the code or the work is at fault, 2
// when the command line is, 3 when there is no such run, and 4 when a run's
// state does not allow what was asked.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"

	"github.com/alecthomas/kong"

	// Until the first run nothing of the user's imports this, so go mod tidy and
	// go mod vendor would drop what their generated code needs.
	_ "github.com/sagagen/sagagen/runtime/bind"
)

// cli has a field for each command, and each command a file.
type cli struct {
	Generate generateCommand `cmd:"" default:"withargs" help:"Write each package's saga_gen.go and saga.lock. This is the default command."`
	Check    checkCommand    `cmd:"" help:"Report what generate would, and fail if its files are stale. Writes nothing."`
	Graph    graphCommand    `cmd:"" help:"Draw workflows from their code, to standard output."`

	Runs      runsCommand      `cmd:"" help:"List, read and mend runs."`
	Findings  findingsCommand  `cmd:"" help:"List and close what reconciliation found."`
	Schedules schedulesCommand `cmd:"" help:"List, pause and trigger schedules."`
	Queues    queuesCommand    `cmd:"" help:"List queues, with their limits and load."`
	Workflows workflowsCommand `cmd:"" help:"List the workflows that workers have registered, with the JSON they take."`
	Migrate   migrateCommand   `cmd:"" help:"Create or upgrade the engine's schema."`
	Dashboard dashboardCommand `cmd:"" help:"Serve the dashboard and its JSON API on loopback, behind a token."`
	Dev       devCommand       `cmd:"" help:"Run a local Postgres that keeps its data, with the dashboard."`
}

const (
	exitFailure = 1
	exitUsage   = 2
)

// errReported ends a command that has already printed why it failed.
var errReported = errors.New("reported")

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	parser := kong.Must(&cli{},
		kong.Name("sagagen"),
		kong.Description("Generate durable sagas from annotated Go functions."),
		kong.BindTo(ctx, (*context.Context)(nil)))
	command, err := parser.Parse(os.Args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "sagagen: %v\nRun sagagen --help for usage.\n", err)
		return exitUsage
	}
	if err := command.Run(); err != nil {
		return fail(err)
	}
	return 0
}
