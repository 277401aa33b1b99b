package check

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// source is one life of a FederatedNamespace or a FederatedWorkload.
type source struct {
	name, namespace string
	uid             types.UID
	workload        bool
	versions        timeline[*version]
}

func (s *source) String() string {
	if s.workload {
		return fmt.Sprintf("fedwl/%s/%s (%.8s)", s.namespace, s.name, s.uid)
	}
	return fmt.Sprintf("fedns/%s (%.8s)", s.name, s.uid)
}

func (s *source) isReadBy(r Read) bool {
	if s.workload {
		return r.Resource == "federatedworkloads" && r.Namespace == s.namespace && r.Name == s.name
	}
	return r.Resource == "federatednamespaces" && r.Name == s.name
}

// pickedAt returns when a member last became one of a workload's picks, up to a revision.
func (s *source) pickedAt(m *member, revision int64) (at int64) {
	was := false
	for _, e := range s.versions.until(revision) {
		is := slices.Contains(e.value.picked, m.name)
		if is && !was {
			at = e.Revision
		}
		was = is
	}
	return at
}

// reach is how much a policy deletes. The milder of two is the lesser.
type reach int

const (
	nothing reach = iota
	contents
	everything
)

var reaches = map[v1alpha1.DeletionPolicy]reach{v1alpha1.DeletionPolicyDeleteContents: contents, v1alpha1.DeletionPolicyDelete: everything}

// covers reports whether a removal takes an object of the source's.
func (r reach) covers(k key, o object) bool {
	if k.kind == namespaceKind {
		return r == everything && o.created
	}
	return r >= contents
}

// version is a source as the host has stored it.
type version struct {
	generation     int64
	deleting, gone bool

	profiles             []string
	labels               map[string]string
	manifests            []runtime.RawExtension
	copies               []v1alpha1.Copy
	placement            *v1alpha1.Placement
	onDelete, onDeselect reach
	// count is a workload's clusterCount, or 0.
	count int

	status          any
	synced          metav1.Condition
	problems        []v1alpha1.Problem
	picked, purging []string
}

func namespaceVersion(o *v1alpha1.FederatedNamespace) version {
	return version{
		generation: o.Generation, deleting: o.DeletionTimestamp != nil,
		profiles: o.Spec.Profiles, labels: o.Spec.Labels, manifests: o.Spec.Manifests, copies: o.Spec.Copies, placement: o.Spec.Placement,
		onDelete: reaches[o.Spec.DeletionPolicy], onDeselect: reaches[o.Spec.DeselectPolicy],
		status: o.Status, synced: syncedOf(o.Status.Conditions), problems: o.Status.Problems,
	}
}

func workloadVersion(o *v1alpha1.FederatedWorkload) version {
	v := version{
		generation: o.Generation, deleting: o.DeletionTimestamp != nil, manifests: o.Spec.Manifests, placement: o.Spec.Placement,
		status: o.Status, synced: syncedOf(o.Status.Conditions), problems: o.Status.Problems,
	}
	if o.Spec.DeletionPolicy != v1alpha1.DeletionPolicyRetain {
		v.onDelete, v.onDeselect = contents, contents
	}
	if count := o.Spec.Scheduling.ClusterCount; count != nil {
		v.count = int(*count)
	}
	for _, c := range o.Status.Clusters {
		v.picked = append(v.picked, c.Name)
	}
	for _, e := range o.Status.Evictions {
		if e.State == v1alpha1.EvictionPurging {
			v.purging = append(v.purging, e.Cluster)
		}
	}
	return v
}

func syncedOf(conditions []metav1.Condition) metav1.Condition {
	if c := meta.FindStatusCondition(conditions, v1alpha1.ConditionSynced); c != nil {
		return *c
	}
	return metav1.Condition{}
}

// reported is whether the status is that of this generation.
func (v *version) reported() bool {
	return v.synced.ObservedGeneration == v.generation
}

// settled is whether the status tells of a delivery that has gone as far as it can.
func (v *version) settled() bool {
	return v.synced.Reason == v1alpha1.ReasonSynced || v.synced.Reason == v1alpha1.ReasonConflict
}

func (v *version) selects(m *member) bool {
	p := v.placement
	return p == nil || (p.ClusterNames == nil || slices.Contains(p.ClusterNames, m.name)) &&
		(p.ClusterSelector == nil || labels.SelectorFromSet(p.ClusterSelector.MatchLabels).Matches(labels.Set(m.labels)))
}

// places is selects, but for a workload with a count: there the choice is Atoll's, and the status has it.
func (v *version) places(m *member) bool {
	return v.selects(m) && (v.count == 0 || slices.Contains(v.picked, m.name))
}

func (h *history) selectsAny(v *version) bool {
	return slices.ContainsFunc(h.members, v.selects)
}

// wish has the content of each object. That of a copy is empty while its origin is missing.
type wish map[key]string

// wishOf merges a version with the profiles and origins of a revision. While a profile is missing, it returns nil.
func (h *history) wishOf(s *source, v *version, revision int64) wish {
	w, merged := wish{}, map[string]string{}
	add := func(labels map[string]string, manifests []runtime.RawExtension) {
		maps.Copy(merged, labels)
		for _, manifest := range manifests {
			k, content := describe(decode(manifest))
			w[key{k.kind, s.namespace, k.name}] = content
		}
	}
	for _, name := range v.profiles {
		profile := h.profiles[name].at(revision)
		if profile == nil {
			return nil
		}
		add(profile.Spec.Labels, profile.Spec.Manifests)
	}
	add(v.labels, v.manifests)
	for _, c := range v.copies {
		w[key{c.Kind, s.namespace, c.Name}] = h.origins[key{c.Kind, c.Namespace, c.Name}].at(revision)
	}
	if !s.workload {
		w[namespaceKey(s.namespace)] = ownLabels(merged)
	}
	return w
}

func decode(manifest runtime.RawExtension) runtime.Object {
	o, _, err := scheme.Codecs.UniversalDeserializer().Decode(manifest.Raw, nil, nil)
	if err != nil {
		panic(fmt.Sprintf("the checker has no model of the manifest %s: %v", manifest.Raw, err))
	}
	return o
}

// concerned returns the keys that some wishes have, and those that the source has ever had in a store.
func concerned(s *source, in *store, wishes ...wish) []key {
	all := wish{}
	for _, w := range wishes {
		maps.Copy(all, w)
	}
	for k, states := range in.objects {
		if slices.ContainsFunc(states, func(e entry[state]) bool { return e.value.owner == s.uid }) {
			all[k] = ""
		}
	}
	return sortedKeys(all)
}

func (w wish) describe(k key) string {
	if content, wished := w[k]; wished {
		return content
	}
	return "absent"
}
