package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A row is one experiment.
type row struct {
	name       string
	contenders []contender
	measure    func(context.Context, *trial) error
	figures    []figure

	// seed prepares a database that sagagen uses in every round, and a directory.
	seed    func(context.Context, *trial) error
	rounds  int           // Three by default.
	stretch float64       // Lengthens the measurement, where a peer's polling would otherwise be much of it.
	delay   time.Duration // Added to every round trip to the database.
	tuning  map[contender]tuning
}

// A figure is one line of the results.
type figure struct {
	title  string
	metric string
	target target
}

// A target bounds sagagen's median, as a multiple of another contender's if one is named.
type target struct {
	of              contender
	atLeast, atMost float64
}

var (
	everyone  = []contender{ours, dbosPeer, riverPeer}
	withDBOS  = []contender{ours, dbosPeer}
	withEmpty = []contender{ours, empty}

	fullLoad = load{callers: 1024}

	tenTimes = target{of: dbosPeer, atLeast: 10}
	half     = target{of: dbosPeer, atMost: 0.5}

	// Under load a peer does best when it polls seldom, and alone when it polls all the time.
	busyQueue  = map[contender]tuning{dbosPeer: {Poll: 100 * time.Millisecond, ResultPoll: 400 * time.Millisecond}}
	eagerQueue = map[contender]tuning{dbosPeer: {Poll: time.Millisecond, ResultPoll: time.Millisecond}}
	eagerRiver = map[contender]tuning{riverPeer: {Poll: time.Millisecond}}
)

