package deliverer

import (
	"container/list"
	"sync"
)

// maxOvertakes is how many keys of one line in a row may go ahead of a key that waits in a lower one.
const maxOvertakes = 8

// priority names a line. Keys that nobody has promoted are bulk.
type priority uint8

const (
	bulk priority = iota
	fresh
	urgent
)

// priorityQueue is a workqueue.Queue with a line for each priority, which is first in, first out.
type priorityQueue[K comparable] struct {
	// mu is taken under the workqueue's lock, but for promote.
	mu    sync.Mutex
	lines [urgent + 1]line
	// places is nil while it would be empty, since a map keeps the memory of the largest backlog.
	places map[K]place
}

type line struct {
	list.List
	overtakes int
}

// place is where a key waits, if element is set, and the line that it has been promoted to.
type place struct {
	element  *list.Element
	in, owed priority
}

// promote gives key at least priority p from its next Push or Touch until it is popped.
func (q *priorityQueue[K]) promote(key K, p priority) {
	q.mu.Lock()
	defer q.mu.Unlock()
	at := q.places[key]
	at.owed = max(at.owed, p)
	q.set(key, at)
}

func (q *priorityQueue[K]) set(key K, at place) {
	if q.places == nil {
		q.places = map[K]place{}
	}
	q.places[key] = at
}

func (q *priorityQueue[K]) Push(key K) {
	q.Touch(key)
}

func (q *priorityQueue[K]) Touch(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	at := q.places[key]
	if at.element != nil {
		if at.in == at.owed {
			return
		}
		q.lines[at.in].Remove(at.element)
	}
	at.element, at.in = q.lines[at.owed].PushBack(key), at.owed
	q.set(key, at)
}

func (q *priorityQueue[K]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.upTo(urgent)
}

func (q *priorityQueue[K]) hasUrgent() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lines[urgent].Len() > 0
}

// upTo counts the keys that wait with at most priority p.
func (q *priorityQueue[K]) upTo(p priority) (n int) {
	for i := range p + 1 {
		n += q.lines[i].Len()
	}
	return n
}

func (q *priorityQueue[K]) Pop() K {
	q.mu.Lock()
	defer q.mu.Unlock()
	next := q.nextLine()
	key := next.Remove(next.Front()).(K)
	if delete(q.places, key); len(q.places) == 0 {
		q.places = nil
	}
	return key
}

func (q *priorityQueue[K]) nextLine() *line {
	for p := urgent; p > bulk; p-- {
		switch l := &q.lines[p]; {
		case q.upTo(p-1) == 0:
			l.overtakes = 0
			return l
		case l.Len() > 0 && l.overtakes < maxOvertakes:
			l.overtakes++
			return l
		default:
			l.overtakes = 0
		}
	}
	return &q.lines[bulk]
}
