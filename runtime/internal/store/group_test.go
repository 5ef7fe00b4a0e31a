package store

import (
	"log/slog"
	"testing"
	"time"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

func TestAFencedWriteIsNotAcknowledgedForAnotherToTheSameRun(t *testing.T) {
	t.Parallel()
	s, err := Open(t.Context(), pgtest.Pool(t), Config{Schema: pgtest.Schema(t), Poll: time.Second, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	held, lost := journal.Lease{Worker: 1, Token: 1}, journal.Lease{Worker: 2, Token: 2}
	for name, sum := range map[string]*journal.Summary{"append": nil, "update": {Status: history.Waiting}, "end": {Status: history.Terminated}} {
		run := journal.Ref{Key: journal.Key{Workflow: "main", ID: name}, UID: history.UID{1, name[0]}}
		if _, err := s.Start(t.Context(), &journal.Start{Ref: run, Summary: journal.Summary{Status: history.Running}, Data: []byte{1}, Lease: held}); err != nil {
			t.Fatal(err)
		}
		stale := &request{write: journal.Write{Ref: run, Lease: lost, Pos: 1, Data: []byte{2}, Summary: sum}}
		good := &request{write: journal.Write{Ref: run, Lease: held, Pos: 1, Data: []byte{3}, Summary: sum}}
		if err := s.commit(s.shard(run.Key), s.writes, "0", []*request{stale, good}); err != nil {
			t.Fatal(err)
		}
		if stale.ok {
			t.Errorf("%s: the fenced write was acknowledged", name)
		}
		if rows, err := s.History(t.Context(), run, 1, 1, nil); err != nil || len(rows) != 1 || rows[0][0] != 3 {
			t.Errorf("%s: the history has %v, %v; want the holder's row", name, rows, err)
		}
	}
}
