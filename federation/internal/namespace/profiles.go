package namespace

import (
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	informers "github.com/atoll-federation/atoll/federation/client/informers/apis/v1alpha1"
	listers "github.com/atoll-federation/atoll/federation/client/listers/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/baseline"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// profiles checks each version of a profile once, however many sources share it.
type profiles struct {
	informer informers.NamespaceProfileIndexInformer
	lister   listers.NamespaceProfileLister
	kinds    manifest.Kinds

	mu     sync.Mutex
	byName map[string]profile
}

// profile is one version of a NamespaceProfile. The zero profile is a missing one.
type profile struct {
	version string
	layer   func() (*baseline.Layer, error)
}

func profileOf(object *v1alpha1.NamespaceProfile, kinds manifest.Kinds) profile {
	return profile{specVersion(object), sync.OnceValues(func() (*baseline.Layer, error) { return baseline.OfProfile(object, kinds) })}
}

// specVersion changes with an object's spec, and with its identity.
func specVersion(object metav1.Object) string {
	return fmt.Sprintf("%s/%d", object.GetUID(), object.GetGeneration())
}

func newProfiles(informer informers.TypedNamespaceProfileInformer, kinds manifest.Kinds) *profiles {
	return &profiles{informer: informer.TypedInformer(), lister: informer.Lister(), kinds: kinds, byName: map[string]profile{}}
}

// of returns a source's profiles, in its order.
func (p *profiles) of(source *v1alpha1.FederatedNamespace) []profile {
	p.mu.Lock()
	defer p.mu.Unlock()
	found := make([]profile, len(source.Spec.Profiles))
	for i, name := range source.Spec.Profiles {
		object, err := p.lister.Get(name)
		if err != nil {
			continue
		}
		if p.byName[name].version != specVersion(object) {
			p.byName[name] = profileOf(object, p.kinds)
		}
		found[i] = p.byName[name]
	}
	return found
}

func (p *profiles) forgetIfGone(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, err := p.lister.Get(name); err != nil {
		delete(p.byName, name)
	}
}
