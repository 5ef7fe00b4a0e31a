package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/runtime/localpg"
)

// patience is how much longer than planned a child may take before it counts as hung.
const patience = 5 * time.Minute

// A runner gives each measurement a process and a database, one at a time.
type runner struct {
	options
	server      *url.URL
	admin       *pgx.Conn
	began       time.Time
	done, total int
}

// measureAll goes on after a row fails, and saves the results after every row.
func measureAll(ctx context.Context, o options) (res *results, err error) {
	settings := map[string]string{"fsync": "on", "synchronous_commit": "on", "shared_buffers": "1GB", "max_wal_size": "4GB", "max_connections": "200"}
	if o.statements {
		settings["shared_preload_libraries"], settings["pg_stat_statements.track_planning"] = "pg_stat_statements", "on"
	}
	if err := os.MkdirAll(o.out, 0o755); err != nil {
		return nil, err
	}
	server, err := localpg.Start(ctx, localpg.Config{Port: localpg.AnyPort, Settings: settings})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	r := &runner{options: o, began: time.Now()}
	if r.server, err = url.Parse(server.URL()); err != nil {
		return nil, err
	}
	if r.admin, err = pgx.Connect(ctx, server.URL()); err != nil {
		return nil, err
	}
	defer r.admin.Close(ctx)

	chosen := r.choose()
	res = &results{Format: resultsFormat, Machine: r.machine(), Rows: map[string]rowResults{}}
	for _, row := range chosen {
		samples, rowErr := r.measureRow(ctx, row)
		if ctx.Err() != nil {
			return res, ctx.Err()
		}
		if rowErr != nil {
			progress("row %s FAILED: %v", row.name, rowErr)
			err = errors.Join(err, fmt.Errorf("row %s: %w", row.name, rowErr))
			continue
		}
		res.Rows[row.name] = rowResults{Date: time.Now().UTC().Format(time.DateOnly), Standard: o.standard(), Seconds: r.job(row, ours, 0).Duration.Seconds(), Samples: samples}
		err = errors.Join(err, res.write(o.out))
	}
	return res, err
}

// choose applies the flags to the rows.
func (r *runner) choose() (chosen []row) {
	for _, row := range rows {
		row.rounds = cmp.Or(r.rounds, row.rounds, 3)
		row.contenders = slices.DeleteFunc(slices.Clone(row.contenders), func(c contender) bool { return r.only != nil && !slices.Contains(r.only, string(c)) })
		if (r.rows == nil || slices.Contains(r.rows, row.name)) && !slices.Contains(r.skip, row.name) && len(row.contenders) > 0 {
			chosen = append(chosen, row)
			r.total += row.rounds * len(row.contenders)
		}
	}
	return chosen
}

func (r *runner) machine() string {
	parts := []string{fmt.Sprintf("%d cores of %s", runtime.NumCPU(), cmp.Or(procValue("/proc/cpuinfo", "model name"), runtime.GOARCH))}
	if mib, err := procMiB("/proc/meminfo", "MemTotal"); err == nil {
		parts = append(parts, fmt.Sprintf("%.0f GiB", mib/1024))
	}
	version, _, _ := strings.Cut(r.admin.PgConn().ParameterStatus("server_version"), " ")
	return strings.Join(append(parts, runtime.GOOS, runtime.Version(), "Postgres "+version), ", ")
}

func (r *runner) job(row row, c contender, round int) job {
	j := job{Row: row.name, Contender: c, Round: round, Scale: r.scale, Statements: r.statements,
		Duration: time.Duration(float64(r.duration) * r.scale * cmp.Or(row.stretch, 1)), Snapshot: time.Duration(float64(r.snapshot) * r.scale)}
	var override tuning
	if c == dbosPeer || c == riverPeer {
		override = r.peers
	}
	best := row.tuning[c]
	j.Tuning = tuning{Pool: cmp.Or(override.Pool, best.Pool, 20), Poll: cmp.Or(override.Poll, best.Poll),
		ResultPoll: cmp.Or(override.ResultPoll, best.ResultPoll, 10*time.Millisecond)}
	if r.profile && round > 0 {
		j.Profiles = r.out
	}
	return j
}