var rows = []row{
	{name: "load", contenders: everyone, measure: fullLoad.measure, figures: []figure{
		{"1,024 callers, runs/s", rate, tenTimes},
		{"WAL bytes a run", wal, target{of: dbosPeer, atMost: 0.85}},
	}},
	{name: "fail", contenders: everyone, measure: load{callers: 1024, fail: true}.measure, figures: []figure{
		{"Third step fails, runs/s", rate, tenTimes},
	}},
	{name: "backlog", contenders: everyone, measure: backlog, tuning: busyQueue, figures: []figure{
		{"Backlog of 10,000, runs/s", rate, tenTimes},
	}},
	{name: "few", contenders: everyone, measure: load{callers: 16}.measure, tuning: eagerRiver, figures: []figure{
		{"16 callers, runs/s", rate, target{of: dbosPeer, atLeast: 3.5}},
	}},
	{name: "alone", contenders: everyone, measure: load{callers: 1}.measure, tuning: eagerRiver, figures: []figure{
		{"One at a time, p50 ms", p50, half},
		{"One at a time, p99 ms", p99, half},
	}},
	{name: "remote", contenders: withDBOS, measure: load{callers: 1024, workers: 1}.measure, tuning: busyQueue, stretch: 2, figures: []figure{
		{"1,024 callers in another process, runs/s", rate, target{of: dbosPeer, atLeast: 6}},
	}},
	{name: "remote-alone", contenders: withDBOS, measure: load{callers: 1, workers: 1}.measure, tuning: eagerQueue, figures: []figure{
		{"One caller in another process, p50 ms", p50, half},
	}},
	{name: "long", contenders: withDBOS, measure: longRun, figures: []figure{
		{"Resuming a run of 10,000 steps, ms", resume, target{atMost: 100}},
		{"A step near the 100th, ms", earlyStep, target{}},
		{"A step near the 10,000th, ms", lateStep, target{}},
		{"The later step over the earlier", stepGrowth, target{atMost: 1.25}},
	}},
	{name: "generate", contenders: []contender{ours, vet}, seed: seedModule, measure: afterEdit("booking"), rounds: 7, figures: []figure{
		{"Generating the booking example, ms", editTime, target{of: vet, atMost: 1.5}},
	}},
	{name: "generate-large", contenders: []contender{ours}, seed: seedModule, measure: afterEdit("large"), figures: []figure{
		{"Generating 1,000 steps, ms", editTime, target{atMost: 2000}},
	}},

	{name: "tx-steps", contenders: withDBOS, measure: load{callers: 1024, flow: ledgerFlow, entries: 3}.measure, rounds: 1, figures: []figure{
		{"Three transactional steps, runs/s", rate, target{}},
	}},
	{name: "tx-starts", contenders: withDBOS, measure: load{callers: 1024, inTx: true, entries: 1}.measure, tuning: busyQueue, stretch: 2, rounds: 1, figures: []figure{
		{"Starts in the caller's transaction, runs/s", rate, target{}},
	}},
	{name: "64k", contenders: withDBOS, measure: load{callers: 16, payload: 64 << 10}.measure, rounds: 1, figures: []figure{
		{"64 KiB values, 16 callers, runs/s", rate, target{}},
	}},
	{name: "1m", contenders: withDBOS, measure: load{callers: 4, payload: 1 << 20}.measure, rounds: 1, figures: []figure{
		{"1 MiB values, 4 callers, runs/s", rate, target{}},
	}},
	{name: "slow", contenders: withDBOS, measure: load{callers: 1024, flow: slowFlow}.measure, rounds: 1, figures: []figure{
		{"Steps of 50 ms (6,827 at most), runs/s", rate, target{}},
	}},
	{name: "signals", contenders: withDBOS, measure: load{callers: 1024, flow: approvedFlow}.measure, rounds: 1, figures: []figure{
		{"Step, signal, step, runs/s", rate, target{}},
	}},
	{name: "timers", contenders: withDBOS, measure: timers, rounds: 1, figures: []figure{
		{"100,000 timers due at once (DBOS: 10,000), runs/s", rate, target{}},
	}},
	{name: "workers", contenders: withDBOS, measure: load{callers: 1024, workers: 4}.measure, tuning: busyQueue, stretch: 2, rounds: 1, figures: []figure{
		{"Four workers, callers in a fifth process, runs/s", rate, target{}},
	}},
	{name: "network", contenders: withDBOS, measure: fullLoad.measureDistant, delay: time.Millisecond, rounds: 1,
		tuning: map[contender]tuning{dbosPeer: {Pool: 64}}, figures: []figure{
			{"Distant database, 1,024 callers, runs/s", rate, target{}},
		}},
	{name: "network-alone", contenders: withDBOS, measure: load{callers: 1}.measureDistant, delay: time.Millisecond, rounds: 1, figures: []figure{
		{"Distant database, one at a time, p50 ms", p50, target{}},
		{"Its round trip as measured, ms", roundTrip, target{}},
	}},
	{name: "sleepers", contenders: withDBOS, measure: sleepers, rounds: 1, figures: []figure{
		{"Putting 20,000 runs to sleep, peak MiB", rss, target{}},
	}},

	// These come last, since they leave the disk with most to write.
	{name: "asleep", contenders: withEmpty, seed: seedAsleep, measure: amongSleepers, figures: []figure{
		{"1,000,000 runs waiting, idle worker's MiB", rss, target{atMost: 64}},
		{"1,000,000 runs waiting, runs/s", rate, target{of: empty, atLeast: 0.8}},
	}},
	{name: "stored", contenders: withEmpty, seed: seedStored, measure: fullLoad.measure, figures: []figure{
		{"2,000,000 finished runs stored, runs/s", rate, target{of: empty, atLeast: 0.75}},
	}},
	{name: "snapshot", contenders: []contender{empty, ours}, measure: underSnapshot, stretch: 2, rounds: 1, figures: []figure{
		{"A snapshot held for 5 minutes, runs/s at the end", rate, target{of: empty, atLeast: 0.75}},
	}},
}

func rowNames() (names []string) {
	for _, r := range rows {
		names = append(names, r.name)
	}
	return names
}

func findRow(name string) (row, error) {
	i := slices.Index(rowNames(), name)
	if i < 0 {
		return row{}, fmt.Errorf("there is no row %q; the rows are %s", name, strings.Join(rowNames(), ", "))
	}
	return rows[i], nil
}
