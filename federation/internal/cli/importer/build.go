package importer

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
)

// output is what import prints.
type output struct {
	profiles []*v1alpha1.NamespaceProfile
	sources  []*v1alpha1.FederatedNamespace
}

// build returns the profiles and the sources that give each member the imported objects. minUsers is the value of
// --min-namespaces, or 0 for its default.
func build(imported namespaces, host *snapshot.Snapshot, minUsers int) (*output, error) {
	drafts := newDrafts(asTemplates(imported))
	minUsers = cmp.Or(minUsers, max(2, len(drafts)/exceptionRatio))

	out := &output{}
	names := map[*profile][]string{}
	for _, p := range findProfiles(drafts, minUsers) {
		prefix := "baseline"
		if len(p.users) < len(drafts) {
			prefix = strings.ToLower(sortedRefs(p.manifests)[0].Kind)
		}
		names[p] = out.addProfiles(host, prefix, p.split())
	}
	for _, d := range drafts {
		var profiles []string
		for _, p := range d.profiles {
			profiles = append(profiles, names[p]...)
		}
		out.addSource(host, d, profiles)
	}
	return out, out.verify(imported, host.Config)
}

// addSource adds a draft's FederatedNamespace. What doesn't fit into its spec goes into profiles that only it uses.
func (out *output) addSource(host *snapshot.Snapshot, d *draft, profiles []string) {
	withName := func(template string) string { return replaceToken(template, namespaceVariable, d.name) }
	parts := d.ownLayer().mapStrings(withName).split()
	last := len(parts) - 1
	own := parts[last].spec(host.Config.NamespaceKinds)
	out.sources = append(out.sources, &v1alpha1.FederatedNamespace{
		TypeMeta:   typeMeta(ref.Source),
		ObjectMeta: metav1.ObjectMeta{Name: d.name},
		Spec: v1alpha1.FederatedNamespaceSpec{
			Placement:      &v1alpha1.Placement{ClusterNames: sortedKeys(d.members)},
			ConflictPolicy: v1alpha1.ConflictPolicyAdopt,
			Profiles:       append(profiles, out.addProfiles(host, d.name, parts[:last])...),
			Variables:      own.Variables,
			Labels:         own.Labels,
			Annotations:    own.Annotations,
			Manifests:      own.Manifests,
			Overrides:      own.Overrides,
		},
	})
}

// addProfiles adds a profile for each layer, and returns their names.
func (out *output) addProfiles(host *snapshot.Snapshot, prefix string, layers []layer) (names []string) {
	for _, l := range layers {
		names = append(names, out.addProfile(host, prefix, l.spec(host.Config.NamespaceKinds)))
	}
	return names
}

// addProfile names a profile after a hash of its spec, so that the outputs of several imports can be applied together. It
// never takes the name of a different profile on the host, such as one that was imported earlier and then edited.
func (out *output) addProfile(host *snapshot.Snapshot, prefix string, spec v1alpha1.NamespaceProfileSpec) string {
	content := canonical(spec)
	isDifferent := func(p *v1alpha1.NamespaceProfile) bool {
		return p != nil && (p.DeletionTimestamp != nil || canonical(p.Spec) != content)
	}
	for attempt := 0; ; attempt++ {
		hash := sha256.Sum256(fmt.Append(nil, content, attempt))
		name := fmt.Sprintf("%s-%x", prefix, hash[:4])
		i := slices.IndexFunc(out.profiles, func(p *v1alpha1.NamespaceProfile) bool { return p.Name == name })
		if isDifferent(host.Profiles[name]) || i >= 0 && isDifferent(out.profiles[i]) {
			continue
		}
		if i < 0 {
			out.profiles = append(out.profiles, &v1alpha1.NamespaceProfile{
				TypeMeta:   typeMeta(ref.Profile),
				ObjectMeta: metav1.ObjectMeta{Name: name},
				Spec:       spec,
			})
		}
		return name
	}
}

// canonical is encode for a value with raw JSON in it, whose keys can have any order.
func canonical(value any) string {
	decoder := json.NewDecoder(strings.NewReader(encode(value)))
	decoder.UseNumber()
	var decoded any
	_ = decoder.Decode(&decoded) // it was just encoded
	return encode(decoded)
}

func typeMeta(kind ref.Kind) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: kind.APIName()}
}
