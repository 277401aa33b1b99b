package dockerfleet

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// reapScript waits for the end of its input. Then it removes the containers and networks with a label, and the images
// of a repository. The second pass is for what a client that outlived the fleet's process has created meanwhile.
const reapScript = `
reap() {
	docker ps --all --quiet --filter "label=$1" | xargs -r docker rm --force &&
		docker network ls --quiet --filter "label=$1" | xargs -r docker network rm &&
		docker image ls --format '{{.Repository}}:{{.Tag}}' "$2/*" | xargs -r docker image rm
}
read -r line
reap "$@" 2>/dev/null
sleep 1
reap "$@"`

// reaper is a process that removes what a fleet has created in the engine: on request, or when this process ends.
type reaper struct {
	cmd    *exec.Cmd
	input  *os.File
	stderr strings.Builder
}

func startReaper(label string, images testbed.Images) (*reaper, error) {
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	r := &reaper{cmd: exec.Command("/bin/sh", "-c", reapScript, "reaper", label, string(images)), input: input}
	r.cmd.Stdin, r.cmd.Stderr = stdin, &r.stderr
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of the reach of the terminal's signals
	return r, r.cmd.Start()
}

// waitFor makes the reaper wait until cmd, which has not started yet, and its children have ended too.
func (r *reaper) waitFor(cmd *exec.Cmd) {
	cmd.ExtraFiles = append(cmd.ExtraFiles, r.input)
}

// run returns once everything is removed.
func (r *reaper) run() error {
	_ = r.input.Close()
	if err := r.cmd.Wait(); err != nil {
		return fmt.Errorf("removing the fleet's containers, networks and images: %w\n%s", err, r.stderr.String())
	}
	return nil
}
