package delivery

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
)

// censusTimeout is how long pruning waits for the census. What it finds later is pruned then.
const censusTimeout = 3 * time.Second

// takeCensus asks the member, once a session, which of the allowed kinds it holds marked objects of. That
// is how a kind that was dropped from every bundle is still pruned, with no record of it kept anywhere.
func (ws *watches) takeCensus() {
	finish := sync.OnceFunc(func() { close(ws.counted) })
	var unanswered sync.WaitGroup
	for _, kind := range ws.Kinds {
		unanswered.Add(1)
		ws.start(func(ctx context.Context) {
			answered := sync.OnceFunc(unanswered.Done)
			for backoff := watchBackoff; ; {
				err := ws.watchIfHeld(ctx, kind)
				answered()
				if err == nil || lacksKind(err) || !ws.sleep(ctx, censusRetry(&backoff, err)) {
					return
				}
			}
		})
	}
	ws.start(func(context.Context) {
		defer ws.clock.AfterFunc(censusTimeout, finish).Stop()
		unanswered.Wait()
		finish()
	})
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

func (ws *watches) watchIfHeld(ctx context.Context, kind schema.GroupKind) error {
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	served, err := discoverAnyVersion(ctx, ws.member, kind)
	if err != nil {
		return err
	}
	list, err := ws.member.Client().Resource(served.GroupVersionResource).List(ctx, metav1.ListOptions{LabelSelector: ws.selector(), Limit: 1})
	if err != nil || len(list.Items) == 0 && list.Continue == "" {
		return err
	}
	_, err = ws.of(served.kind).await(ctx)
	if err == nil && isClosed(ws.counted) {
		ws.recheck()
	}
	return err
}
