package main

import (
	"context"

	"github.com/atoll-federation/atoll/test/localfleet"
)

// platform is what runs the clusters, Atoll and the application: local processes, or containers.
type platform interface {
	// start returns a running fleet, which close ends.
	start(ctx context.Context, members []string) (*localfleet.Fleet, error)
	close() error

	// install runs atollctl init with some flags, and returns once the controller-manager is ready.
	install(ctx context.Context, flags string) error
	// joinPush and joinPull run a join command with the flags that the platform adds, and start what it installs.
	joinPush(ctx context.Context, m member, command string) error
	joinPull(ctx context.Context, m member, command string) error

	// appImage is the application's image.
	appImage() string
	// breakApp makes the application's pods in a member fail, until undo is called or they are replaced.
	breakApp(ctx context.Context, m member) (undo func(), err error)

	// describe says how pods run, and where their logs are.
	describe() string
	// printLogs writes the end of the logs of the controller-manager and the agent to standard error.
	printLogs()
}
