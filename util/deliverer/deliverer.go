// Package deliverer is a work queue with priorities, delays and retries. It calls a handler for each key.
//
// It guarantees that:
//   - a key is never handled by two workers at once. A key that is requested while it is being handled is handled
//     again afterwards;
//   - requests for the same key are merged, and the earliest time wins. When a worker takes a key, all earlier requests
//     for it are cancelled, including delayed ones. A handler that needs a later call must request it again;
//   - a failed key is retried with capped exponential backoff and jitter. A success or a new change resets the backoff;
//   - changes have the highest priority, then new keys, then backfills and retries. No priority starves another;
//   - a quarter of the workers, rounded down, is reserved: they start a call only while a change is waiting;
//   - worker goroutines are started on demand, so there are never more than the peak number of concurrent calls;
//   - a key has at most two timers, and none after Run has returned.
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
	initialRetryDelay = 250 * time.Millisecond
	maxRetryDelay     = time.Minute
	// maxJitter is the largest fraction by which a retry's delay is shortened. Jitter never lengthens a delay, so
	// maxRetryDelay is a strict limit.
	maxJitter = 0.25
)

// Deliverer schedules keys of type K. Its methods are safe for concurrent use, and can be called before Run.
type Deliverer[K comparable] struct {
	clock clock.WithDelayedExecution
	// order is the storage of queue. It determines the order in which keys are taken.
	order   *priorityQueue[K]
	queue   workqueue.TypedInterface[K]
	backoff workqueue.TypedRateLimiter[K]
	// wakeup notifies Run that it may be able to start another call.
	wakeup chan struct{}

	// mu guards the fields below. It must not be held during a call to the clock or a timer. A fake clock runs
	// callbacks while it holds its own lock, and the callbacks take mu.
	mu sync.Mutex
	// delayed contains the requests that are not due yet.
	delayed map[request[K]]*delayedRequest
	// stopped is true once Run has ended. No timers are started after that.
	stopped bool
	random  *rand.Rand
}

// request is a key that will be added with a priority. The priority is part of its identity, so that a delayed change
// can still promote a key that an earlier delayed backfill has added.
type request[K comparable] struct {
	key      K
	priority priority
}

// delayedRequest is the state of a request that is not due yet.
type delayedRequest struct {
	due time.Time
	// timer is nil until the clock has returned it. It is set with mu held, and only while the request is in
	// Deliverer.delayed, so whoever removes the request from that map can read it without the lock.
	timer clock.Timer
}

// stop stops the timer of a request that has been removed from Deliverer.delayed. r may be nil. The caller must not
// hold mu.
func (r *delayedRequest) stop() {
	if r != nil && r.timer != nil {
		r.timer.Stop()
	}
}

// New returns a Deliverer that uses the clock c. It also seeds the jitter from c, so that a run with a fake clock is
// repeatable. It starts no goroutine.
func New[K comparable](c clock.WithDelayedExecution) *Deliverer[K] {
	order := &priorityQueue[K]{}
	return &Deliverer[K]{
		clock:   c,
		order:   order,
		queue:   workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[K]{Queue: order}),
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[K](initialRetryDelay, maxRetryDelay),
		wakeup:  make(chan struct{}, 1),
		delayed: map[request[K]]*delayedRequest{},
		random:  rand.New(rand.NewPCG(uint64(c.Now().UnixNano()), 0)),
	}
}

// Deliver requests key now because its object has changed. It has the highest priority, and resets the key's backoff.
func (d *Deliverer[K]) Deliver(key K) {
	d.backoff.Forget(key)
	d.add(key, high)
}

// DeliverNew is like Deliver, but for a new object. New objects often arrive in thousands, so they have a lower
// priority than changes.
func (d *Deliverer[K]) DeliverNew(key K) {
	d.backoff.Forget(key)
	d.add(key, normal)
}

// Backfill requests key as part of a bulk operation. It has the lowest priority.
func (d *Deliverer[K]) Backfill(key K) {
	d.add(key, low)
}

// DeliverAfter requests key after delay, with the priority of a change.
func (d *Deliverer[K]) DeliverAfter(key K, delay time.Duration) {
	d.after(request[K]{key, high}, delay)
}

// BackfillAfter requests key after delay, with the priority of a backfill.
func (d *Deliverer[K]) BackfillAfter(key K, delay time.Duration) {
	d.after(request[K]{key, low}, delay)
}

