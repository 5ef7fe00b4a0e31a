// Command bench measures sagagen beside DBOS and a River job chain, on a
// Postgres that it starts. docs/benchmarks.md has the method and the figures.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const fullSnapshot = 5 * time.Minute

type options struct {
	rows, skip, only []string
	rounds           int
	duration         time.Duration
	snapshot         time.Duration
	scale            float64
	peers            tuning
	cpu              bool
	profile          bool
	statements       bool
	out, from        string
	publish          bool
}

func main() {
	if os.Getenv(childEnv) != "" {
		childMain()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parse(args []string) (o options, err error) {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	list := func(to *[]string, name, usage string, valid []string) {
		flags.Func(name, usage, func(value string) error {
			for item := range strings.SplitSeq(value, ",") {
				i := slices.IndexFunc(valid, func(v string) bool { return strings.EqualFold(v, strings.TrimSpace(item)) })
				if i < 0 {
					return fmt.Errorf("%q is not one of %s", item, strings.Join(valid, ", "))
				}
				*to = append(*to, valid[i])
			}
			return nil
		})
	}
	list(&o.rows, "rows", "measure only these `rows`: "+strings.Join(rowNames(), ","), rowNames())
	list(&o.skip, "skip", "leave these `rows` out", rowNames())
	list(&o.only, "only", "measure only these `contenders`: sagagen,DBOS,River,empty,vet", []string{"sagagen", "DBOS", "River", "empty", "vet"})
	flags.IntVar(&o.rounds, "rounds", 0, "rounds of every row (default 3 for most rows with a target, and 1 for the rest)")
	flags.DurationVar(&o.duration, "duration", 2*time.Second, "how long callers start runs in each measurement")
	flags.DurationVar(&o.snapshot, "snapshot", fullSnapshot, "how long the snapshot row holds its snapshot")
	flags.Float64Var(&o.scale, "scale", 1, "multiply sizes and times by this, for a quick look")
	flags.IntVar(&o.peers.Pool, "peer-pool", 0, "override the peers' pool size")
	flags.DurationVar(&o.peers.Poll, "peer-poll", 0, "override how often the peers poll their queues")
	flags.DurationVar(&o.peers.ResultPoll, "peer-result-poll", 0, "override how often DBOS's callers poll for a result")
	flags.BoolVar(&o.cpu, "cpu", false, "show the CPU time of Go and of Postgres for each measurement")
	flags.BoolVar(&o.profile, "profile", false, "write a Go CPU profile of each measurement, and of each separate worker, to -out")
	flags.BoolVar(&o.statements, "statements", false, "show each measurement's costliest statements, from pg_stat_statements")
	flags.StringVar(&o.out, "out", "out", "`directory` for results.json, table.md and benchmark.svg")
	flags.StringVar(&o.from, "from", "", "measure nothing, and take the results from this `file`")
	flags.BoolVar(&o.publish, "publish", false, "put the measured rows into results.json, docs/benchmarks.md and docs/images/benchmark.svg")
	switch err := flags.Parse(args); {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; choose rows with -rows", flags.Arg(0))
	case o.rounds < 0 || o.peers.Pool < 0 || o.duration <= 0 || o.snapshot <= 0 || !(o.scale > 0):
		return o, errors.New("-rounds, -peer-pool, -duration, -snapshot and -scale must be positive")
	case o.publish && !o.standard():
		return o, errNotStandard
	}
	return o, nil
}

var errNotStandard = errors.New("only standard measurements are published: no -scale, -snapshot, -only, -peer-…, -profile or -statements")

// standard reports whether the figures will mean what their titles say.
func (o options) standard() bool {
	return o.scale == 1 && o.snapshot == fullSnapshot && o.only == nil && o.peers == tuning{} && !o.profile && !o.statements
}

func run(ctx context.Context, args []string, stdout io.Writer) error {
	o, err := parse(args)
	if err != nil {
		return err
	}
	if o.out, err = filepath.Abs(o.out); err != nil {
		return err
	}
	var res *results
	if o.from != "" {
		res, err = readResults(o.from)
	} else {
		res, err = measureAll(ctx, o)
	}
	if res == nil {
		return err
	}
	fmt.Fprint(stdout, res.text())
	err = errors.Join(err, res.write(o.out))
	if err != nil || !o.publish {
		return err
	}
	root, err := repository(ctx)
	if err != nil {
		return err
	}
	return res.publish(root)
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
