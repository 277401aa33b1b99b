// Package cli contains what the commands of atollctl share. The commands are in its subpackages.
//
// The package is organized as follows:
//   - env.go: Env, which holds the streams and global flags of one run, and exit statuses.
//   - flags.go, placement.go and memberfilter.go: parsing and validating flags that several commands have.
//   - completion.go: shell completion.
//   - kubeconfig.go: client configurations, loaded by kubectl's rules.
//   - host.go: Host, the clients and the clock of the host.
//   - controller.go: finding the controller-manager's namespace, and reading its Config from its Lease.
//   - member.go: identifying members and connecting to them.
//   - objects.go: helpers for API objects and for lists.
//   - terminal.go: messages, colors and confirmation prompts.
//   - progress.go: progress lines, and polling with Await.
//   - format.go: JSON and YAML output (-o).
//
// Results go to standard output. Progress, warnings and errors go to standard error. Text from a user, a file or a
// server must pass through Line or Lines before it is printed, so that it can't inject terminal escape sequences.
package cli
