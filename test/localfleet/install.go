package localfleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const (
	// completeMarker is written last, so a directory without it is the remains
	// of an interrupted install.
	completeMarker  = ".complete"
	heartbeatPeriod = 30 * time.Second
)

// recipe describes how to install some binaries into the cache.
type recipe struct {
	name     string   // the directory in the cache; it includes the version
	binaries []string // what command leaves in dir/bin
	activity string   // what command does, for the user
	usually  string   // how long it takes
	advice   string   // what to do if it fails
	// command is called while dir does not exist.
	command func(dir string) (*exec.Cmd, error)
}

// install returns the directory that has the binaries, and installs them first if they are missing. Concurrent calls,
// even from different processes, install only once.
func (r recipe) install(ctx context.Context, cache string, progress io.Writer) (string, error) {
	dir := filepath.Join(cache, r.name)
	if !r.isInstalled(dir) {
		if err := r.installLocked(ctx, dir, progress); err != nil {
			return "", fmt.Errorf("installing %s: %w", r.name, err)
		}
	}
	return filepath.Join(dir, "bin"), nil
}

func (r recipe) isInstalled(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, completeMarker))
	return err == nil && r.checkBinaries(dir) == nil
}

func (r recipe) checkBinaries(dir string) error {
	for _, binary := range r.binaries {
		if _, err := exec.LookPath(filepath.Join(dir, "bin", binary)); err != nil {
			return err
		}
	}
	return nil
}

func (r recipe) installLocked(ctx context.Context, dir string, progress io.Writer) error {
	lock, err := r.lock(ctx, dir+".lock", progress)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if r.isInstalled(dir) {
		return nil
	}

	logPath := dir + ".log"
	if err := errors.Join(os.RemoveAll(dir), os.RemoveAll(logPath)); err != nil {
		return err
	}
	report(progress, "%s into %s. This happens once and usually takes %s.", r.activity, dir, r.usually)
	began := time.Now()
	if err := r.run(ctx, dir, logPath, progress); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	report(progress, "Installed %s in %s.", r.name, since(began))
	return os.WriteFile(filepath.Join(dir, completeMarker), nil, 0o600)
}

func (r recipe) run(ctx context.Context, dir, logPath string, progress io.Writer) error {
	cmd, err := r.command(dir)
	if err != nil {
		return err
	}
	p, err := startCommand(logPath, cmd)
	if err != nil {
		return err
	}
	defer p.Kill()
	err = waitWithHeartbeat(ctx, progress, "still installing "+r.name, func() bool {
		select {
		case <-p.Done():
			return true
		default:
			return false
		}
	})
	if err != nil {
		return err
	}
	if err := p.Wait(); err != nil {
		return p.failure(fmt.Errorf("failed (%w): %s", err, r.advice))
	}
	return r.checkBinaries(dir)
}

// lock takes an exclusive lock on path. Closing the file releases it, and so
// does the end of this process.
func (r recipe) lock(ctx context.Context, path string, progress io.Writer) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	var lockErr, waitErr error
	settled := func() bool {
		lockErr = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		return !errors.Is(lockErr, syscall.EWOULDBLOCK)
	}
	if !settled() {
		report(progress, "Waiting for another process to install %s, which usually takes %s.", r.name, r.usually)
		waitErr = waitWithHeartbeat(ctx, progress, "still waiting for "+r.name, settled)
	}
	if err := cmp.Or(waitErr, lockErr); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return file, nil
}

// waitWithHeartbeat polls done until it returns true, and prints message periodically.
func waitWithHeartbeat(ctx context.Context, progress io.Writer, message string, done func() bool) error {
	began, heartbeat := time.Now(), time.Tick(heartbeatPeriod)
	for !done() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-heartbeat:
			report(progress, "  %s (%s)", message, since(began))
		case <-time.After(checkPeriod):
		}
	}
	return nil
}
