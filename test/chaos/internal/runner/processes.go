package runner

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/atoll-federation/atoll/test/localfleet"
)

// startUp is longer than a binary's checks at startup can take.
const startUp = 20 * time.Second

// run keeps a binary running until the Runner is closed. Leader election is off, so a new process need not wait for a
// Lease.
func (s *Runner) run(name string, flags ...string) {
	crashes := make(chan func())
	s.crashes[name] = crashes
	flags = slices.Concat(flags, probeFlags, []string{"--leader-elect=false", "--http-address=", "-v=2"})
	s.keepRunning(func() error {
		for again := false; ; again = true {
			process, err := localfleet.StartProcess(filepath.Join(s.Dir, name+".log"), filepath.Join(s.BinDir, name), flags...)
			if err != nil {
				return err
			}
			began := time.Now()
			whileDown := func() { _ = s.pause(time.Second) } // the loop notices the end of the context
			select {
			case <-s.ctx.Done():
			case whileDown = <-crashes:
			case <-process.Done():
				// Status 1 means that a server didn't respond at startup. A panic has status 2.
				if exit, ok := errors.AsType[*exec.ExitError](process.Wait()); !ok || exit.ExitCode() != 1 || !again ||
					time.Since(began) > startUp {
					return fmt.Errorf("the %s has ended by itself (%w): see its log", name, process.Wait())
				}
				s.logf("the %s has exited with status 1, and is started again", name)
				s.count("failed start of the " + name)
			}
			process.Kill()
			whileDown()
			if err := context.Cause(s.ctx); err != nil {
				return err
			}
		}
	})
}

// crash kills a binary, and starts it again once whileDown has returned.
func (s *Runner) crash(name string, whileDown func() error) error {
	result := make(chan error, 1)
	select {
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	case s.crashes[name] <- func() { result <- whileDown() }:
		return <-result
	}
}
