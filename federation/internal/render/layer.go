package render

import (
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

var specPath = field.NewPath("spec")

// Layer is what one profile, or a FederatedNamespace itself, adds to a namespace. It shares nothing with
// the object that it was made of.
type Layer struct {
	// prefix starts every message about the layer. It is empty for the source, whose status shows them.
	prefix string
	// whole names what the layer is a part of, in a message about its size.
	whole               string
	labels, annotations map[string]string
	items               []*item
	overrides           []*override
}

// item is a manifest, or a copy. Of a copy, only Ref is known, and Namespace, which is then the host's.
type item struct {
	manifest.Manifest
	isCopy bool
	entry  string
}

// override is a checked Override whose target has yet to be found.
type override struct {
	change manifest.Change
	target *v1alpha1.OverrideTarget
	// rule is nil if the override has no placement.
	rule  *placement.Rule
	entry string
}

// ProfileLayer checks a profile, as far as that can be done without a namespace.
func ProfileLayer(p *v1alpha1.NamespaceProfile, kinds manifest.Kinds) (*Layer, error) {
	return newLayer("nsprofile "+p.Name+": ", &p.Spec, namespaceParser(kinds))
}

// NamespaceLayer checks the part of a source's spec that a profile also has.
func NamespaceLayer(s *v1alpha1.FederatedNamespace, kinds manifest.Kinds) (*Layer, error) {
	return newLayer("", &v1alpha1.NamespaceProfileSpec{
		Labels:      s.Spec.Labels,
		Annotations: s.Spec.Annotations,
		Manifests:   s.Spec.Manifests,
		Copies:      s.Spec.Copies,
		Overrides:   s.Spec.Overrides,
	}, namespaceParser(kinds))
}

func namespaceParser(kinds manifest.Kinds) manifest.Parser {
	return manifest.Parser{Kinds: kinds, Flag: "--namespace-kinds"}
}

func newLayer(prefix string, spec *v1alpha1.NamespaceProfileSpec, parser manifest.Parser) (*Layer, error) {
	l := &Layer{prefix: prefix, whole: "with its profiles, the namespace", labels: maps.Clone(spec.Labels), annotations: maps.Clone(spec.Annotations)}
	faults := append(l.addItems(spec, parser), l.addOverrides(spec.Overrides)...)
	faults.AddFields(manifest.ValidateMetadata(spec.Labels, spec.Annotations, specPath))
	if err := faults.Err(); err != nil {
		return nil, fmt.Errorf("%s%w", prefix, err)
	}
	return l, nil
}

func (l *Layer) addItems(spec *v1alpha1.NamespaceProfileSpec, parser manifest.Parser) (faults manifest.Errors) {
	entries := map[manifest.Ref]string{}
	add := func(entry string, m manifest.Manifest, isCopy bool) {
		if first, taken := entries[m.Ref]; taken {
			faults = append(faults, manifest.EntryError(entry, m.Ref, fmt.Errorf("duplicates %s", first)))
			return
		}
		entries[m.Ref] = entry
		l.items = append(l.items, &item{Manifest: m, isCopy: isCopy, entry: l.prefix + entry})
	}

	for i, raw := range spec.Manifests {
		entry := specPath.Child("manifests").Index(i).String()
		m, err := parser.Parse(entry, raw.Raw)
		if err != nil {
			faults = append(faults, err)
			continue
		}
		add(entry, m, false)
	}
	for i, c := range spec.Copies {
		path := specPath.Child("copies").Index(i)
		ref := manifest.Ref{GroupKind: schema.GroupKind{Kind: c.Kind}, Name: c.Name}
		if ref.GroupKind != manifest.Secret && ref.GroupKind != manifest.ConfigMap {
			faults = append(faults, field.NotSupported(path.Child("kind"), c.Kind, []string{manifest.ConfigMap.Kind, manifest.Secret.Kind}))
			continue
		}
		add(path.String(), manifest.Manifest{Object: manifest.Object{Ref: ref}, Namespace: c.Namespace}, true)
	}
	return faults
}

func (l *Layer) addOverrides(overrides []v1alpha1.Override) (faults manifest.Errors) {
	for i := range overrides {
		spec, path := overrides[i].DeepCopy(), specPath.Child("overrides").Index(i)
		o := &override{target: spec.Target, entry: l.prefix + path.String()}
		var err error
		if o.change, err = manifest.ParseChange(spec); err != nil {
			faults = append(faults, manifest.EntryError(path.String(), o.writtenTarget(), err))
		}
		if spec.Placement != nil {
			rule, errs := placement.Compile(spec.Placement, path.Child("placement"))
			faults.AddFields(errs)
			o.rule = &rule
		}
		l.overrides = append(l.overrides, o)
	}
	return faults
}

// writtenTarget returns the target as the override spells it, or the zero Ref if it names none.
func (o *override) writtenTarget() manifest.Ref {
	if o.target == nil {
		return manifest.Ref{}
	}
	return manifest.Ref{GroupKind: schema.ParseGroupKind(o.target.Kind), Name: o.target.Name}
}

func (o *override) holdsIn(c model.Member) bool {
	return o.rule == nil || o.rule.Evaluate(c) == placement.Placed
}
