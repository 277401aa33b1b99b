package render

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

var specPath = field.NewPath("spec")

// Layer is the validated contribution of one profile or source. It shares no memory with the
// object that it was made from.
type Layer struct {
	// messagePrefix starts every message about the layer. It is empty for the source itself, whose status shows them.
	messagePrefix string
	// subject names the composed result in messages about its size.
	subject string
	// selfService is true for a profile that a tenant may choose.
	selfService bool
	// rule is the placement of a profile, or nil if the layer applies to every member.
	rule *placement.Rule
	// isWorkload is true for the layer of a workload.
	isWorkload bool
	// isFromHost is true if the labels come from a Namespace on the host, which a tenant may be able to change.
	isFromHost bool
	// onlyTightens is true if a label replaces an earlier one only with a stricter Pod Security level.
	onlyTightens bool

	// metadata has the labels and annotations for the Namespace.
	metadata  manifest.Manifest
	items     []*item
	overrides []*override
}

// item is a manifest or a copy. A copy has only a Ref and a WrittenNamespace, which is that of its origin.
type item struct {
	manifest.Manifest
	// id is the result of Ref.ID. The namespaces that use a profile share it.
	id     string
	isCopy bool
	// entry names the item in messages, as Copy.Entry does.
	entry string
	// rule is that of its layer.
	rule *placement.Rule
}

// ProfileLayer validates a profile, as far as that is possible without knowing the namespace.
func ProfileLayer(profile *v1alpha1.NamespaceProfile, kinds manifest.Kinds) (*Layer, error) {
	return newNamespaceLayer(profilePrefix(profile.Name), &profile.Spec, kinds, profile.Spec.Variables)
}

func profilePrefix(name string) string {
	return "nsprofile " + name + ": "
}

// NamespaceLayer validates the fields of a FederatedNamespace that a profile also has.
func NamespaceLayer(source *v1alpha1.FederatedNamespace, kinds manifest.Kinds) (*Layer, error) {
	return newNamespaceLayer("", &v1alpha1.NamespaceProfileSpec{
		Labels:        source.Spec.Labels,
		Annotations:   source.Spec.Annotations,
		Manifests:     source.Spec.Manifests,
		Copies:        source.Spec.Copies,
		Overrides:     source.Spec.Overrides,
		Variables:     source.Spec.Variables,
		WorkloadKinds: source.Spec.WorkloadKinds,
	}, kinds, source.Spec.Variables && !IsAutoFederated(source)) // what comes from the host's Namespace stays text
}

func newNamespaceLayer(
	messagePrefix string, spec *v1alpha1.NamespaceProfileSpec, kinds manifest.Kinds, variablesInMetadata bool,
) (*Layer, error) {
	l := &Layer{messagePrefix: messagePrefix, subject: "with its profiles, the namespace", selfService: spec.SelfService}
	errs := validateWorkloadKinds(spec.WorkloadKinds)
	var fieldErrs field.ErrorList
	l.metadata, fieldErrs = manifest.NamespaceManifest(spec.Labels, spec.Annotations, variablesInMetadata, specPath)
	errs.AddFields(fieldErrs)
	if spec.Placement != nil {
		rule, fieldErrs := placement.Compile(spec.Placement.DeepCopy(), specPath.Child("placement"))
		errs.AddFields(fieldErrs)
		l.rule = &rule
	}
	parser := manifest.Parser{Kinds: kinds, Flag: "--" + config.FlagNamespaceKinds, Variables: spec.Variables}
	errs = append(errs, l.load(spec.Manifests, inOneNamespace(spec.Copies), spec.Overrides, parser)...)
	if len(errs) > 0 {
		return nil, fmt.Errorf("%s%w", messagePrefix, errs.Err())
	}
	return l, nil
}

// inOneNamespace returns the copies of a source that is no add-on. They have no target namespace.
func inOneNamespace(copies []v1alpha1.Copy) []v1alpha1.AddonCopy {
	converted := make([]v1alpha1.AddonCopy, len(copies))
	for i, c := range copies {
		converted[i] = v1alpha1.AddonCopy{Kind: c.Kind, Namespace: c.Namespace, Name: c.Name}
	}
	return converted
}

