package localfleet

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"time"
)

const (
	// startTimeout is generous: a start takes seconds on an idle machine.
	startTimeout = 3 * time.Minute
	checkTimeout = 10 * time.Second
	checkPeriod  = 100 * time.Millisecond
)

var errClosed = errors.New("the fleet is closed")

// servers owns the processes of a fleet. None starts after close.
type servers struct {
	mu      sync.Mutex
	closed  bool
	started []*Process
}

// start runs a server and returns once ready succeeds. It leaves no process
// behind when it fails.
func (s *servers) start(
	ctx context.Context, logPath, binary string, args []string, ready func(context.Context) error,
) (*Process, error) {
	p, err := s.launch(logPath, binary, args)
	if err != nil {
		return nil, err
	}
	if err := await(ctx, p, ready); err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}

func (s *servers) launch(logPath, binary string, args []string) (*Process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	cmd := exec.Command(binary, args...)
	// GOGC=400 uses a third more memory, and saves a quarter of the CPU time.
	cmd.Env = append([]string{"GOGC=400"}, cmd.Environ()...)
	p, err := startCommand(logPath, cmd)
	if err != nil {
		return nil, err
	}
	s.started = append(s.started, p)
	return p, nil
}

func (s *servers) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	var wg sync.WaitGroup
	for _, p := range s.started {
		wg.Go(p.Kill)
	}
	wg.Wait()
}

// await repeats check until it succeeds, and gives up at once if server ends.
func await(ctx context.Context, server *Process, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		checkCtx, cancelCheck := context.WithTimeout(ctx, checkTimeout)
		err := check(checkCtx)
		cancelCheck()
		if err == nil {
			return nil
		}
		select {
		case <-server.Done():
			return server.failure(fmt.Errorf("ended (%s) before it was ready", server.cmd.ProcessState))
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) {
				return ctx.Err()
			}
			return server.failure(fmt.Errorf("was not ready in time (%w): %w", ctx.Err(), err))
		case <-time.After(checkPeriod):
		}
	}
}
