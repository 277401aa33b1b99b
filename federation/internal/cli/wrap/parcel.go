package wrap

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// The limits in the schema of a FederatedWorkload.
const (
	maxName         = 63
	maxManifests    = 100
	maxCopies       = 50
	maxClusterCount = 1000
	maxWeights      = 50
	maxWeight       = 1000000
)

// parcel sorts the input into what the workload holds, what stays on the host, and what is refused.
type parcel struct {
	// namespace is empty if kubectl is to choose it. The objects of fromNamespace count as being in it.
	namespace, fromNamespace string
	kinds                    allowedKinds
	adopts                   bool

	// These are in the order of the input. origins are the Secrets and ConfigMaps that the workload copies.
	manifests, origins []manifest.Object
	refusals           []refusal
	// losses tell of what members won't get of an object that is taken.
	losses []string

	places    map[manifest.Ref]string
	takenKeys sets.Set[string]
}

type refusal struct {
	object input.Object
	err    error
	// isOfKind is set if every object of the kind would be refused.
	isOfKind bool
}

func newParcel(namespace, fromNamespace string, kinds allowedKinds, conflicts v1alpha1.ConflictPolicy) *parcel {
	return &parcel{
		namespace: namespace, fromNamespace: fromNamespace, kinds: kinds, adopts: conflicts == v1alpha1.ConflictPolicyAdopt,
		places: map[manifest.Ref]string{}, takenKeys: sets.New[string](),
	}
}

func (p *parcel) add(o input.Object) {
	if err := p.take(o); err != nil {
		kind := o.GroupVersionKind().GroupKind()
		p.refusals = append(p.refusals, refusal{o, err, kind != manifest.Secret && !slices.Contains(p.kinds.Kinds, kind) && hookOf(o) == ""})
	}
}

func (p *parcel) take(o input.Object) (err error) {
	if reason := p.whyNot(o); reason != "" {
		return o.Errorf("%s", reason)
	}
	var taken manifest.Object
	into := &p.manifests
	if isOrigin(o) {
		into = &p.origins
		taken, err = parseOrigin(o)
	} else {
		taken, err = p.parseManifest(o)
	}
	if err != nil {
		return err
	}
	if first, twice := p.places[taken.Ref]; twice {
		return o.Errorf("it is there a second time, after %s; keep one", first)
	}
	*into, p.places[taken.Ref] = append(*into, taken), o.Place
	p.takenKeys.Insert(keysOf(o)...)
	p.losses = append(p.losses, lossesOf(o)...)
	return nil
}

func (p *parcel) parseManifest(o input.Object) (manifest.Object, error) {
	u := o.DeepCopy()
	if isExported(o) {
		// None of this reaches a member, so it must not count against the size or pass for the author's.
		u.SetManagedFields(nil)
		dropBookkeeping(u)
	}
	raw, err := json.Marshal(u.Object)
	if err != nil {
		return manifest.Object{}, o.Errorf("%w", err)
	}
	m, err := manifest.Parser{Kinds: p.kinds.Kinds, Flag: "--workload-kinds"}.Parse(o.Place, raw)
	switch {
	case len(raw) <= manifest.MaxBytes:
		return m.Object, err
	case o.GroupVersionKind().GroupKind() == manifest.ConfigMap:
		return m.Object, o.Errorf("it takes %d bytes, and a manifest may take %d KiB; label it %s=true, and it stays on the host and is copied", len(raw), manifest.MaxBytes>>10, v1alpha1.LabelCopy)
	}
	return m.Object, o.Errorf("it takes %d bytes, and a manifest may take %d KiB; move data out of it, into a ConfigMap", len(raw), manifest.MaxBytes>>10)
}

func isExported(o input.Object) bool {
	return o.GetUID() != "" || o.GetResourceVersion() != ""
}

// dropBookkeeping removes kubectl's record of an object, which repeats all of it, and the marks of Atoll.
func dropBookkeeping(u *unstructured.Unstructured) {
	metadata, _ := u.Object["metadata"].(map[string]any)
	for _, field := range []string{"labels", "annotations"} {
		entries, _ := metadata[field].(map[string]any)
		maps.DeleteFunc(entries, func(key string, _ any) bool {
			return key == corev1.LastAppliedConfigAnnotation || strings.HasPrefix(key, v1alpha1.KeyPrefix)
		})
	}
}

// workload returns one that the schema's limits and the controller's checks accept.
func (p *parcel) workload(name string, spec v1alpha1.FederatedWorkloadSpec) (*v1alpha1.FederatedWorkload, error) {
	const split = "split the input into several workloads"
	switch {
	case len(p.manifests) == 0:
		return nil, errors.New("a workload needs a manifest, and the input has none; Secrets alone reach members by the copies of a FederatedNamespace")
	case len(p.manifests) > maxManifests:
		return nil, fmt.Errorf("there are %d manifests, and a workload may have %d; %s", len(p.manifests), maxManifests, split)
	case len(p.origins) > maxCopies:
		return nil, fmt.Errorf("there are %d Secrets and ConfigMaps to copy, and a workload may name %d; %s", len(p.origins), maxCopies, split)
	}
	w := &v1alpha1.FederatedWorkload{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: ref.Workload.APIName()},
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: p.namespace},
		Spec:       spec,
	}
	for i := range p.manifests {
		raw, err := json.Marshal(p.manifests[i].Document(""))
		if err != nil {
			return nil, err
		}
		w.Spec.Manifests = append(w.Spec.Manifests, runtime.RawExtension{Raw: raw})
	}
	for _, origin := range p.origins {
		w.Spec.Copies = append(w.Spec.Copies, v1alpha1.Copy{Kind: origin.Kind, Name: origin.Name})
	}
	layer, err := render.WorkloadLayer(w, p.kinds.Kinds)
	if err != nil {
		return nil, err
	}
	// With no overrides, only the sum of the manifests can be at fault.
	if _, err := render.Compose(w.Namespace, layer); err != nil {
		return nil, fmt.Errorf("%w; %s, or label large ConfigMaps %s=true to have them copied", err, split, v1alpha1.LabelCopy)
	}
	return w, nil
}
