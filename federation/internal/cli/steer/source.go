package steer

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
)

// source is what a pause and an approval need of a FederatedNamespace or a FederatedWorkload.
type source struct {
	ref.Ref
	object metav1.Object
	paused bool
	hold   string

	// These are set only for one that is taken from a Fleet. evictions are by member.
	reason    standing.State
	standings []standing.Standing
	evictions map[string]*standing.Eviction
}

func ofNamespace(s *v1alpha1.FederatedNamespace) source {
	return source{Ref: ref.Source.Named(s.Name), object: s, paused: s.Spec.Paused, hold: s.Status.Ledger.Hold}
}

func ofWorkload(w *v1alpha1.FederatedWorkload) source {
	return source{Ref: ref.Workload.In(w.Namespace, w.Name), object: w, paused: w.Spec.Paused, hold: w.Status.Ledger.Hold}
}

// sourceIn needs a source that the fleet has.
func sourceIn(f standing.Fleet, r ref.Ref) (s source) {
	if r.Kind == ref.Source {
		found := f.Source(r.Name)
		s = ofNamespace(found.Object)
		s.reason, s.standings = found.Reason, found.Standings
		return s
	}
	found := f.Workload(r.Key())
	s = ofWorkload(found.Object)
	s.reason, s.evictions = found.Reason, map[string]*standing.Eviction{}
	for _, c := range found.Standings {
		s.standings, s.evictions[c.Member] = append(s.standings, c.Standing), c.Eviction
	}
	return s
}

func sourcesOf(f standing.Fleet) (sources []source) {
	for _, s := range f.Sources {
		sources = append(sources, sourceIn(f, ref.Source.Named(s.Name)))
	}
	for _, w := range f.Workloads {
		sources = append(sources, sourceIn(f, w.Ref()))
	}
	return sources
}

func getSource(ctx context.Context, host *cli.Host, r ref.Ref) (source, error) {
	if r.Kind == ref.Workload {
		w, err := host.Atoll.FederatedWorkloads(r.Namespace).Get(ctx, r.Name, metav1.GetOptions{})
		if err != nil {
			return source{}, err
		}
		return ofWorkload(w), nil
	}
	s, err := host.Atoll.FederatedNamespaces().Get(ctx, r.Name, metav1.GetOptions{})
	if err != nil {
		return source{}, err
	}
	return ofNamespace(s), nil
}

func (o *options) getMember(ctx context.Context, host *cli.Host, r ref.Ref) (*v1alpha1.Cluster, error) {
	c, err := host.Atoll.Clusters().Get(ctx, r.Name, metav1.GetOptions{})
	return c, o.explain(ctx, host, r, err)
}

// explain words the error of reading an object, and passes nil on.
func (o *options) explain(ctx context.Context, host *cli.Host, r ref.Ref, err error) error {
	if err == nil {
		return nil
	}
	if !apierrors.IsNotFound(err) {
		return fmt.Errorf("%s: %w", r, host.Explain(err))
	}
	names := o.env.NamesIn(ctx, r.Kind.Resource(), r.Namespace)
	if len(names) == 0 && r.Kind == ref.Workload {
		return fmt.Errorf("the host has no %s", r)
	}
	return r.NotFound(names)
}
