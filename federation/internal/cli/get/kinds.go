package get

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/atoll-federation/atoll/federation/internal/cli/fanout"
)

// kinds resolves the spellings of kinds as kubectl does, by one member's discovery.
type kinds struct {
	mapper     meta.RESTMapperWithContext
	categories restmapper.CategoryExpanderWithContext
	// incomplete is set if some API groups could not be discovered.
	incomplete error
}

func discoverKinds(ctx context.Context, connection *fanout.Connection) (*kinds, error) {
	cached := memory.NewMemCacheClientWithContext(connection.Kube.DiscoveryClient)
	_, _, err := cached.ServerGroupsAndResourcesWithContext(ctx)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	mapper := restmapper.NewDeferredDiscoveryRESTMapperWithContext(cached)
	return &kinds{
		mapper:     restmapper.NewShortcutExpanderWithContext(mapper, cached, nil),
		categories: restmapper.NewDiscoveryCategoryExpanderWithContext(cached),
		incomplete: err,
	}, nil
}

// resolve returns the kind that a spelling names, or the kinds of a category such as "all". It returns none if the member
// is known not to serve it.
func (k *kinds) resolve(ctx context.Context, spelling string) ([]*meta.RESTMapping, error) {
	var mappings []*meta.RESTMapping
	resources, _ := k.categories.ExpandWithContext(ctx, spelling)
	for _, resource := range resources {
		mapping, err := k.mapping(ctx, resource.WithVersion(""))
		if err != nil {
			return nil, err
		}
		mappings = append(mappings, mapping)
	}
	if len(mappings) > 0 {
		return mappings, nil
	}

	// In a.b.c, b is either a version or a part of the group.
	versioned, unversioned := schema.ParseResourceArg(strings.ToLower(spelling))
	if versioned != nil {
		mapping, err := k.mapping(ctx, *versioned)
		if err == nil {
			return []*meta.RESTMapping{mapping}, nil
		}
	}
	mapping, err := k.mapping(ctx, unversioned.WithVersion(""))
	switch {
	case err == nil:
		return []*meta.RESTMapping{mapping}, nil
	case !meta.IsNoMatchError(err):
		return nil, err
	case k.incomplete != nil:
		return nil, fmt.Errorf("the kind %q is in none of the API groups that respond: %w", spelling, k.incomplete)
	}
	return nil, nil
}

func (k *kinds) mapping(ctx context.Context, resource schema.GroupVersionResource) (*meta.RESTMapping, error) {
	kind, err := k.mapper.KindForWithContext(ctx, resource)
	if err != nil {
		return nil, err
	}
	return k.mapper.RESTMappingWithContext(ctx, kind.GroupKind(), kind.Version)
}
