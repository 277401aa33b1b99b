package cli

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/atoll-federation/atoll/util/text"
)

const (
	// redrawPeriod is how often the progress line is redrawn on a terminal.
	redrawPeriod = 250 * time.Millisecond
	// If standard error is not a terminal, the first line is written after logDelay, and then one every logPeriod.
	logDelay  = 3 * time.Second
	logPeriod = 10 * time.Second
	// pollPeriod is how often Await checks its condition.
	pollPeriod = 200 * time.Millisecond
)

// Progress shows on standard error that an operation is running. An operation that ends quickly shows nothing.
type Progress struct {
	message     atomic.Pointer[string]
	stop, ended chan struct{}
}

// Progress shows message until Done is called. Only one Progress may be active at a time.
func (e *Env) Progress(message string) *Progress {
	p := &Progress{stop: make(chan struct{}), ended: make(chan struct{})}
	p.message.Store(&message)
	go e.showProgress(p)
	return p
}

// showProgress draws p periodically until it is stopped.
func (e *Env) showProgress(p *Progress) {
	defer close(p.ended)
	start := time.Now()
	onTerminal := IsTerminal(e.Err)
	delay, period := logDelay, logPeriod
	if onTerminal {
		delay, period = 2*redrawPeriod, redrawPeriod
	}
	for {
		select {
		case <-time.After(delay):
			elapsed := time.Since(start).Truncate(time.Second)
			e.drawProgress(fmt.Sprintf("%s (%s)", Line(*p.message.Load()), elapsed), onTerminal)
			delay = period
		case <-p.stop:
			e.mu.Lock()
			defer e.mu.Unlock()
			e.eraseProgress()
			return
		}
	}
}

// Set replaces the message. It is safe for concurrent use.
func (p *Progress) Set(format string, args ...any) {
	p.message.Store(new(fmt.Sprintf(format, args...)))
}

// Done stops the Progress and erases its line from the terminal. It must be called exactly once.
func (p *Progress) Done() {
	close(p.stop)
	<-p.ended
}

func (e *Env) drawProgress(line string, onTerminal bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !onTerminal {
		fmt.Fprintln(e.Err, line)
		return
	}
	// Truncate the line to the terminal's width, because a line that wraps can't be erased.
	if columns, _ := Size(e.Err); columns > len("...")+1 {
		line = text.Line(line, columns-1)
	}
	e.eraseProgress()
	fmt.Fprint(e.Err, line)
	e.progressShown = true
}

// eraseProgress erases the progress line, if one is shown. The caller must hold mu.
func (e *Env) eraseProgress() {
	if e.progressShown {
		fmt.Fprint(e.Err, "\r\x1b[K")
		e.progressShown = false
	}
}

// Permanent wraps an error that waiting will not resolve, so that Await returns it immediately.
func Permanent(err error) error {
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Await calls check until it returns nil, and shows its latest error as progress. After the timeout, Await returns that
// error. The timeout never interrupts check, so the error always gives the real cause.
func (e *Env) Await(ctx context.Context, what string, timeout time.Duration, check func() error) error {
	progress := e.Progress("Waiting for " + what)
	defer progress.Done()
	deadline := time.Now().Add(timeout)
	for {
		err := check()
		if _, permanent := errors.AsType[permanentError](err); err == nil || permanent {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting for %s after %s: %w", what, timeout, err)
		}
		progress.Set("Waiting for %s: %v", what, err)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollPeriod):
		}
	}
}
