// Package rewrite slows down a writer whose writes another process keeps undoing.
//
// A rewrite is a write that has the same content as the writer's last one, so it is needed only because someone else has
// changed the object in between. Two processes that disagree about an object would rewrite it in a hot loop.
//
// The package guarantees that a write with new content is never delayed, and that a rewrite waits at most a minute.
package rewrite

import (
	"time"

	"github.com/golang/glog"
)

const (
	// freeRewrites is how many consecutive rewrites are made without delay.
	freeRewrites = 5
	// The delay before each further rewrite doubles, from minDelay to maxDelay.
	minDelay = time.Second
	maxDelay = time.Minute
	// stablePeriod is how long no rewrite must have been needed for the count to start again.
	stablePeriod = 30 * time.Second
)

// Advice completes a message about an object whose rewrites are delayed.
const Advice = "something keeps undoing Atoll's writes, so they are slowed down; " +
	"check whether another controller-manager or agent runs with other flags"

// Backoff tracks the writes of one object. C identifies their content. The zero value is ready to use. It is not safe
// for concurrent use.
type Backoff[C comparable] struct {
	content C
	// rewrites counts the consecutive writes of content after the first. next is the earliest time for another.
	rewrites int
	next     time.Time
}

// Delay returns how long a write must wait. It is zero if the write may be made now.
func (b *Backoff[C]) Delay(content C, now time.Time) time.Duration {
	if content != b.content {
		return 0
	}
	return max(b.next.Sub(now), 0)
}

// Wrote records a write. It logs a warning that names the object when rewrites begin to be delayed.
func (b *Backoff[C]) Wrote(object string, content C, now time.Time) {
	if content != b.content || now.Sub(b.next) >= stablePeriod {
		*b = Backoff[C]{content: content, next: now}
		return
	}
	b.rewrites++
	b.next = now
	if b.rewrites == freeRewrites {
		glog.Warningf("%s: %s", object, Advice)
	}
	if b.rewrites >= freeRewrites {
		doublings := min(b.rewrites-freeRewrites, 16) // the limit prevents an overflow
		b.next = now.Add(min(minDelay<<doublings, maxDelay))
	}
}
