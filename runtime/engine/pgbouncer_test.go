//go:build pgbouncer

package engine_test

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/localpg"
)

// pgBouncer starts a Postgres and a PgBouncer in transaction mode, and returns the URL of each.
func pgBouncer(t *testing.T) (pooled, direct string) {
	w := newQuietWorld(t)
	server, err := localpg.Start(w.ctx, localpg.Config{Port: localpg.AnyPort, Settings: map[string]string{"fsync": "off"}})
	w.must(err)
	t.Cleanup(func() { _ = server.Close() })
	address, err := url.Parse(server.URL())
	w.must(err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	w.must(free.Close())

	dir := t.TempDir()
	users, config := filepath.Join(dir, "users"), filepath.Join(dir, "pgbouncer.ini")
	password, _ := address.User.Password()
	w.must(os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", address.User.Username(), password), 0o600))
	settings := fmt.Sprintf("[databases]\n* = host=127.0.0.1 port=%s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\n"+
		"unix_socket_dir =\nauth_type = plain\nauth_file = %s\npool_mode = transaction\ndefault_pool_size = 8\nmax_client_conn = 500\n",
		address.Port(), free.Addr().(*net.TCPAddr).Port, users)
	if os.Geteuid() == 0 {
		settings += "user = nobody\n"
	}
	w.must(os.WriteFile(config, []byte(settings), 0o600))
	bouncer := exec.CommandContext(t.Context(), "pgbouncer", config)
	bouncer.Stderr = &w.log
	w.must(bouncer.Start())
	t.Cleanup(func() { _ = bouncer.Wait() })

	address.Host = free.Addr().String()
	pool := w.pool(address.String())
	w.eventually("PgBouncer to answer", func() bool { return pool.Ping(w.ctx) == nil })
	return address.String(), server.URL()
}

func TestBehindPgBouncer(t *testing.T) {
	t.Parallel()
	t.Run("prepared statements are refused with the remedy", func(t *testing.T) {
		w := newWorld(t)
		pooled, _ := pgBouncer(t)
		w.failsSaying(w.tryOpen(pooled), "default_query_exec_mode=exec")
	})
	for _, mode := range []string{"exec", "simple_protocol"} {
		for _, listens := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/listens=%t", mode, listens), func(t *testing.T) {
				w := newWorld(t)
				pooled, direct := pgBouncer(t)
				pooled += "&default_query_exec_mode=" + mode
				w.db, w.cfg.Shards = w.pool(pooled), 0
				w.tunePool = func(c *pgxpool.Config) { c.MaxConns = 2 }
				if listens {
					w.cfg.ListenURL, w.cfg.Poll = direct, time.Hour
				}
				alerted := make(chan struct{}, 8)
				if !listens {
					w.cfg.OnAlert = func(context.Context, engine.Alert) error { alerted <- struct{}{}; return nil }
				}
				for _, shards := range []int{1, 3} {
					w.must(w.tryReshard(w.ctx, shards, nil))
					caller, worker := w.open(pooled), w.open(pooled)
					inSQL := w.transactional("sql")
					inSQL.Tx = bind.SQLTx
					queued := &bind.Package{Path: pkgPath, Errors: pkg.Errors, Queues: []bind.Queue{{Name: "q", Concurrency: 2}}}
					w.must(bind.Register(worker.Engine, queued,
						append(w.plainSteps(), everyPath, named("child", doing("c")), w.transactional("post"), inSQL, w.lostReply("lost"))...))
					worker.work()

					runs := w.takeEveryPath(worker, caller, fmt.Sprint(shards))
					caller.startAs(fmt.Sprint("sql", shards), "sql").completes()
					stopped := caller.startAs(fmt.Sprint("it's \\ $1 ", shards), "lost")
					_, _ = stopped.ends(engine.NeedsReview)
					if !listens {
						w.await("the alert", alerted)
					}
					stopped.confirm(`"done"`)
					stopped.completes()
					page, err := caller.List(w.ctx, engine.Filter{})
					if w.must(err); len(page.Runs) < runs {
						t.Errorf("%d runs are listed, want at least %d", len(page.Runs), runs)
					}
					_, err = caller.Overview(w.ctx)
					w.must(err)
					worker.Close()
					caller.Close()
				}
				equal(w, "whether the log recommends ListenURL", w.log.count("Config.ListenURL") > 0, !listens)
			})
		}
	}
}
