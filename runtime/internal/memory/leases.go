package memory

import (
	"cmp"
	"slices"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// Claim leases the runs that are due and that the offers cover, longest due first.
// It also returns when the next of the rest is due.
func (j *Journal) Claim(offers []journal.Offer, lease journal.Lease) (claims []journal.Claim, next history.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	var due []*run
	next = history.Never
	for _, r := range j.live {
		covers := func(o journal.Offer) bool { return o.Workflow == r.Workflow && o.Takes(r.Summary) }
		switch {
		case r.Worker != 0 || !slices.ContainsFunc(offers, covers):
		case r.Due <= j.Now():
			due = append(due, r)
		default:
			next = min(next, r.Due)
		}
	}
	slices.SortStableFunc(due, func(a, b *run) int { return cmp.Compare(a.Due, b.Due) })
	for _, r := range due {
		r.Worker, r.token = lease.Worker, lease.Token
		claims = append(claims, journal.Claim{Ref: r.Ref, Summary: r.Summary, Lease: lease, At: j.Now(), Mail: r.Mail,
			Rows: tail(r.rows, r.Base), Inbox: tail(r.inbox, r.seen)})
	}
	return claims, next
}

// Release ends a lease, if it still holds, and makes the run due at the given time.
func (j *Journal) Release(ref journal.Ref, lease journal.Lease, due history.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if r := j.get(ref); r != nil && r.Worker != 0 && r.token == lease.Token {
		j.update(r, r.Summary, journal.Lease{}, due)
	}
}
