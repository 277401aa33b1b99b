package deliverer

import (
	"container/list"
	"sync"
)

// maxOvertakes is how many urgent keys in a row may go ahead of a waiting bulk key.
const maxOvertakes = 8

// priorityQueue is a workqueue.Queue of two lines, urgent and bulk, each first in, first out.
type priorityQueue[K comparable] struct {
	// The workqueue's lock guards these.
	urgent, bulk list.List
	inBulk       map[K]*list.Element
	overtakes    int

	mu       sync.Mutex
	promoted map[K]bool
}

func newPriorityQueue[K comparable]() *priorityQueue[K] {
	return &priorityQueue[K]{inBulk: map[K]*list.Element{}, promoted: map[K]bool{}}
}

// promote makes key urgent from its next Push or Touch until it is popped.
func (q *priorityQueue[K]) promote(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.promoted[key] = true
}

func (q *priorityQueue[K]) isPromoted(key K) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.promoted[key]
}

func (q *priorityQueue[K]) Push(key K) {
	if q.isPromoted(key) {
		q.urgent.PushBack(key)
	} else {
		q.inBulk[key] = q.bulk.PushBack(key)
	}
}

func (q *priorityQueue[K]) Touch(key K) {
	if element, ok := q.inBulk[key]; ok && q.isPromoted(key) {
		delete(q.inBulk, key)
		q.urgent.PushBack(q.bulk.Remove(element))
	}
}

func (q *priorityQueue[K]) Len() int {
	return q.urgent.Len() + q.bulk.Len()
}

func (q *priorityQueue[K]) Pop() K {
	line := &q.urgent
	switch {
	case q.bulk.Len() == 0:
		q.overtakes = 0
	case q.urgent.Len() == 0 || q.overtakes == maxOvertakes:
		line, q.overtakes = &q.bulk, 0
	default:
		q.overtakes++
	}
	key := line.Remove(line.Front()).(K)
	delete(q.inBulk, key)

	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.promoted, key)
	return key
}
