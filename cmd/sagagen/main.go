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
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/sagagen/sagagen/annotations"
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
	Version   versionCommand   `cmd:"" help:"Print sagagen's version."`
}

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	parser := kong.Must(&cli{},
		kong.Name("sagagen"),
		kong.Description("Generate durable sagas from annotated Go functions, and mend their runs."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.BindTo(ctx, (*context.Context)(nil)))
	command, err := parse(parser, os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "sagagen:", err)
		name := parser.Model.Name
		if failed, ok := errors.AsType[*kong.ParseError](err); ok {
			if node := failed.Context.Selected(); node != nil && node != parser.Model.DefaultCmd {
				name = node.FullPath()
				fmt.Fprintln(os.Stderr, "Usage:", parser.Model.Name, node.Summary())
			}
		}
		fmt.Fprintf(os.Stderr, "Run %s --help for more.\n", name)
		return exitUsage
	}
	if err := command.Run(); err != nil {
		return fail(err)
	}
	return 0
}

// parse reads the command line. The parser alone would take a misspelt command
// for an argument of the default one.
func parse(parser *kong.Kong, args []string) (*kong.Context, error) {
	if len(args) == 0 {
		return parser.Parse(args)
	}
	switch args[0] {
	case "help":
		args = slices.Concat(args[1:], []string{"--help"})
	case "--version":
		args = []string{"version"}
	}
	node := parser.Model.Node
	for _, word := range args {
		var commands []string
		for _, c := range node.Children {
			commands = append(commands, c.Name)
		}
		near := annotations.Nearest(word, commands)
		if near == "" || strings.ContainsAny(word, "./-") {
			break
		}
		if near != word {
			return nil, fmt.Errorf("unknown command %q: did you mean %s?", word, near)
		}
		node = node.Children[slices.Index(commands, near)]
	}
	return parser.Parse(args)
}
