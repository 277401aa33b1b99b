package localfleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
)

// Hang stops the API server with SIGSTOP, or pauses its machine. From its return
// until Resume, the port accepts connections and nothing answers.
func (c *Cluster) Hang() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.apiServer == nil {
		return fmt.Errorf("cluster %s is not running, so it cannot hang: restart it first", c.Name)
	}
	if c.machine != nil {
		return c.machine.Pause()
	}
	if err := c.apiServer.suspend(); err != nil {
		return fmt.Errorf("cluster %s: stopping kube-apiserver: %w", c.Name, err)
	}
	return nil
}

// Resume undoes Hang. It does nothing to a cluster that is not hung.
func (c *Cluster) Resume() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.apiServer == nil {
		return nil
	}
	if c.machine != nil {
		return c.machine.Resume()
	}
	if err := c.apiServer.Signal(syscall.SIGCONT); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("cluster %s: resuming kube-apiserver: %w", c.Name, err)
	}
	return nil
}

// Kill ends the cluster's servers with SIGKILL. From its return until Restart
// or Rebuild, the port refuses connections.
func (c *Cluster) Kill() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stop()
}

// Restart kills the cluster if it runs, and returns once it is ready again with
// the same port, credentials and data. When it fails, the cluster is left killed.
func (c *Cluster) Restart(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.start(ctx)
}

// Rebuild is Restart without the data: the cluster comes back empty, and its
// kube-system namespace has a new UID.
func (c *Cluster) Rebuild(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.etcdPrefix = newEtcdPrefix(c.Name)
	return c.start(ctx)
}

// StopControllers ends the controller manager until Restart or Rebuild, so that
// a test can fill the cluster without it reacting to every object.
func (c *Cluster) StopControllers() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.controllerManager != nil {
		c.controllerManager.Kill()
		c.controllerManager = nil
	}
}
