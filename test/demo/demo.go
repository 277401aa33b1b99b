package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/atoll-federation/atoll/federation/client/clientset"
	"github.com/atoll-federation/atoll/test/internal/webui"
	"github.com/atoll-federation/atoll/test/localfleet"
)

const logTailLines = 25

// demo is what the steps have started so far. A field is nil until its step has set it.
type demo struct {
	// abort ends the tour, or the wait after it, with a cause.
	abort context.CancelCauseFunc

	// bin is the directory of the binaries.
	bin      string
	platform platform
	fleet    *localfleet.Fleet
	host     clientset.Interface
	members  []member
	ui       *webui.Server

	// acted is when the latest action began. The times on screen count from it.
	acted time.Time
}

func (d *demo) tour(ctx context.Context) error {
	steps := []struct {
		title string
		run   func(context.Context) error
	}{
		{"Start a host and three members", d.startFleet},
		{"Install Atoll", d.install},
		{"Join the members", d.join},
		{"Federate namespaces", d.federate},
		{"Serve the web page", d.serveUI},
		{"Plan an edit, and make it", d.editProfile},
		{"Repair drift", d.repairDrift},
		{"Hang a member", d.hangMember},
		{"Let it catch up", d.resumeMember},
		{"Run an application", d.runApplication},
		{"Break it in one member", d.breakApplication},
		{"Stage a change", d.stageChange},
		{"Roll back a bad change", d.rollBackChange},
	}

	fmt.Println("Atoll keeps what you declare on one Kubernetes cluster, the host, in many others, the members.")
	fmt.Println("This tour runs real API servers on 127.0.0.1. Each \"ok\" is a check that passed, with the time")
	fmt.Println("since the action before it began.")
	began := time.Now()
	for i, step := range steps {
		fmt.Printf("\n== %d/%d. %s\n\n", i+1, len(steps), step.title)
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("step %d (%s): %w", i+1, step.title, err)
		}
	}
	fmt.Printf("\nEvery step passed. The tour took %s.\n", since(began))
	return nil
}

// act describes an action that isn't a command, and resets the timer.
func (d *demo) act(format string, args ...any) {
	say(format, args...)
	d.acted = time.Now()
}

// reportFailure must precede close, which removes the logs.
func (d *demo) reportFailure(err error) {
	fmt.Fprintf(os.Stderr, "\nFAILED: %v\n", err)
	if d.fleet != nil {
		d.platform.printLogs()
	}
}

func logTail(log string) string {
	lines := strings.Split(strings.TrimRight(log, "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}

func (d *demo) close() error {
	if d.fleet == nil {
		return nil
	}
	if d.ui != nil {
		d.ui.Kill()
	}
	if err := d.platform.close(); err != nil {
		return err
	}
	fmt.Printf("\nStopped everything and removed %s.\n", d.fleet.Dir)
	return nil
}

func say(format string, args ...any) {
	fmt.Printf(format+"\n", args...)
}

func since(t time.Time) string {
	return fmt.Sprintf("%.2fs", time.Since(t).Seconds())
}
