package observe

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	v1alpha1client "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
)

// Scope says which workloads are read. The zero value reads none.
type Scope struct {
	// namespaces are those to list, or only NamespaceAll.
	namespaces []string
	// needsWorkloads makes it an error if they can't be listed, and sparesFleet makes it none if the members and
	// the sources can't.
	needsWorkloads, sparesFleet bool
}

// About returns the Scope of a report on some objects, or with none on the whole fleet. One that is only on
// workloads takes no rights beyond their namespaces.
func About(subjects ...ref.Ref) Scope {
	isWorkload := func(r ref.Ref) bool { return r.Kind == ref.Workload }
	s := Scope{needsWorkloads: slices.ContainsFunc(subjects, isWorkload), sparesFleet: len(subjects) > 0}
	namespaces := sets.New[string]()
	for _, r := range subjects {
		s.sparesFleet = s.sparesFleet && isWorkload(r)
		switch r.Kind {
		case ref.Workload:
			namespaces.Insert(r.Namespace)
		case ref.Source:
			namespaces.Insert(r.Name)
		default:
			namespaces.Insert(metav1.NamespaceAll)
		}
	}
	if s.namespaces = sets.List(namespaces); len(subjects) == 0 || namespaces.Has(metav1.NamespaceAll) {
		s.namespaces = []string{metav1.NamespaceAll}
	}
	return s
}

// listWorkloads also returns the resource version of each namespace that it could list. A host may lack the CRD, and
// a user the right, and neither keeps the rest from being reported.
func (o *observer) listWorkloads(ctx context.Context) (all []v1alpha1.FederatedWorkload, versions map[string]string, _ error) {
	versions = map[string]string{}
	for _, namespace := range o.scope.namespaces {
		switch list, err := o.host.Atoll.FederatedWorkloads(namespace).List(ctx, metav1.ListOptions{}); {
		case err == nil:
			all, versions[namespace] = append(all, list.Items...), list.ResourceVersion
		case apierrors.IsNotFound(err) && o.scope.needsWorkloads:
			return nil, nil, fmt.Errorf("the host has no CRD for FederatedWorkloads; upgrade Atoll there: %w", err)
		case o.scope.needsWorkloads, !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err):
			return nil, nil, fmt.Errorf("listing the workloads: %w", o.host.Explain(err))
		}
	}
	return all, versions, nil
}

// watchWorkloads sends the events of the namespaces that were listed, until ctx ends.
func (o *observer) watchWorkloads(ctx context.Context, api v1alpha1client.FederationV1alpha1Interface) (<-chan watch.Event, error) {
	merged := make(chan watch.Event)
	for namespace, version := range o.workloadsVersions {
		events, err := resume(ctx, version, api.FederatedWorkloads(namespace).Watch)
		if err != nil {
			return nil, err
		}
		go func() {
			for open := true; open; {
				var event watch.Event
				event, open = <-events // its end is sent on too, as an event without an object
				select {
				case merged <- event:
				case <-ctx.Done():
					return
				}
			}
		}()
	}
	return merged, nil
}

// applyToWorkloads gives the workloads up, and returns true, if the user may list them but not watch them.
func (o *observer) applyToWorkloads(event watch.Event) (givenUp bool, err error) {
	if o.Workloads, err = apply[v1alpha1.FederatedWorkload](o.Workloads, event); !apierrors.IsForbidden(err) || o.scope.needsWorkloads {
		return false, err
	}
	o.Workloads, o.WorkloadsError, o.scope = nil, err, Scope{}
	return true, nil
}