// Len returns the number of keys that are due and wait for a worker.
func (d *Deliverer[K]) Len() int {
	return d.queue.Len()
}

// Run calls handle for up to workers keys concurrently, and retries a key if handle returns an error. When ctx ends,
// Run drops the waiting keys, and returns after all calls have returned. It must be called at most once.
func (d *Deliverer[K]) Run(ctx context.Context, workers int, handle func(context.Context, K) error) {
	d.RunIn(ctx, &Pool{Size: workers}, workers, handle)
}

// RunIn is like Run, but also limits the concurrent calls to this Deliverer's share of pool.
func (d *Deliverer[K]) RunIn(ctx context.Context, pool *Pool, workers int, handle func(context.Context, K) error) {
	context.AfterFunc(ctx, func() {
		d.queue.ShutDown()
		d.wake()
	})
	var wg sync.WaitGroup
	defer wg.Wait()
	defer d.stopTimers()
	keys := make(chan K)
	defer close(keys)
	group := &workerGroup{pool: pool, workers: workers}
	started := 0
	for ctx.Err() == nil {
		if d.queue.Len() == 0 || !group.hasCapacity(d.order.hasHigh()) {
			<-d.wakeup
			continue
		}
		key, shutDown := d.take()
		if shutDown || ctx.Err() != nil {
			return
		}
		if group.begin() > started {
			started++
			wg.Go(func() {
				for key := range keys {
					d.call(ctx, key, handle)
					group.end()
					d.wake()
				}
			})
		}
		keys <- key
	}
}

func (d *Deliverer[K]) wake() {
	select {
	case d.wakeup <- struct{}{}:
	default:
	}
}

// take removes the next key from the queue, which must not be empty. It cancels the key's delayed requests under the
// same lock, so that no timer can add the key again in between.
func (d *Deliverer[K]) take() (key K, shutDown bool) {
	d.mu.Lock()
	key, shutDown = d.queue.Get()
	change := d.removeDelayed(request[K]{key, high})
	backfill := d.removeDelayed(request[K]{key, low})
	d.mu.Unlock()

	change.stop()
	backfill.stop()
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

func (d *Deliverer[K]) add(key K, p priority) {
	if p != low {
		d.order.promote(key, p)
	}
	d.queue.Add(key)
	d.wake()
}

// after adds a request's key to the queue after delay, unless the same request is already due no later than that.
func (d *Deliverer[K]) after(r request[K], delay time.Duration) {
	if delay <= 0 {
		d.add(r.key, r.priority)
		return
	}
	state := &delayedRequest{due: d.clock.Now().Add(delay)}
	replaced, stored := d.storeDelayed(r, state)
	if !stored {
		return
	}
	replaced.stop()
	timer := d.clock.AfterFunc(delay, func() { d.onTimer(r, state) })
	if !d.setTimer(r, state, timer) {
		timer.Stop()
	}
}

// storeDelayed stores state if it is due earlier than the request's current state, which it returns.
func (d *Deliverer[K]) storeDelayed(r request[K], state *delayedRequest) (replaced *delayedRequest, stored bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	current := d.delayed[r]
	if d.stopped || current != nil && !state.due.Before(current.due) {
		return nil, false
	}
	d.delayed[r] = state
	return current, true
}

// setTimer records the timer of a request. It returns false if the request was removed while the timer was created.
func (d *Deliverer[K]) setTimer(r request[K], state *delayedRequest, timer clock.Timer) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.delayed[r] != state {
		return false
	}
	state.timer = timer
	return true
}

// onTimer adds the key of a request that has become due. It does nothing if the request was cancelled or replaced too
// late to stop its timer. It must not call the clock.
func (d *Deliverer[K]) onTimer(r request[K], state *delayedRequest) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.delayed[r] == state {
		delete(d.delayed, r)
		d.add(r.key, r.priority)
	}
}

// removeDelayed removes a request and returns its state, or nil if there is none. The caller must hold mu.
func (d *Deliverer[K]) removeDelayed(r request[K]) *delayedRequest {
	state := d.delayed[r]
	delete(d.delayed, r)
	return state
}

// stopTimers cancels all delayed requests, and prevents new ones.
func (d *Deliverer[K]) stopTimers() {
	d.mu.Lock()
	delayed := d.delayed
	d.delayed = nil
	d.stopped = true
	d.mu.Unlock()

	for _, state := range delayed {
		state.stop()
	}
}
