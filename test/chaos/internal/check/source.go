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

// source is a FederatedNamespace or a FederatedWorkload with one UID.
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

// scheduledAt returns the last revision, up to the given one, at which a workload was scheduled to a member.
func (s *source) scheduledAt(m *member, revision int64) (at int64) {
	was := false
	for _, e := range s.versions.until(revision) {
		is := slices.Contains(e.value.scheduled, m.name)
		if is && !was {
			at = e.Revision
		}
		was = is
	}
	return at
}

// scope is how much a policy deletes. A milder policy has a lower value.
type scope int

const (
	nothing scope = iota
	contents
	everything
)

var scopes = map[v1alpha1.DeletionPolicy]scope{
	v1alpha1.DeletionPolicyDeleteContents: contents, v1alpha1.DeletionPolicyDelete: everything,
}

// covers reports whether a removal with this scope deletes an object of the source.
func (r scope) covers(k key, o object) bool {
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
	onDelete, onDeselect scope
	// count is a workload's clusterCount, or 0.
	count int

	status             any
	synced             metav1.Condition
	problems           []v1alpha1.Problem
	scheduled, purging []string
}

func namespaceVersion(o *v1alpha1.FederatedNamespace) version {
	return version{
		generation: o.Generation, deleting: o.DeletionTimestamp != nil,
		profiles: o.Spec.Profiles, labels: o.Spec.Labels, manifests: o.Spec.Manifests, copies: o.Spec.Copies,
		placement: o.Spec.Placement,
		onDelete:  scopes[o.Spec.DeletionPolicy], onDeselect: scopes[o.Spec.DeselectPolicy],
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
		v.scheduled = append(v.scheduled, c.Name)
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

// reported is true if the status describes this generation.
func (v *version) reported() bool {
	return v.synced.ObservedGeneration == v.generation
}

// settled is true if the status shows that delivery has gone as far as it can.
func (v *version) settled() bool {
	return v.synced.Reason == v1alpha1.ReasonSynced || v.synced.Reason == v1alpha1.ReasonConflict
}

func (v *version) selects(m *member) bool {
	p := v.placement
	return p == nil || (p.ClusterNames == nil || slices.Contains(p.ClusterNames, m.name)) &&
		(p.ClusterSelector == nil || labels.SelectorFromSet(p.ClusterSelector.MatchLabels).Matches(labels.Set(m.labels)))
}

// places is selects, except for a workload with a clusterCount. There Atoll chooses the members, and the status lists
// them.
func (v *version) places(m *member) bool {
	return v.selects(m) && (v.count == 0 || slices.Contains(v.scheduled, m.name))
}

func (h *history) selectsAny(v *version) bool {
	return slices.ContainsFunc(h.members, v.selects)
}

// desiredState has the content of each desired object. The content of a copy is empty while its origin is missing.
type desiredState map[key]string

// desiredStateOf merges a version with the profiles and origins of a revision. It returns nil while a profile is
// missing.
func (h *history) desiredStateOf(s *source, v *version, revision int64) desiredState {
	w, merged := desiredState{}, map[string]string{}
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

// relevantKeys returns the keys of some desired states, and those of every object that the source has owned in a store.
func relevantKeys(s *source, in *store, desired ...desiredState) []key {
	all := desiredState{}
	for _, w := range desired {
		maps.Copy(all, w)
	}
	for k, states := range in.objects {
		if slices.ContainsFunc(states, func(e entry[state]) bool { return e.value.owner == s.uid }) {
			all[k] = ""
		}
	}
	return sortedKeys(all)
}

func (w desiredState) describe(k key) string {
	if content, isDesired := w[k]; isDesired {
		return content
	}
	return "absent"
}
