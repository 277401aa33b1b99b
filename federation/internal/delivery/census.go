package delivery

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// censusTimeout is how long pruning waits for the census. What it finds later is pruned then.
const censusTimeout = 3 * time.Second

// census asks the member, once a session, which of some kinds it holds marked objects of. That is how a kind
// that was dropped from every bundle is still pruned, with no record of it kept anywhere.
type census struct {
	kinds manifest.Kinds
	begin sync.Once
	// counted is closed once the member has been asked about each kind, or that has timed out.
	counted chan struct{}
	// open is how many kinds have no real answer yet. That a kind is forbidden or not served is one.
	open atomic.Int64
	// completed is called, unless it is nil, when the last has.
	completed func()
}

func newCensus(kinds manifest.Kinds) *census {
	c := &census{kinds: kinds, counted: make(chan struct{})}
	c.open.Store(int64(len(kinds)))
	return c
}

func (c *census) isComplete() bool {
	return c.open.Load() == 0
}

func (c *census) closeOne() {
	if c.open.Add(-1) == 0 && c.completed != nil {
		c.completed()
	}
}

// await is count, and waits until the census is counted.
func (ws *watches) await(ctx context.Context, c *census) {
	ws.count(c)
	select {
	case <-c.counted:
	case <-ctx.Done():
	}
}

// count begins a census, unless it has begun.
func (ws *watches) count(c *census) {
	c.begin.Do(func() {
		var unasked sync.WaitGroup
		for _, kind := range c.kinds {
			unasked.Add(1)
			ws.start(func(ctx context.Context) { ws.countKind(ctx, c, kind, sync.OnceFunc(unasked.Done)) })
		}
		ws.start(func(context.Context) {
			finish := sync.OnceFunc(func() { close(c.counted) })
			defer ws.clock.AfterFunc(censusTimeout, finish).Stop()
			unasked.Wait()
			finish()
		})
	})
}

func (ws *watches) countKind(ctx context.Context, c *census, kind schema.GroupKind, asked func()) {
	answered := sync.OnceFunc(c.closeOne)
	for backoff := watchBackoff; ; {
		held, err := ws.watchIfHeld(ctx, kind)
		if held && isClosed(c.counted) {
			ws.recheck()
		}
		if err == nil || isRefusal(err) {
			answered()
		}
		asked()
		if err == nil || lacksKind(err) || !ws.sleep(ctx, censusRetry(&backoff, err)) {
			return
		}
	}
}

// censusRetry is slow for a kind that is forbidden, since Atoll's role may leave out those that it never uses.
func censusRetry(backoff *wait.Backoff, err error) time.Duration {
	if apierrors.IsForbidden(err) {
		return 5 * time.Minute
	}
	return backoff.Step()
}

// sleep returns false if ctx ends first.
func (ws *watches) sleep(ctx context.Context, d time.Duration) bool {
	timer := ws.clock.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C():
		return true
	}
}

func (ws *watches) watchIfHeld(ctx context.Context, kind schema.GroupKind) (held bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	served, err := discoverAnyVersion(ctx, ws.member, kind)
	if err != nil {
		return false, err
	}
	list, err := ws.member.Client().Resource(served.GroupVersionResource).List(ctx, metav1.ListOptions{LabelSelector: ws.selector(), Limit: 1})
	if err != nil || len(list.Items) == 0 && list.Continue == "" {
		return false, err
	}
	_, err = ws.of(served.kind).await(ctx)
	return err == nil, err
}
