package ui

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
)

// feed passes snapshots from the watch of the host to any number of requests. The watch never waits for a request.
type feed struct {
	latest atomic.Pointer[update]
}

// update is one snapshot of a feed.
type update struct {
	// reporter is nil until the host has been read. It does its work only once, and only if a page is open.
	reporter func() *snapshot.Reporter
	// namespaces are those that the pages are limited to. The snapshot has only their workloads. It is nil for the whole fleet.
	namespaces []string
	// replaced is closed when there is a later update.
	replaced chan struct{}
}

func newFeed() *feed {
	f := &feed{}
	f.latest.Store(&update{replaced: make(chan struct{})})
	return f
}

func (f *feed) current() *update {
	return f.latest.Load()
}

// watch publishes snapshots of some namespaces or, for nil, of the whole fleet. It ends as snapshot.Watch does.
func (f *feed) watch(ctx context.Context, host *cli.Host, namespaces []string) error {
	scope := snapshot.ScopeOf()
	if namespaces != nil {
		var sources []ref.Ref
		for _, name := range namespaces {
			sources = append(sources, ref.Source.Named(name))
		}
		scope = snapshot.ScopeOf(sources...).OrOnlyWorkloads()
	}
	return snapshot.Watch(ctx, host, scope.WithRollouts().WithRevisions(), func(s *snapshot.Snapshot) bool {
		f.publish(s, namespaces)
		return false
	})
}

// publish doesn't keep s, so the caller may go on changing it.
func (f *feed) publish(s *snapshot.Snapshot, namespaces []string) {
	next := &update{reporter: sync.OnceValue(s.Clone().Reporter), namespaces: namespaces, replaced: make(chan struct{})}
	close(f.latest.Swap(next).replaced)
}
