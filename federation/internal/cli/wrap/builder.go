package wrap

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// These limits must match the schemas of FederatedWorkload and FederatedAddon.
const (
	maxName         = 63
	maxManifests    = 100
	maxAddonObjects = 250
	maxCopies       = 50
	maxClusterCount = 1000
	maxWeights      = 50
	maxWeight       = 1000000
)

// builder sorts the input objects into manifests, origins and rejections, each in input order.
type builder struct {
	kind sourceKind
	// namespace is the workload's namespace. It is empty if kubectl apply chooses it, and for an add-on.
	namespace string
	// fromNamespace is a namespace whose objects are moved into namespace.
	fromNamespace    string
	kinds            allowedKinds
	adopt, variables bool

	manifests []manifest.Object
	// origins are the Secrets and ConfigMaps that stay on the host, and that the source copies.
	origins    []manifest.Object
	rejections []rejection
	// objectWarnings are the warnings about single accepted objects.
	objectWarnings []string

	// locations contains the location in the input of each accepted object.
	locations map[manifest.Ref]string
	// acceptedKeys contains the values of --exclude that would match an accepted object.
	acceptedKeys sets.Set[string]
}

// rejection is an input object that the source can't contain.
type rejection struct {
	object input.Object
	err    error
	// wholeKind is true if every object of this kind would be rejected.
	wholeKind bool
}

func newBuilder(kind sourceKind, policy v1alpha1.ConflictPolicy, variables bool) *builder {
	return &builder{
		kind:         kind,
		adopt:        policy == v1alpha1.ConflictPolicyAdopt,
		variables:    variables,
		locations:    map[manifest.Ref]string{},
		acceptedKeys: sets.New[string](),
	}
}

// add accepts an object, or records why it is rejected.
func (b *builder) add(o input.Object) {
	kind := o.GroupVersionKind().GroupKind()
	if b.kinds.isHidden && !slices.Contains(b.kinds.Kinds, kind) && mayBeAllowed(kind) {
		b.kinds.Kinds = b.kinds.Union(manifest.Kinds{kind})
		b.objectWarnings = append(b.objectWarnings, fmt.Sprintf("%s is not a default kind, and you may not read which others the "+
			"namespace allows; if the workload's status says Invalid, ask an administrator to add it to workloadKinds", kind))
	}
	if err := b.accept(o); err != nil {
		wholeKind := b.kind == workloadKind && kind != manifest.Secret && !slices.Contains(b.kinds.Kinds, kind)
		b.rejections = append(b.rejections, rejection{object: o, err: err, wholeKind: wholeKind})
	}
}

// mayBeAllowed reports whether an administrator can allow a kind.
func mayBeAllowed(kind schema.GroupKind) bool {
	return slices.Contains(manifest.ValidKinds([]string{kind.String()}), kind)
}

// accept validates an object, and adds it to the manifests or the origins.
func (b *builder) accept(o input.Object) error {
	if reason := b.rejectionReason(o); reason != "" {
		return o.Errorf("%s", reason)
	}
	parse, list := b.parseManifest, &b.manifests
	if isOrigin(o) {
		parse, list = parseOrigin, &b.origins
	}
	parsed, err := parse(o)
	if err != nil {
		return err
	}
	if b.kind == addonKind {
		parsed.Namespace = o.GetNamespace()
	}
	if first, duplicate := b.locations[parsed.Ref]; duplicate {
		return o.Errorf("it is a duplicate of the object in %s; remove one of them", first)
	}
	*list = append(*list, parsed)
	b.locations[parsed.Ref] = o.Location
	b.acceptedKeys.Insert(excludeKeys(o)...)
	b.objectWarnings = append(b.objectWarnings, metadataWarnings(o)...)
	b.objectWarnings = append(b.objectWarnings, b.variableWarnings(o)...)
	if !b.adopt { // an adopted Service keeps its node ports
		b.objectWarnings = append(b.objectWarnings, nodePortWarnings(o, parsed)...)
	}
	return nil
}

func (b *builder) parseManifest(o input.Object) (manifest.Object, error) {
	u := o.DeepCopy()
	if isExported(o) {
		// No member receives this metadata, so it must not count toward the size limit or fail validation.
		u.SetManagedFields(nil)
		manifest.DropAllocated(u) // it reads the annotation that is dropped next
		u.SetUID("")
		u.SetResourceVersion("")
		dropToolMetadata(u)
	}
	raw, err := json.Marshal(u.Object)
	if err != nil {
		return manifest.Object{}, o.Errorf("%w", err)
	}
	parser, limit := render.WorkloadParser(b.kinds.Kinds), manifest.MaxBytes
	if b.kind == addonKind {
		parser, limit = manifest.Parser{Addon: true}, manifest.MaxAddonBytes
	}
	if len(raw) > limit {
		return manifest.Object{}, o.Errorf("it is %d bytes, and the limit for a manifest is %d KiB; %s",
			len(raw), limit>>10, sizeAdvice(o.GroupVersionKind().GroupKind()))
	}
	return b.parseWithVariables(parser, o.Location, raw, u)
}

// sizeAdvice says how to make a manifest smaller.
func sizeAdvice(kind schema.GroupKind) string {
	switch kind {
	case manifest.ConfigMap:
		return fmt.Sprintf("label it %s=true, so that it stays on the host and is copied", v1alpha1.LabelCopy)
	case manifest.CRD:
		return "remove the descriptions from its schema"
	}
	return "move data from it into a ConfigMap"
}

// encodeManifests returns objects as the manifests of a spec.
func encodeManifests(objects []manifest.Object) []runtime.RawExtension {
	manifests := make([]runtime.RawExtension, len(objects))
	for i, o := range objects {
		manifests[i].Raw, _ = json.Marshal(o.Document(o.Namespace)) // it was decoded from JSON
	}
	return manifests
}

// isExported reports whether an object was read from a cluster, for example with kubectl get -o yaml.
func isExported(o input.Object) bool {
	return o.GetUID() != "" || o.GetResourceVersion() != ""
}

// dropToolMetadata removes Atoll's labels and annotations, and kubectl's last-applied-configuration annotation, which
// repeats the whole object.
func dropToolMetadata(u *unstructured.Unstructured) {
	metadata, _ := u.Object["metadata"].(map[string]any)
	for _, field := range []string{"labels", "annotations"} {
		entries, _ := metadata[field].(map[string]any)
		maps.DeleteFunc(entries, func(key string, _ any) bool {
			return key == corev1.LastAppliedConfigAnnotation || strings.HasPrefix(key, v1alpha1.KeyPrefix)
		})
	}
}
