package dockerfleet

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// reapScript waits for the end of its input. Then it removes the containers and networks with a label, and the images
// of a repository. It tries again, since a client that outlived the fleet's process may have created one more.
const reapScript = `
trap '' PIPE
read -r line
for attempt in 1 2 3; do
	docker ps --all --quiet --filter "label=$1" | xargs -r docker rm --force &&
		docker network ls --quiet --filter "label=$1" | xargs -r docker network rm &&
		docker image ls --format '{{.Repository}}:{{.Tag}}' "$2/*" | xargs -r docker image rm &&
		exit 0
done
exit 1`

// reaper is a process that removes what a fleet has created in the engine: on request, or when this process ends.
type reaper struct {
	cmd    *exec.Cmd
	input  io.Closer
	stderr strings.Builder
}

func startReaper(label string, images testbed.Images) (*reaper, error) {
	r := &reaper{cmd: exec.Command("/bin/sh", "-c", reapScript, "reaper", label, string(images))}
	r.cmd.Stderr = &r.stderr
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of the reach of the terminal's signals
	var err error
	if r.input, err = r.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	return r, r.cmd.Start()
}

// run returns once everything is removed.
func (r *reaper) run() error {
	_ = r.input.Close()
	if err := r.cmd.Wait(); err != nil {
		return fmt.Errorf("removing the fleet's containers, networks and images: %w\n%s", err, r.stderr.String())
	}
	return nil
}
