package simulated

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	informers "github.com/atoll-federation/atoll/federation/client/informers/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/bench/internal/harness"
)

// transitions watches every version of every Cluster, and records those whose Ready or Connected has stopped being
// True, however briefly.
type transitions struct {
	mu      sync.Mutex
	members sets.Set[string]
}

func watchTransitions(ctx context.Context, r *harness.Harness) (*transitions, error) {
	l := &transitions{members: sets.New[string]()}
	informer := informers.NewClusterInformer(r.Atoll, 0, nil)
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		UpdateFunc: func(old, now any) { l.see(old.(*v1alpha1.Cluster), now.(*v1alpha1.Cluster)) },
	}); err != nil {
		return nil, err
	}
	_, err := harness.Track[*v1alpha1.Cluster](ctx, r, "Cluster", informer)
	return l, err
}

func (l *transitions) see(old, now *v1alpha1.Cluster) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, condition := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionConnected} {
		if meta.IsStatusConditionTrue(old.Status.Conditions, condition) &&
			!meta.IsStatusConditionTrue(now.Status.Conditions, condition) {
			l.members.Insert(now.Name)
		}
	}
}

// among counts how many of the members have had such a transition.
func (l *transitions) among(members ...string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.members.Intersection(sets.New(members...)).Len()
}
