//go:build !unix

package credentials

import "os/exec"

// runInProcessGroup only runs the command, because this system has no process groups.
func runInProcessGroup(cmd *exec.Cmd) error {
	return cmd.Run()
}
