package runner

import (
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
	crashes := make(chan time.Duration)
	s.crashes[name] = crashes
	flags = slices.Concat(flags, probeFlags, []string{"--leader-elect=false", "--http-address=", "-v=2"})
	s.keepRunning(func() error {
		for again := false; ; again = true {
			process, err := localfleet.StartProcess(filepath.Join(s.Dir, name+".log"), filepath.Join(s.BinDir, name), flags...)
			if err != nil {
				return err
			}
			rest, began := time.Second, time.Now()
			select {
			case <-s.ctx.Done():
			case rest = <-crashes:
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
			if err := s.pause(rest); err != nil {
				return err
			}
		}
	})
}

func (s *Runner) crash(name string, d time.Duration) error {
	select {
	case <-s.ctx.Done():
	case s.crashes[name] <- d:
	}
	return s.pause(d)
}
