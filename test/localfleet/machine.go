package localfleet

import (
	"context"
	"net"
)

// Machine runs one cluster's API server on a network of its own, as a container does.
type Machine interface {
	// IPs returns the addresses at which pods reach the API server. Its certificate names them.
	IPs() []net.IP
	// Command returns the command line that runs a static binary on the machine, and ends when that does.
	Command(binary string, args []string) []string
	// Kill ends that binary if it runs, whether or not the machine is paused. Killing the command does not.
	Kill() error
	// Pause freezes everything on the machine until Resume.
	Pause() error
	// Resume does nothing to a machine that is not paused.
	Resume() error
}

// MachineSpec says what a Machine must provide.
type MachineSpec struct {
	Cluster string
	// Dir must be at the same path on the machine, and writable.
	Dir string
	// Port is that of the API server. The same port of 127.0.0.1 must lead to it.
	Port int
}

// NewMachineFunc creates a Machine. Whoever provides it also removes the machines.
type NewMachineFunc func(context.Context, MachineSpec) (Machine, error)
