package dockerfleet

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// docker runs Docker's client and returns its output. It takes no context, because the engine would finish the work of
// a killed client, and so could create something after the clean-up.
func docker(args ...string) (string, error) {
	return testbed.Output(dockerCommand(context.Background(), args...))
}

func dockerCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of the reach of Ctrl-C
	return cmd
}

// each runs a command on some containers, if there are any.
func each(containers []string, command ...string) error {
	if len(containers) == 0 {
		return nil
	}
	_, err := docker(append(command, containers...)...)
	return err
}

// listContainers returns the names of the containers that match all filters.
func listContainers(filters ...string) ([]string, error) {
	args := []string{"ps", "--all", "--format", "{{.Names}}"}
	for _, filter := range filters {
		args = append(args, "--filter", filter)
	}
	names, err := docker(args...)
	return strings.Fields(names), err
}

// containerIP returns the address of a running container on a network.
func containerIP(container, network string) (string, error) {
	return docker("inspect", "--format", fmt.Sprintf("{{(index .NetworkSettings.Networks %q).IPAddress}}", network), container)
}
