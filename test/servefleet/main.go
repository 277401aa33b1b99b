// Servefleet runs a command beside a realistic local fleet, which the command gets as it would get kind's
// clusters: by a kubeconfig and a control command. With -docker the fleet runs pods, and the command gets
// -images REPOSITORY as further arguments.
//
//	servefleet [-docker] COMMAND [ARGUMENT...]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/atoll-federation/atoll/test/internal/dockerfleet"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// controlName is the name of a symlink to this binary. When it runs under that name, it acts as the control command.
// The link is in the same directory as the socket of the process that runs the fleet.
const controlName, socketName = "control", "control.sock"

func main() {
	run := serve
	if filepath.Base(os.Args[0]) == controlName {
		run = control
	}
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "servefleet:", err)
		os.Exit(1)
	}
}

func serve(args []string) error {
	flags := flag.NewFlagSet("servefleet", flag.ExitOnError)
	inDocker := flags.Bool("docker", false, "Run the API servers and the pods as Docker containers.")
	_ = flags.Parse(args)
	command := flags.Args()
	if len(command) == 0 {
		return errors.New("give a command to run, such as go test ./test/e2e")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if !*inDocker {
		fleet, err := testbed.StartLocal(ctx, true)
		if err != nil {
			return err
		}
		return errors.Join(runWithFleet(ctx, fleet, fleet, command), fleet.Close())
	}
	fleet, err := dockerfleet.Start(ctx, testbed.MemberNames, os.Stderr)
	if err != nil {
		return err
	}
	return errors.Join(runWithFleet(ctx, fleet.Local, fleet, append(command, "-images", string(fleet.Images))), fleet.Close())
}

// runWithFleet runs command with a control command that forwards its verbs to provider.
func runWithFleet(ctx context.Context, fleet testbed.Local, provider testbed.Provider, command []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	link := filepath.Join(fleet.Dir, controlName)
	if err := errors.Join(os.Symlink(self, link), rpc.Register(Service{provider})); err != nil {
		return err
	}
	listener, err := net.Listen("unix", filepath.Join(fleet.Dir, socketName))
	if err != nil {
		return err
	}
	go rpc.Accept(listener)

	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	// A signal kills the command with its children. Their temporary files go with the fleet's directory.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Env = append(cmd.Environ(),
		"TMPDIR="+fleet.Dir,
		testbed.KubeconfigVariable+"="+fleet.Kubeconfig(),
		testbed.ControlVariable+"="+link,
		"PATH="+filepath.Dir(fleet.Binaries.Kubectl)+string(filepath.ListSeparator)+os.Getenv("PATH"))
	return cmd.Run()
}

// Service adapts a provider to net/rpc.
type Service struct {
	provider testbed.Provider
}

// Control executes the control command's arguments: a verb, a cluster, and the verb's own arguments.
func (s Service) Control(args []string, result *string) (err error) {
	if len(args) < 2 {
		return errors.New("give a verb and a cluster")
	}
	*result, err = s.provider.Control(context.Background(), testbed.Verb(args[0]), args[1], args[2:]...)
	return err
}

func control(args []string) error {
	client, err := rpc.Dial("unix", filepath.Join(filepath.Dir(os.Args[0]), socketName))
	if err != nil {
		return err
	}
	defer client.Close()
	var result string
	if err := client.Call("Service.Control", args, &result); err != nil {
		return err
	}
	fmt.Println(result)
	return nil
}
