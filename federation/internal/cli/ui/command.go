// Package ui implements atollctl ui, a read-only web page of the fleet. Package report decides what the page says, and
// package describe in which words; this package lays that out for a browser.
//
// It guarantees that:
//   - it listens only on the loopback interface, and serves only requests that have its token and a loopback Host header;
//   - text from the host reaches the browser only through html/template, and the page runs no script but its own;
//   - it reads no Secret, and sends no manifest.
//
// The server renders whole pages. The script in a page asks for that page again, and the server responds as soon as it
// would render it differently.
package ui

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
)

const help = `Serve a web page that shows what status and explain show, and that stays current. It is read-only, uses your
own permissions on the host, and connects to no member. It runs until Ctrl-C.

It listens on 127.0.0.1 only. The address that it prints contains a random token, which is valid until it ends.
Whoever has that address and can connect from this machine sees what you see.

If you may not list the fleet, it shows the workloads in --namespace, or else in the namespace of your context.`

// firstLoadTime is how long the command waits for the first snapshot before it prints the address. So a missing
// permission is reported instead of an address, and a slow host gives a page that says that it is loading.
const firstLoadTime = 2 * time.Second

type options struct {
	env        *cli.Env
	port       uint16
	namespaces []string
}

// Command returns atollctl ui.
func Command(env *cli.Env) *cobra.Command {
	o := &options{env: env}
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve a live, read-only web page of the fleet on this machine",
		Long:  help,
		Example: `  atollctl ui
  atollctl ui -n team-a

  # On a fixed port, to forward it with ssh -L 8080:127.0.0.1:8080
  atollctl ui --port 8080`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           func(cmd *cobra.Command, _ []string) error { return o.validate(cmd.Flags()) },
	}
	cmd.RunE = cli.Run(func(ctx context.Context, _ []string) error { return o.run(ctx, cmd.Flags()) })
	cmd.Flags().Uint16Var(&o.port, "port", 0, "The port to listen on. By default, any free port.")
	cmd.Flags().StringSliceVarP(&o.namespaces, "namespace", "n", nil, "Show only these namespaces and their workloads.")
	cli.Complete(cmd, "namespace", env.CompleteNames(cli.FederatedNamespaces))
	cli.CompleteNothing(cmd, "port")
	return cmd
}

func (o *options) validate(flags *pflag.FlagSet) error {
	err := cli.TrimNames(flags, "namespace", o.namespaces)
	for _, namespace := range o.namespaces {
		err = cmp.Or(err, ref.CheckNamespaceFlag(namespace))
	}
	return err
}

// run serves until it is interrupted, which is not a failure.
func (o *options) run(interrupted context.Context, flags *pflag.FlagSet) error {
	host, err := o.env.Host(interrupted)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), o.port).String())
	if err != nil {
		return fmt.Errorf("%w; choose another --port, or leave the flag out", err)
	}
	s := newServer(site{
		token:    rand.Text(),
		host:     cmp.Or(o.env.ContextName(), host.Config.Host),
		commands: newCommandLine(o.env, flags),
	})
	loading := s.feed.current()
	httpServer := &http.Server{Handler: s, ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 64 << 10}

	group, ctx := errgroup.WithContext(interrupted)
	group.Go(func() error { return o.watch(ctx, host, s.feed) })
	group.Go(func() error { return httpServer.Serve(listener) })
	select {
	case <-ctx.Done():
	case <-loading.replaced:
	case <-time.After(firstLoadTime):
	}
	if ctx.Err() == nil {
		o.env.Note("Open this address in a browser. Press Ctrl-C to stop.")
		o.env.Say("http://%s%s", listener.Addr(), s.base())
	}
	<-ctx.Done()
	_ = httpServer.Close() // the group has the error that matters
	if err := group.Wait(); interrupted.Err() == nil {
		return err
	}
	return nil
}

// watch keeps the feed current until ctx ends. For a user who may not list the fleet and has named no namespace, it uses
// that of the context.
func (o *options) watch(ctx context.Context, host *cli.Host, f *feed) error {
	err := f.watch(ctx, host, o.namespaces)
	if o.namespaces != nil || !apierrors.IsForbidden(err) {
		return err
	}
	if ownErr := f.watch(ctx, host, []string{o.env.ContextNamespace()}); !apierrors.IsForbidden(ownErr) {
		return ownErr
	}
	return fmt.Errorf("%w\nTo see the workloads of your own namespace, run %s ui -n NAMESPACE", err, o.env.Program)
}
