package memory_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/queue"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

func TestAKeyBelongsToTheFirstRunToTakeIt(t *testing.T) {
	both(t, func(s *subject) {
		s.is(errorOf(s.Find(s.ctx, ref("a").Key)), value.ErrNotFound)
		labelled := func(start *journal.Start) { start.Labels = map[string]string{"city": "Oslo"} }
		run := s.start("a", labelled)
		s.start("a", labelled)

		other := journal.Ref{Key: run.Key, UID: history.UID{9}}
		uid, err := s.Start(s.ctx, &journal.Start{Ref: other, Summary: running, Data: []byte("other")})
		s.is(err, nil)
		s.equal(uid, run.UID)
		s.equal(s.rows(run, 0, journal.End)+s.rows(other, 0, journal.End), "[0][]")

		row := s.find(run)
		s.equal([]any{row.Ref, row.Summary, row.Labels, row.Worker, row.Created > 0, row.Ended},
			[]any{run, running, map[string]string{"city": "Oslo"}, mine.Worker, true, history.Time(0)})
	})
}

func TestAWriteIsFencedByLeaseAndPositionAndSafeToRepeat(t *testing.T) {
	both(t, func(s *subject) {
		run, data := s.start("a"), []byte("1")
		s.fenced(journal.Write{Ref: run, Lease: theirs, Pos: 1, Data: data})
		s.fenced(journal.Write{Ref: run, Lease: theirs, Pos: 1})
		s.fenced(journal.Write{Ref: ref("b"), Lease: mine, Pos: 1, Data: data})
		for range 2 {
			s.write(journal.Write{Ref: run, Lease: mine, Pos: 1, Data: data})
		}
		data[0] = '2'
		s.fenced(journal.Write{Ref: run, Lease: mine, Pos: 1, Data: data})
		s.write(journal.Write{Ref: run, Lease: mine, Pos: 2})
		s.write(journal.Write{Ref: run, Lease: mine, Pos: 2, Data: data, Summary: &waiting})

		s.equal(s.rows(run, 0, journal.End)+s.rows(run, 1, 1)+s.rows(run, 3, journal.End), "[0 1 2][1][]")
		s.equal([]any{s.find(run).Summary, s.find(run).Worker, s.claim(theirs)}, []any{waiting, mine.Worker, ""})
	})
}

func TestOnlyDueRunsThatAnOfferCoversAreClaimedAndOnce(t *testing.T) {
	both(t, func(s *subject) {
		s.start("leased")
		s.start("now", dueAt(0))
		s.start("past", dueAt(s.Now().Add(-time.Hour)))
		s.start("later", dueAt(s.Now().Add(time.Hour)))
		s.start("never", dueAt(history.Never))
		s.start("newer", dueAt(0), func(start *journal.Start) { start.Needs = 2 })
		s.start("foreign", dueAt(0), func(start *journal.Start) { start.Workflow = "Other" })
		s.start("undoing", dueAt(0), func(start *journal.Start) { start.Replays = 0 })

		undoers := s.lease([]journal.Offer{{Workflow: "Trip", Oldest: 2, Version: 2}}, mine)
		s.equal([]any{len(undoers), undoers[0].ID}, []any{1, "undoing"})
		s.equal(s.claim(theirs), "now past")
		s.equal(s.claim(mine), "")
	})
}

func TestAClaimBringsTheCurrentHistoryAndUnseenMail(t *testing.T) {
	both(t, func(s *subject) {
		run, continued := s.start("a"), waiting
		continued.Base = 1
		s.is(s.send(run, "", "old"), nil)
		s.equal(s.write(journal.Write{Ref: run, Lease: mine, Pos: 1, Data: []byte("1")}), 1)
		park := journal.Write{Ref: run, Lease: mine, Pos: 2, Data: []byte("2"), Summary: &continued, Park: true, Due: history.Never, Seen: 1}
		s.write(park)
		s.write(park)
		s.fenced(journal.Write{Ref: run, Lease: mine, Pos: 3, Data: []byte("3")})
		s.equal([]any{s.claim(theirs), s.find(run).Worker, s.find(run).Due}, []any{"", int64(0), history.Never})

		s.is(s.send(run, "", "new"), nil)
		c := s.lease(offers, theirs)[0]
		s.equal([]any{c.Ref, c.Summary, c.Lease, c.Mail, fmt.Sprintf("%s", c.Rows), texts(c.Inbox), c.Inbox[0].Seq},
			[]any{run, continued, theirs, 2, "[1 2]", "new", 2})
	})
}