// WorkloadLayer validates a workload's manifests, copies and overrides, none of which may reach beyond the workload's own
// objects. It must be composed alone. The resulting Namespace is a placeholder that must not be applied.
func WorkloadLayer(source *v1alpha1.FederatedWorkload, kinds manifest.Kinds) (*Layer, error) {
	var errs manifest.Errors
	for i, c := range source.Spec.Copies {
		if c.Namespace != "" && c.Namespace != source.Namespace {
			path := specPath.Child("copies").Index(i).Child("namespace")
			detail := "a workload copies only from its own namespace, " + source.Namespace
			errs = append(errs, field.Invalid(path, c.Namespace, detail))
		}
	}
	for i, o := range source.Spec.Overrides {
		if o.Target == nil || targetRef(o.Target).GroupKind == manifest.Namespace {
			err := errors.New("a workload can't change the Namespace; name one of its manifests as the target")
			errs = append(errs, manifest.EntryError(specPath.Child("overrides").Index(i).String(), manifest.Ref{}, err))
		}
	}

	l := &Layer{subject: "the workload", isWorkload: true}
	parser := WorkloadParser(kinds)
	parser.Variables = source.Spec.Variables
	errs = append(errs, l.load(source.Spec.Manifests, inOneNamespace(source.Spec.Copies), source.Spec.Overrides, parser)...)
	if len(errs) > 0 {
		return nil, errs.Err()
	}
	return l, nil
}

// load fills the layer with objects and overrides. The errors name every entry that is invalid.
func (l *Layer) load(
	manifests []runtime.RawExtension, copies []v1alpha1.AddonCopy, overrides []v1alpha1.Override, parser manifest.Parser,
) manifest.Errors {
	errs := slices.Concat(l.loadManifests(manifests, parser), l.loadCopies(copies), l.loadOverrides(overrides, parser.Variables))
	if parser.Addon {
		errs = append(errs, l.setScopes()...)
	}

	entries := map[manifest.Ref]string{}
	for _, it := range l.items {
		if first, found := entries[it.Ref]; found {
			errs = append(errs, manifest.EntryError(it.entry, it.Ref, fmt.Errorf("duplicates %s", first)))
		} else {
			entries[it.Ref] = it.entry
		}
		it.id = it.ID()
		it.entry = l.messagePrefix + it.entry
		it.rule = l.rule
	}
	return errs
}

func (l *Layer) loadManifests(manifests []runtime.RawExtension, parser manifest.Parser) (errs manifest.Errors) {
	for i, raw := range manifests {
		entry := specPath.Child("manifests").Index(i).String()
		m, err := parser.Parse(entry, raw.Raw)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		l.items = append(l.items, &item{Manifest: m, entry: entry})
	}
	return errs
}

func (l *Layer) loadCopies(copies []v1alpha1.AddonCopy) (errs manifest.Errors) {
	for i, c := range copies {
		path := specPath.Child("copies").Index(i)
		it := &item{isCopy: true, entry: path.String()}
		it.Ref = manifest.Ref{GroupKind: schema.GroupKind{Kind: c.Kind}, Namespace: c.TargetNamespace, Name: c.Name}
		it.WrittenNamespace = c.Namespace
		if it.GroupKind != manifest.Secret && it.GroupKind != manifest.ConfigMap {
			supported := []string{manifest.ConfigMap.Kind, manifest.Secret.Kind}
			errs = append(errs, field.NotSupported(path.Child("kind"), c.Kind, supported))
			continue
		}
		l.items = append(l.items, it)
	}
	return errs
}

func (l *Layer) loadOverrides(overrides []v1alpha1.Override, variables bool) manifest.Errors {
	var errs manifest.Errors
	for i := range overrides {
		spec := overrides[i].DeepCopy()
		path := specPath.Child("overrides").Index(i)
		change, err := manifest.ParseChange(spec, variables)
		if spec.Omit && (spec.Target == nil || spec.Patch != nil || spec.Set != nil || spec.Remove != nil) {
			err = errors.New("an override with omit must set target, and must not set patch, set or remove")
		}
		if err != nil {
			errs = append(errs, manifest.EntryError(path.String(), targetRef(spec.Target), err))
		}
		o := &override{change: change, omit: spec.Omit, target: spec.Target, layerRule: l.rule, entry: l.messagePrefix + path.String()}
		if spec.Placement != nil {
			rule, fieldErrs := placement.Compile(spec.Placement, path.Child("placement"))
			errs.AddFields(fieldErrs)
			o.rule = &rule
		}
		l.overrides = append(l.overrides, o)
	}
	return errs
}

// validateFor returns the errors that the layer has in one particular namespace.
func (l *Layer) validateFor(namespace string) manifest.Errors {
	var errs manifest.Errors
	for _, err := range validateNameLabel(l.metadata.Labels, namespace, specPath) {
		errs = append(errs, fmt.Errorf("%s%w", l.messagePrefix, err))
	}
	for _, it := range l.items {
		if it.isCopy || namespace == "" {
			continue
		}
		if err := it.CheckNamespace(namespace); err != nil {
			errs = append(errs, manifest.EntryError(it.entry, it.Ref, err))
		}
	}
	return errs
}