func (r *runner) measureRow(ctx context.Context, row row) (_ map[contender][]sample, err error) {
	dir, err := os.MkdirTemp("", "sagagen-bench-")
	if err != nil {
		return nil, err
	}
	defer func() {
		err = errors.Join(err, os.RemoveAll(dir), r.drop(ctx, "seeded"), r.drop(ctx, "fresh"))
	}()
	if row.seed != nil {
		r.report("%-14s preparing", row.name)
		j := r.job(row, ours, 0)
		j.Seed, j.Dir = true, dir
		if _, err := r.trial(ctx, row, j); err != nil {
			return nil, err
		}
	}
	samples := map[contender][]sample{}
	for round := 1; round <= row.rounds; round++ {
		for i := range row.contenders {
			c := row.contenders[(i+round-1)%len(row.contenders)] // Each round has another go first.
			j := r.job(row, c, round)
			j.Dir = dir
			found, err := r.trial(ctx, row, j)
			if err != nil {
				return nil, err
			}
			samples[c] = append(samples[c], found)
			r.done++
			r.report("%-14s %-7s %s", row.name, c, r.describe(row, found))
		}
	}
	return samples, nil
}

// trial runs a job, and leaves nothing behind that Postgres would work on during the next.
func (r *runner) trial(ctx context.Context, row row, j job) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, patience+j.Snapshot+4*j.Duration)
	defer cancel()
	name, seeded := "fresh", row.seed != nil && j.Contender == ours
	if seeded {
		name = "seeded"
	}
	if !seeded || j.Seed {
		if _, err := r.admin.Exec(ctx, "CREATE DATABASE "+name); err != nil {
			return nil, err
		}
	}
	if _, err := r.admin.Exec(ctx, "CHECKPOINT"); err != nil {
		return nil, err
	}
	address := *r.server
	address.Path = "/" + name
	j.URL, j.DirectURL = address.String(), address.String()
	if row.delay > 0 {
		proxy, err := startProxy(address.Host, row.delay)
		if err != nil {
			return nil, err
		}
		defer proxy.Close()
		address.Host = proxy.Addr().String()
		j.URL = address.String()
	}

	c, found, err := spawn(ctx, j)
	if err != nil {
		return nil, err
	}
	if err := c.stop(); err != nil {
		return nil, err
	}
	if !seeded {
		return found, r.drop(ctx, name)
	}
	db, err := pgx.Connect(ctx, j.DirectURL)
	if err != nil {
		return nil, err
	}
	defer db.Close(ctx)
	_, err = db.Exec(ctx, "VACUUM ANALYZE")
	return found, err
}

func (r *runner) drop(ctx context.Context, database string) error {
	_, err := r.admin.Exec(ctx, "DROP DATABASE IF EXISTS "+database+" WITH (FORCE)")
	return err
}

func (r *runner) report(format string, args ...any) {
	seconds := int(time.Since(r.began).Seconds())
	progress("%2d:%02d %3d/%d  %s", seconds/60, seconds%60, r.done, r.total, fmt.Sprintf(format, args...))
}

func (r *runner) describe(row row, found sample) string {
	var parts []string
	for _, f := range row.figures {
		if v, ok := found[f.metric]; ok {
			parts = append(parts, number(v)+" "+f.metric)
		}
	}
	text := strings.Join(parts, ", ")
	if n := found[runs]; r.cpu && n > 0 {
		text += fmt.Sprintf("; CPU: Go %.2f s (%s µs/run), Postgres %.2f s (%s µs/run)", found[goCPU], number(1e6*found[goCPU]/n), found[pgCPU], number(1e6*found[pgCPU]/n))
	}
	return text
}