func TestMailThatRacesAParkWakesTheRun(t *testing.T) {
	both(t, func(s *subject) {
		run := s.start("a")
		s.is(s.send(run, "", "late"), nil)
		s.equal(s.write(journal.Write{Ref: run, Lease: mine, Pos: 1, Summary: &waiting, Park: true, Due: history.Never}), 1)
		s.equal(s.claim(theirs), "a")
	})
}

func TestMailIsKeptInOrderUnlessItIsARepeatOrTooLate(t *testing.T) {
	both(t, func(s *subject) {
		run := s.start("a")
		s.is(s.send(ref("b"), "", "x"), value.ErrNotFound)
		s.is(s.send(journal.Ref{Key: run.Key, UID: history.UID{9}}, "", "x"), value.ErrNotFound)
		for _, m := range [][2]string{{"", "one"}, {"", "one"}, {"k", "two"}, {"k", "again"}} {
			s.is(s.send(journal.Ref{Key: run.Key}, m[0], m[1]), nil)
		}

		undoing := running
		undoing.Flags = journal.NoSignals
		s.write(journal.Write{Ref: run, Lease: mine, Pos: 1, Summary: &undoing})
		s.is(s.send(run, "", "vetoed"), value.ErrTooLate)
		s.is(s.Send(s.ctx, &journal.Mail{Ref: run, Data: []byte("cancel"), Veto: journal.NoCancel}), nil)

		s.end(run)
		s.is(s.Send(s.ctx, &journal.Mail{Ref: run, Data: []byte("over")}), value.ErrTooLate)
		s.is(s.send(run, "k", "it was delivered"), nil)
		s.equal(s.inbox(run, 0)+"|"+s.inbox(run, 2)+"|"+s.inbox(run, 99), "one one two cancel|two cancel|")
	})
}

func TestAnOperatorSeizesARunByPositionAlone(t *testing.T) {
	both(t, func(s *subject) {
		run := s.start("a")
		s.write(journal.Write{Ref: run, Pos: 1, Data: []byte("retry"), Summary: &running, Seize: true, Park: true})
		s.fenced(journal.Write{Ref: run, Pos: 1, Data: []byte("deny"), Summary: &running, Seize: true, Park: true})
		s.fenced(journal.Write{Ref: run, Lease: mine, Pos: 2, Data: []byte("2")})
		s.equal(s.claim(mine), "a")

		s.write(journal.Write{Ref: run, Lease: theirs, Pos: 2, Data: []byte("terminate"), Summary: &running, Seize: true})
		s.fenced(journal.Write{Ref: run, Lease: mine, Pos: 3})
		s.write(journal.Write{Ref: run, Lease: theirs, Pos: 3, Data: []byte("end"), Summary: &completed})
		s.fenced(journal.Write{Ref: run, Pos: 4, Data: []byte("retry"), Summary: &running, Seize: true, Park: true})
		s.equal(s.rows(run, 0, journal.End), "[0 retry terminate end]")
	})
}

func TestOnlyTheHolderOfALeaseReleasesIt(t *testing.T) {
	both(t, func(s *subject) {
		a, b := s.start("a"), s.start("b")
		s.release(a, theirs, s.Now())
		s.release(b, mine, s.Now().Add(time.Hour))
		s.equal(s.claim(theirs), "")
		s.release(a, mine, s.Now())
		s.fenced(journal.Write{Ref: a, Lease: mine, Pos: 1})
		s.equal(s.claim(theirs), "a")
	})
}

func TestAwaitReturnsAtAReplyAReviewOrTheEnd(t *testing.T) {
	both(t, func(s *subject) {
		s.is(errorOf(s.Await(s.ctx, ref("a").Key)), value.ErrNotFound)
		run := s.start("a")
		s.write(journal.Write{Ref: run, Lease: mine, Pos: 1, Data: []byte("reply"), Summary: &running, Answers: true})
		row, err := s.AwaitReply(s.ctx, run, 1)
		s.equal([]any{row.Answered, err}, []any{2, nil})
		brief, cancel := context.WithTimeout(s.ctx, 100*time.Millisecond)
		defer cancel()
		s.is(errorOf(s.AwaitReply(brief, run, 2)), context.DeadlineExceeded)

		rows := make(chan journal.Row, 1)
		await := func() {
			row, _ := s.Await(s.ctx, run.Key) // An error leaves the row zero.
			rows <- row
		}
		go await()
		s.write(journal.Write{Ref: run, Lease: mine, Pos: 2, Summary: &journal.Summary{Status: history.NeedsReview}})
		s.equal((<-rows).Status, history.NeedsReview)

		s.write(journal.Write{Ref: run, Lease: mine, Pos: 2, Summary: &running})
		go await()
		for range 2 {
			s.write(journal.Write{Ref: run, Lease: mine, Pos: 2, Data: []byte("end"), Summary: &completed})
		}
		row = <-rows
		s.equal([]any{row.Summary, row.Last, string(row.Data), row.Ended > 0, row.Worker, row.Answered},
			[]any{journal.Summary{Status: history.Completed, Version: 1}, 2, "end", true, int64(0), 0})
		s.fenced(journal.Write{Ref: run, Lease: mine, Pos: 3})
	})
}

