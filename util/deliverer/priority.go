package deliverer

import (
	"container/list"
	"sync"
)

// maxOvertakes is how many consecutive keys of one priority may be taken while a key with a lower priority waits.
const maxOvertakes = 8

// priority determines the order in which keys are taken. A key has low priority unless it is promoted.
type priority uint8

const (
	// low is for backfills and retries.
	low priority = iota
	// normal is for new objects.
	normal
	// high is for changes.
	high
)

// priorityQueue is a workqueue.Queue with one FIFO for each priority.
type priorityQueue[K comparable] struct {
	// mu is needed because promote and hasHigh are called without the workqueue's lock.
	mu    sync.Mutex
	fifos [high + 1]fifo
	// entries is set to nil when it becomes empty, because a map never releases the memory of its largest size.
	entries map[K]entry
}

// fifo contains the waiting keys of one priority.
type fifo struct {
	list.List
	// overtakes counts the consecutive keys taken from this FIFO while a key with a lower priority was waiting.
	overtakes int
}

// entry is the state of one key.
type entry struct {
	// element is the key's position in its FIFO. It is nil if the key is not waiting.
	element *list.Element
	// current is the priority of the FIFO that contains element.
	current priority
	// promoted is the priority that the next Push or Touch gives the key.
	promoted priority
}

// promote raises the priority of key to at least p. It takes effect at the next Push or Touch, and lasts until Pop.
func (q *priorityQueue[K]) promote(key K, p priority) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := q.entries[key]
	e.promoted = max(e.promoted, p)
	q.set(key, e)
}

func (q *priorityQueue[K]) set(key K, e entry) {
	if q.entries == nil {
		q.entries = map[K]entry{}
	}
	q.entries[key] = e
}

func (q *priorityQueue[K]) Push(key K) {
	q.Touch(key)
}

func (q *priorityQueue[K]) Touch(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := q.entries[key]
	if e.element != nil {
		if e.current == e.promoted {
			return
		}
		q.fifos[e.current].Remove(e.element)
	}
	e.element = q.fifos[e.promoted].PushBack(key)
	e.current = e.promoted
	q.set(key, e)
}

func (q *priorityQueue[K]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lenUpTo(high)
}

func (q *priorityQueue[K]) hasHigh() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.fifos[high].Len() > 0
}

// lenUpTo returns the number of waiting keys with priority p or lower.
func (q *priorityQueue[K]) lenUpTo(p priority) (n int) {
	for i := range p + 1 {
		n += q.fifos[i].Len()
	}
	return n
}

func (q *priorityQueue[K]) Pop() K {
	q.mu.Lock()
	defer q.mu.Unlock()
	next := q.nextFIFO()
	key := next.Remove(next.Front()).(K)
	delete(q.entries, key)
	if len(q.entries) == 0 {
		q.entries = nil
	}
	return key
}

// nextFIFO returns the FIFO from which to take the next key.
func (q *priorityQueue[K]) nextFIFO() *fifo {
	for p := high; p > low; p-- {
		switch f := &q.fifos[p]; {
		case q.lenUpTo(p-1) == 0:
			f.overtakes = 0
			return f
		case f.Len() > 0 && f.overtakes < maxOvertakes:
			f.overtakes++
			return f
		default:
			f.overtakes = 0
		}
	}
	return &q.fifos[low]
}
