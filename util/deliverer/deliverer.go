// Package deliverer hands keys to a handler: now, after a delay, or again after a failure.
//
// It guarantees that:
//   - a key is never handled twice at once, and one that is asked for while it is being handled is
//     handled again afterwards;
//   - requests for one key merge, and the earliest time wins: starting to handle a key settles every
//     request made so far, so a handler that still needs a later turn asks for it again;
//   - a failed key comes back after a jittered delay that doubles up to a cap, and that success or a new
//     change resets;
//   - a change overtakes new keys, and those overtake backfills and retries, but none starves another;
//   - a quarter of the workers, rounded down, start calls only while a change waits;
//   - it starts no more workers than it has had calls at once.
package deliverer

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
)

const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = time.Minute
	// maxJitter is the share that may be taken off a retry's delay. Taking off keeps the cap exact.
	maxJitter = 0.25
)

// Deliverer schedules keys of type K. Its methods may be called from any goroutine, before Run too.
type Deliverer[K comparable] struct {
	clock   clock.WithDelayedExecution
	order   *priorityQueue[K]
	queue   workqueue.TypedInterface[K]
	backoff workqueue.TypedRateLimiter[K]
	// room tells Run that it may be able to start another call.
	room chan struct{}

	// mu is never held across a call to the clock, which may run callbacks under a lock of its own.
	mu sync.Mutex
	// due holds each waiting request's earliest time. A timer whose time is no longer here does nothing.
	due    map[request[K]]time.Time
	random *rand.Rand
}

// request is a key that is to join a line. An urgent one keeps its time although a bulk one comes first.
type request[K comparable] struct {
	key  K
	line priority
}

// New returns a Deliverer that takes its time from c, and seeds its jitter from it too, so that a run on
// a fake clock can be repeated. It starts no goroutine.
func New[K comparable](c clock.WithDelayedExecution) *Deliverer[K] {
	order := &priorityQueue[K]{}
	return &Deliverer[K]{
		clock:   c,
		order:   order,
		queue:   workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[K]{Queue: order}),
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, lastRetry),
		room:    make(chan struct{}, 1),
		due:     map[request[K]]time.Time{},
		random:  rand.New(rand.NewPCG(uint64(c.Now().UnixNano()), 0)),
	}
}

// Deliver asks for key now because something about it changed. It goes ahead of all else and resets
// the key's backoff.
func (d *Deliverer[K]) Deliver(key K) {
	d.backoff.Forget(key)
	d.add(key, urgent)
}

// DeliverNew is Deliver for something that has just come to be. Those often come by the thousand, so changes
// overtake them.
func (d *Deliverer[K]) DeliverNew(key K) {
	d.backoff.Forget(key)
	d.add(key, fresh)
}

// Backfill asks for key as part of a bulk of work that changes may overtake.
func (d *Deliverer[K]) Backfill(key K) {
	d.add(key, bulk)
}

// DeliverAfter asks for key once delay has passed, and then ahead of backfills.
func (d *Deliverer[K]) DeliverAfter(key K, delay time.Duration) {
	d.after(request[K]{key, urgent}, delay)
}

// BackfillAfter is Backfill once delay has passed.
func (d *Deliverer[K]) BackfillAfter(key K, delay time.Duration) {
	d.after(request[K]{key, bulk}, delay)
}

// Len returns the number of keys that are due and wait for a worker.
func (d *Deliverer[K]) Len() int {
	return d.queue.Len()
}

// Run calls handle for up to workers keys at once, and retries a key for which it returns an error. When ctx
// ends, Run drops what still waits and returns once every call has. It may be called once.
func (d *Deliverer[K]) Run(ctx context.Context, workers int, handle func(context.Context, K) error) {
	d.RunIn(ctx, &Pool{Size: workers}, workers, handle)
}

// RunIn is Run with no more calls at once than its share of pool.
func (d *Deliverer[K]) RunIn(ctx context.Context, pool *Pool, workers int, handle func(context.Context, K) error) {
	context.AfterFunc(ctx, func() {
		d.queue.ShutDown()
		d.wake()
	})
	var working sync.WaitGroup
	defer working.Wait()
	keys := make(chan K)
	defer close(keys)
	c := &crew{pool: pool, workers: workers}
	for started := 0; ctx.Err() == nil; {
		if d.queue.Len() == 0 || !c.hasRoom(d.order.hasUrgent()) {
			<-d.room
			continue
		}
		key, shutDown := d.take()
		if shutDown || ctx.Err() != nil {
			return
		}
		if c.begin() > started {
			started++
			working.Go(func() {
				for key := range keys {
					d.call(ctx, key, handle)
					c.end()
					d.wake()
				}
			})
		}
		keys <- key
	}
}

func (d *Deliverer[K]) wake() {
	select {
	case d.room <- struct{}{}:
	default:
	}
}

// take settles the next key's requests as it leaves the queue, so that no timer asks for it again in between.
// The queue must not be empty.
func (d *Deliverer[K]) take() (key K, shutDown bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	key, shutDown = d.queue.Get()
	delete(d.due, request[K]{key, urgent})
	delete(d.due, request[K]{key, bulk})
	return key, shutDown
}

func (d *Deliverer[K]) call(ctx context.Context, key K, handle func(context.Context, K) error) {
	defer d.queue.Done(key)
	if err := handle(ctx, key); err != nil {
		d.BackfillAfter(key, d.jitter(d.backoff.When(key)))
	} else {
		d.backoff.Forget(key)
	}
}

func (d *Deliverer[K]) jitter(delay time.Duration) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Duration(float64(delay) * (1 - maxJitter*d.random.Float64()))
}

func (d *Deliverer[K]) add(key K, line priority) {
	if line != bulk {
		d.order.promote(key, line)
	}
	d.queue.Add(key)
	d.wake()
}

func (d *Deliverer[K]) after(r request[K], delay time.Duration) {
	if delay <= 0 {
		d.add(r.key, r.line)
		return
	}
	at := d.clock.Now().Add(delay)
	if !d.setDue(r, at) {
		return
	}
	d.clock.AfterFunc(delay, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.due[r].Equal(at) {
			// The timer of a request that was settled may be set for this same time.
			delete(d.due, r)
			d.add(r.key, r.line)
		}
	})
}

// setDue reports whether at became the request's earliest time.
func (d *Deliverer[K]) setDue(r request[K], at time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if due, waiting := d.due[r]; waiting && !at.Before(due) {
		return false
	}
	d.due[r] = at
	return true
}
