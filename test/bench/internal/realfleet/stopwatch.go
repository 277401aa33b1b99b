package realfleet

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"

	"github.com/atoll-federation/atoll/test/bench/internal/harness"
)

// subjects are the namespaces that are edited and made to drift, each in its turn. Federating them is the warm-up.
var subjects = harness.Names("subject", 50)

// stopwatch times changes of the subjects, from the start of the request until a watch on a member shows the effect.
// It is safe for concurrent use.
type stopwatch struct {
	harness *harness.Harness
	// watches has a watch for each member. They select only the subjects, so other load doesn't pass through them.
	watches  []*harness.Tracker[*corev1.Namespace]
	revision atomic.Int64
}

func newStopwatch(ctx context.Context, r *harness.Harness) (*stopwatch, error) {
	s := &stopwatch{harness: r}
	for _, member := range r.Members {
		informer := coreinformers.NewFilteredNamespaceInformer(member.Client, 0, nil, func(o *metav1.ListOptions) {
			o.LabelSelector = fmt.Sprintf("%s in (%s)", corev1.LabelMetadataName, strings.Join(subjects, ","))
		})
		watch, err := harness.Track[*corev1.Namespace](ctx, r, member.Name+"'s Namespace", informer)
		if err != nil {
			return nil, err
		}
		s.watches = append(s.watches, watch)
	}
	return s, nil
}

func (s *stopwatch) next() (subject string, revision int64) {
	revision = s.revision.Add(1)
	return subjects[revision%int64(len(subjects))], revision
}

// arrivals holds the time that one edit took to each member, in their order.
type arrivals []time.Duration

// inFirst returns the time until the first n members all had the edit.
func (a arrivals) inFirst(n int) time.Duration {
	return slices.Max(a[:n])
}

// edit makes one edit, and waits until the first n members have it.
func (s *stopwatch) edit(ctx context.Context, c deliverer, n int) (arrivals, error) {
	name, revision := s.next()
	var expected []*harness.Expectation[*corev1.Namespace]
	for _, watch := range s.watches[:n] {
		expected = append(expected, watch.Expect("edited", []string{name}, func(namespace *corev1.Namespace) bool {
			// A very late edit may arrive as part of the next.
			seen, err := strconv.ParseInt(namespace.Labels[revisionLabel], 10, 64)
			return err == nil && seen >= revision
		}))
	}
	began := time.Now()
	if err := c.edit(ctx, name, revision); err != nil {
		return nil, err
	}
	var took arrivals
	for _, e := range expected {
		ended, err := e.Wait(ctx)
		if err != nil {
			return nil, err
		}
		took = append(took, ended.Sub(began))
	}
	return took, nil
}

// editPeriod is the time between edits under load. At a hundred namespaces a second, the edits add 2% to the load.
const editPeriod = 500 * time.Millisecond

// editsDuring times edits to all members while load runs, and waits for all that it has started. It starts edits at a
// fixed rate, however long earlier ones take. Otherwise a slow period would get fewer samples, and the median would
// show only the fast periods.
func (s *stopwatch) editsDuring(
	ctx context.Context, c deliverer, load func(context.Context) error,
) (edits []time.Duration, err error) {
	var mu sync.Mutex
	done := make(chan struct{})
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(done)
		return load(ctx)
	})
	for ticks := time.Tick(editPeriod); ; {
		group.Go(func() error {
			took, err := s.edit(ctx, c, len(members))
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			edits = append(edits, took.inFirst(len(members)))
			return nil
		})
		select {
		case <-ticks:
		case <-done:
			err = group.Wait()
			return edits, err
		}
	}
}

// drift changes a label that Atoll owns in one member, and waits for the repair. It returns to the same object only
// after all others, because Atoll backs off from repairs that keep being undone.
func (s *stopwatch) drift(ctx context.Context) (time.Duration, error) {
	name, revision := s.next()
	i := revision / int64(len(subjects)) % int64(len(s.watches))
	// The annotation is set with the drift and survives the repair, so it distinguishes the repaired object from the
	// original.
	stamp := strconv.FormatInt(revision, 10)
	repaired := s.watches[i].Expect("repaired", []string{name}, func(namespace *corev1.Namespace) bool {
		return namespace.Annotations["drift"] == stamp && namespace.Labels["team"] == name
	})
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{"team":"drifted"},"annotations":{"drift":%q}}}`, stamp)
	member, began := s.harness.Members[i], time.Now()
	if _, err := member.Client.CoreV1().Namespaces().
		Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return 0, fmt.Errorf("changing Namespace %s in %s: %w", name, member.Name, err)
	}
	ended, err := repaired.Wait(ctx)
	return ended.Sub(began), err
}
