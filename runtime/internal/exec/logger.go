package exec

import (
	"context"
	"log/slog"
)

// Logger returns a logger that is silent during replay. A record is passed on
// when the write that follows it commits, so code that is replayed or thrown
// away logs nothing twice.
func (c Context) Logger() *slog.Logger {
	r := c.branch.run
	return slog.New(replayHandler{r, r.env.Logger.With("workflow", r.Workflow, "run", r.id).Handler()})
}

type replayHandler struct {
	run  *run
	next slog.Handler
}

func (h replayHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return len(h.run.past) == 0 && !h.run.unloading && !h.run.quiet && h.next.Enabled(ctx, level)
}

func (h replayHandler) Handle(ctx context.Context, record slog.Record) error {
	record = record.Clone()
	h.run.logs = append(h.run.logs, func() { _ = h.next.Handle(ctx, record) })
	return nil
}

func (h replayHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return replayHandler{h.run, h.next.WithAttrs(attrs)}
}

func (h replayHandler) WithGroup(name string) slog.Handler {
	return replayHandler{h.run, h.next.WithGroup(name)}
}
