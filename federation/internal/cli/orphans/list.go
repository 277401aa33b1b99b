package orphans

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/discovery"

	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/util/text"
)

// This file lists a member's managed objects.

// maxConcurrentKinds is how many kinds are listed at once in one member, which can serve hundreds.
const maxConcurrentKinds = 8

// choice holds the namespaces and the add-ons that a command line names. If it names none, it includes every object.
type choice struct {
	namespaces []string
	addons     []model.SourceRef
}

func parseChoice(args []string) (c choice, err error) {
	for _, arg := range args {
		switch {
		case isAddonName(arg):
			refs, err := ref.Kinds{ref.Addon}.Parse([]string{arg})
			if err != nil {
				return c, err
			}
			c.addons = append(c.addons, refs[0].SourceRef())
		case len(validation.IsDNS1123Label(arg)) > 0:
			return c, fmt.Errorf("%q can't be the name of a namespace", arg)
		default:
			c.namespaces = append(c.namespaces, arg)
		}
	}
	return c, nil
}

// isAddonName tells fedaddon/NAME from the name of a namespace.
func isAddonName(name string) bool {
	return strings.Contains(name, "/")
}

func (c choice) includes(object apply.ManagedObject) bool {
	isNamed := func(source model.SourceRef) bool { return slices.Contains(c.addons, source) }
	return len(c.namespaces)+len(c.addons) == 0 ||
		slices.Contains(c.namespaces, object.Location()) || slices.ContainsFunc(object.Holders(), isNamed)
}

// list reads the member's managed objects that are chosen.
func (s *search) list(ctx context.Context, host *snapshot.Snapshot, workloadKinds manifest.Kinds, chosen choice) {
	namespaceKinds := append(host.Config.ManagedNamespaceKinds(), manifest.Namespace)
	usualKinds := namespaceKinds.Union(workloadKinds)
	var objects []apply.ManagedObject
	for _, kind := range usualKinds {
		ofKind, err := apply.ListManaged(ctx, s.client, host.Config.FederationName, kind)
		// A member that was joined only for namespaces has not granted access to the kinds of workloads. And no member
		// needs to grant access to a kind that only some namespaces allow.
		isOptional := len(host.Workloads) == 0 || !slices.Contains(host.Config.WorkloadKinds, kind)
		isExpected := apierrors.IsForbidden(err) && !slices.Contains(namespaceKinds, kind) && isOptional
		if err != nil && !isExpected {
			err = fmt.Errorf("its objects of kind %s can't be listed: %s", kind.Kind, s.client.Describe(err))
			s.errs = append(s.errs, err)
		}
		objects = append(objects, ofKind...)
	}
	ofAddons, unlisted := s.listOfAddons(ctx, host.Config.FederationName, usualKinds)
	objects = append(objects, ofAddons...)
	s.setObjects(objects, chosen)
	// Only a member with add-ons is expected to grant access to every kind.
	if len(unlisted) > 0 && (len(chosen.addons) > 0 || slices.ContainsFunc(s.objects, isOfAddon)) {
		s.warning = "objects of add-ons may be missing, since these can't be listed: " + text.List(unlisted)
	}
}

// setObjects keeps the chosen objects, each once, and sorts them.
func (s *search) setObjects(objects []apply.ManagedObject, chosen choice) {
	s.views = map[types.UID][]apply.ManagedObject{}
	for _, object := range objects {
		isManaged := object.Source() != "" && object.Metadata.DeletionTimestamp == nil
		if !isManaged || !chosen.includes(object) {
			continue
		}
		uid := object.Metadata.UID
		if len(s.views[uid]) == 0 {
			s.objects = append(s.objects, object)
		}
		s.views[uid] = append(s.views[uid], object)
	}
	slices.SortFunc(s.objects, func(a, b apply.ManagedObject) int {
		return cmp.Or(cmp.Compare(a.Location(), b.Location()), a.Compare(b.Ref))
	})
}

func isOfAddon(object apply.ManagedObject) bool {
	return object.Source().IsAddon()
}

// listOfAddons looks for the objects of add-ons in every kind that the member serves, except those that have been listed. A
// deleted add-on leaves no record of its kinds. It also returns the sorted kinds and APIs that it could not list.
func (s *search) listOfAddons(
	ctx context.Context, federation string, listed manifest.Kinds,
) (objects []apply.ManagedObject, unlisted []string) {
	kinds, unlisted := s.discoverKinds(ctx)
	kinds = kinds.Without(listed)
	results := make([][]apply.ManagedObject, len(kinds))
	errs := make([]error, len(kinds))
	cli.ForEach(kinds, maxConcurrentKinds, func(i int, kind schema.GroupKind) {
		results[i], errs[i] = apply.ListManaged(ctx, s.client, federation, kind)
	})
	for i, kind := range kinds {
		if errs[i] != nil {
			unlisted = append(unlisted, kind.String())
		}
	}
	slices.Sort(unlisted)
	return slices.DeleteFunc(slices.Concat(results...), func(o apply.ManagedObject) bool { return !isOfAddon(o) }), unlisted
}

// discoverKinds returns the kinds that the member can list and patch, and the APIs that it could not describe.
func (s *search) discoverKinds(ctx context.Context) (kinds manifest.Kinds, failed []string) {
	lists, err := discovery.NewDiscoveryClient(s.client.REST()).ServerPreferredResourcesWithContext(ctx)
	versions, isPartial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !isPartial {
		return nil, []string{fmt.Sprintf("its kinds (%s)", s.client.Describe(err))}
	}
	for version := range versions {
		failed = append(failed, version.String())
	}
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "patch"}}, lists) {
		for _, resource := range list.APIResources {
			kinds = append(kinds, schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind).GroupKind())
		}
	}
	return kinds, failed
}
