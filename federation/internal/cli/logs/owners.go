package logs

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/fanout"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// maxOwnerDepth is how many owners above a pod are read. It also ends a cycle of owners.
const maxOwnerDepth = 5

// owners decides whether an object in a member belongs to a workload. It does if Atoll has applied it for the workload, or
// if its controller belongs to the workload. Unlike a label selector, this rule covers CronJobs and custom resources, and
// leaves out other pods that have the same labels.
type owners struct {
	connection *fanout.Connection
	source     model.SourceRef
	// inventory has the IDs of the workload's objects.
	inventory []string

	decided   map[types.UID]bool
	resources map[schema.GroupVersion][]metav1.APIResource
	// doubt is set if an owner that may be the workload's can't be read, so that some of its pods may be left out.
	doubt error
}

func newOwners(connection *fanout.Connection, workload *v1alpha1.FederatedWorkload) owners {
	return owners{
		connection: connection,
		source:     model.WorkloadRef(workload.Namespace, workload.Name),
		inventory:  workload.Status.Inventory.Objects,
	}
}

// forget empties the caches. It must be called before the first use.
func (o *owners) forget() {
	o.decided = map[types.UID]bool{}
	o.resources = map[schema.GroupVersion][]metav1.APIResource{}
	o.doubt = nil
}

func (o *owners) belongs(ctx context.Context, object metav1.Object, depth int) (bool, error) {
	if model.SourceRef(object.GetAnnotations()[v1alpha1.AnnotationSource]) == o.source {
		return true, nil
	}
	reference := metav1.GetControllerOf(object)
	if reference == nil || depth == 0 {
		return false, nil
	}
	if belongs, isDecided := o.decided[reference.UID]; isDecided {
		return belongs, nil
	}

	kind := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind)
	owner, err := o.read(ctx, kind, reference.Name)
	belongs := false
	switch {
	case err == nil && owner != nil && owner.UID == reference.UID:
		belongs, err = o.belongs(ctx, owner, depth-1)
	case apierrors.IsForbidden(err), apierrors.IsServiceUnavailable(err):
		if o.doubt == nil && o.mayBelong(kind.GroupKind(), reference.Name) {
			o.doubt = fmt.Errorf("pods are left out, because their owner can't be read: %w", err)
		}
		err = nil
	}
	if err == nil {
		o.decided[reference.UID] = belongs
	}
	return belongs, err
}

// generatedKinds says, for a kind of manifest, which kind of owner it leads to under a generated name.
var generatedKinds = map[schema.GroupKind]schema.GroupKind{
	{Group: "apps", Kind: "Deployment"}: {Group: "apps", Kind: "ReplicaSet"},
	{Group: "batch", Kind: "CronJob"}:   manifest.Job,
	manifest.Job:                        manifest.Job, // as a hook
}

// mayBelong reports whether an owner that can't be read is one of the workload's objects, or may come from one. So the
// user needs no permission for the other applications in the namespace.
func (o *owners) mayBelong(kind schema.GroupKind, name string) bool {
	return slices.ContainsFunc(o.inventory, func(id string) bool {
		object := manifest.ParseID(id)
		isListed := object.GroupKind == kind && object.Name == name
		return isListed || generatedKinds[object.GroupKind] == kind || health.IsCustom(object.GroupKind) && health.MayRunPods(kind)
	})
}

// read returns an object of the workload's namespace, or nil if there is none.
func (o *owners) read(ctx context.Context, kind schema.GroupVersionKind, name string) (*metav1.PartialObjectMetadata, error) {
	version := kind.GroupVersion()
	if _, isKnown := o.resources[version]; !isKnown {
		list, err := o.connection.Kube.ServerResourcesForGroupVersionWithContext(ctx, version.String())
		if err != nil {
			return nil, cli.IgnoreNotFound(err)
		}
		o.resources[version] = list.APIResources
	}
	for _, resource := range o.resources[version] {
		if resource.Kind == kind.Kind && resource.Namespaced && !strings.Contains(resource.Name, "/") {
			client := o.connection.Metadata.Resource(version.WithResource(resource.Name)).Namespace(o.source.Namespace())
			object, err := client.Get(ctx, name, metav1.GetOptions{})
			return object, cli.IgnoreNotFound(err)
		}
	}
	return nil, nil
}
