package engine

import (
	"context"
	"time"
)

// QueueStatus is a queue's limits and load. Counts stop at 10,000.
type QueueStatus struct {
	Name        Queue         `json:"name"`                  // Empty for the runs that wait only for an [Exclusive] key.
	Concurrency int           `json:"concurrency,omitempty"` // Zero is no limit, as for Rate.
	Rate        int           `json:"rate,omitempty"`
	Per         time.Duration `json:"per_ns,omitempty"`
	Waiting     int           `json:"waiting"`
	Running     int           `json:"running"`
}

// Queues returns the queues that workers have declared.
func (e *Engine) Queues(ctx context.Context) (queues []QueueStatus, err error) {
	counts, err := e.store.Queues(ctx, 10_000)
	for _, q := range counts {
		if q.Name != "" || q.Waiting+q.Running > 0 {
			queues = append(queues, QueueStatus{Queue(q.Name), q.Concurrency, q.Rate, q.Per, q.Waiting, q.Running})
		}
	}
	return queues, err
}
