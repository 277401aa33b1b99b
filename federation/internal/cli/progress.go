package cli

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/atoll-federation/atoll/util/text"
)

const (
	// A terminal's line is drawn anew at each redraw. A log gets one after quietStart, and then one each logPeriod.
	redraw     = 250 * time.Millisecond
	quietStart = 3 * time.Second
	logPeriod  = 10 * time.Second
)

// Progress shows on standard error that something is under way. Work that ends quickly shows nothing.
type Progress struct {
	what        atomic.Pointer[string]
	stop, ended chan struct{}
}

// Progress starts showing what, until Done is called. Show one at a time.
func (e *Env) Progress(what string) *Progress {
	p := &Progress{stop: make(chan struct{}), ended: make(chan struct{})}
	p.what.Store(&what)
	go func() {
		defer close(p.ended)
		began, onTerminal := time.Now(), IsTerminal(e.Err)
		first, period := quietStart, logPeriod
		if onTerminal {
			first, period = 2*redraw, redraw
		}
		for wait := first; ; wait = period {
			select {
			case <-time.After(wait):
				e.drawProgress(fmt.Sprintf("%s (%s)", Line(*p.what.Load()), time.Since(began).Truncate(time.Second)), onTerminal)
			case <-p.stop:
				e.mu.Lock()
				defer e.mu.Unlock()
				e.eraseProgress()
				return
			}
		}
	}()
	return p
}

// Set replaces what is shown. It is safe for concurrent use.
func (p *Progress) Set(format string, args ...any) {
	p.what.Store(new(fmt.Sprintf(format, args...)))
}

// Done must be called once. It leaves a terminal as it was.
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
	// A line that wraps can't be erased.
	if columns, _ := Size(e.Err); columns > len("...")+1 {
		line = text.Line(line, columns-1)
	}
	e.eraseProgress()
	fmt.Fprint(e.Err, line)
	e.spinning = true
}

// eraseProgress needs the lock held.
func (e *Env) eraseProgress() {
	if e.spinning {
		fmt.Fprint(e.Err, "\r\x1b[K")
		e.spinning = false
	}
}