func TestARunCanBeBornFinished(t *testing.T) {
	both(t, func(s *subject) {
		run := s.start("a", func(start *journal.Start) { start.Summary = completed })
		row, err := s.Await(s.ctx, run.Key)
		s.equal([]any{row.Status, string(row.Data), err, s.claim(theirs)}, []any{history.Completed, "0", nil, ""})
	})
}

func TestOnlyAFinishedRunGivesUpItsID(t *testing.T) {
	both(t, func(s *subject) {
		run := s.start("a")
		retired, err := s.Retire(s.ctx, run, nil)
		s.equal([]any{retired, err}, []any{false, nil})
		s.end(run)
		for range 2 {
			retired, err = s.Retire(s.ctx, run, nil)
			s.equal([]any{retired, err}, []any{true, nil})
		}
		s.start("a", func(start *journal.Start) { start.UID = history.UID{9} })
		s.equal(s.find(journal.Ref{Key: journal.Key{Workflow: "Trip", ID: journal.RetiredID(run, 0)}}).UID, run.UID)
		s.equal(s.rows(run, 0, journal.End), "[0 end]")
	})
}

func TestAnOlderBuildDoesNotReplaceADeclaration(t *testing.T) {
	both(t, func(s *subject) {
		for _, e := range []journal.Entry{{Workflow: "B", Version: 2, Event: "Paid"}, {Workflow: "B", Version: 1}, {Workflow: "B", Version: 2},
			{Workflow: "A", Version: 1, Event: "Paid"}, {Workflow: "A", Version: 2}} {
			s.is(s.Declare(s.ctx, []journal.Entry{e}, nil), nil)
		}
		list := func(workflow, event string) (text string) {
			entries, err := s.Entries(s.ctx, workflow, event, nil)
			s.is(err, nil)
			for _, e := range entries {
				text += fmt.Sprint(e.Workflow, e.Version, e.Event, ";")
			}
			return text
		}
		s.equal([]string{list("", ""), list("A", ""), list("", "Paid"), list("C", "")}, []string{"A2;B2Paid;", "A2;", "B2Paid;", ""})
	})
}

func TestQueuesAdmitByPriorityWithinTheirLimitsAndKeys(t *testing.T) {
	both(t, func(s *subject) {
		s.is(s.Declare(s.ctx, nil, []queue.Queue{{Name: "narrow", Concurrency: 1}, {Name: "slow", Rate: 1, Per: time.Hour}}), nil)
		for name, want := range map[string]bool{"narrow": true, "wide": false} {
			has, err := s.HasQueue(s.ctx, name)
			s.equal([]any{has, err}, []any{want, nil})
		}
		past := s.Now().Add(-time.Second)
		for id, ticket := range map[string]queue.Ticket{
			"low": {Queue: "narrow", Due: past}, "high": {Queue: "narrow", Priority: 1, Due: past},
			"first": {Queue: "slow", Due: past - 1}, "second": {Queue: "slow", Due: past},
			"holder": {Key: "k", Due: past - 1}, "next": {Key: "k", Due: past}, "later": {Due: past.Add(time.Hour)},
		} {
			ticket.UID = ref(id).UID
			s.start(id, dueAt(history.Never), func(start *journal.Start) { start.Ticket, start.Flags = &ticket, journal.Queued })
		}
		s.admit([]byte("go"))
		s.admit([]byte("go"))
		s.equal(s.claim(mine)+"|"+s.inbox(ref("high"), 0), "first high holder|go")

		ended := completed
		ended.Flags |= journal.Queued
		for _, id := range []string{"first", "high", "holder"} {
			s.write(journal.Write{Ref: ref(id), Lease: mine, Pos: 1, Data: []byte("end"), Summary: &ended})
		}
		s.admit([]byte("go"))
		s.equal(s.claim(mine), "low next")
	})
}
