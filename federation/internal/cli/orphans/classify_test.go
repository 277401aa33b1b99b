package orphans

import (
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

// configMap returns the ConfigMap team/it, as Atoll applied it for a source.
func configMap(source, sourceUID string) apply.ManagedObject {
	applied := metav1.ManagedFieldsEntry{
		Manager:   v1alpha1.FieldManager,
		Operation: metav1.ManagedFieldsOperationApply,
		FieldsV1:  metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{"f:` + v1alpha1.AnnotationSourceUID + `":{}}}}`),
	}
	return apply.ManagedObject{
		Ref: manifest.Ref{GroupKind: manifest.ConfigMap, Name: "it"},
		Metadata: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Namespace:     "team",
			Labels:        map[string]string{v1alpha1.LabelFederation: "f"},
			Annotations:   map[string]string{v1alpha1.AnnotationSource: source, v1alpha1.AnnotationSourceUID: sourceUID},
			ManagedFields: []metav1.ManagedFieldsEntry{applied},
		}},
	}
}

// newTestHost has the federation name f, the member eu, whose region is unknown, and the member us.
func newTestHost(objects ...metav1.Object) *snapshot.Snapshot {
	s := snapshot.New(fixtures.Now, objects...)
	s.Config.FederationName = "f"
	s.Put(
		fixtures.Cluster("eu", "Healthy", `status: {region: ""}`),
		fixtures.Cluster("us", "Healthy", `status: {region: us-east}`),
	)
	return s
}

func classifyInEU(s *snapshot.Snapshot, object apply.ManagedObject) reason {
	return newClassifier(s).classify(s.Clusters["eu"], object)
}

func TestClassifyObjectsOfNamespaces(t *testing.T) {
	check := func(name string, want reason, object apply.ManagedObject, overlays ...string) {
		t.Helper()
		const wasInEU = `{metadata: {uid: now}, status: {ledger: {members: [{name: eu, uid: eu, clusterID: eu}]}}}`
		s := newTestHost(fixtures.Namespace("team", "Synced", 2, 2, append(overlays, wasInEU)...))
		s.Config.NamespaceKinds = manifest.Kinds{manifest.ConfigMap}
		expect.Equal(t, name, want, classifyInEU(s, object))
	}
	const listsIt = `spec: {manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: it}}]}`
	current, earlier := configMap("FederatedNamespace/team", "now"), configMap("FederatedNamespace/team", "before")

	check("desired", notOrphan, current, listsIt)
	check("desired by a successor", notOrphan, earlier, listsIt)
	check("a copy whose origin is missing", notOrphan, earlier, `spec: {copies: [{kind: ConfigMap, name: it}]}`)
	check("about to be pruned", notOrphan, current, fixtures.Paused, `status: {inventory: {objects: [ConfigMap/it]}}`)
	check("unexplained", notListed, current,
		`status: {inventory: {prunes: [{cause: Unexplained, state: Held, objects: [ConfigMap/it]}]}}`)
	check("about to be removed", notOrphan, current, fixtures.PlacedIn("us"), `spec: {deselectPolicy: Delete}`)
	check("of a newer release's source", notOrphan, configMap("Other/team", "now"))
	check("of a deleted source", sourceGone, configMap("FederatedNamespace/gone", "now"))
	check("of an earlier source", notListed, earlier)
	check("of an earlier revision in a rollout", uncertain, earlier, `status: {rollout: {phase: Halted}}`)
	check("in a member that has yet to catch up", uncertain, earlier,
		`status: {rollout: {phase: Complete, members: [{name: eu, state: Waiting, revision: old}]}}`)
	check("of an earlier revision of a profile", uncertain, earlier, `status: {stagedProfiles: [base]}`)
	check("after a rollout", notListed, earlier, `status: {rollout: {phase: Complete}}`)
	check("deselected", notPlaced, current, fixtures.PlacedIn("us"))
	check("placed nowhere", uncertain, current, fixtures.PlacedIn("typo"))
	check("in an unknown region", uncertain, current, `spec: {placement: {regions: [us-east]}}`)
	check("of a source that lacks a profile", uncertain, earlier, `spec: {profiles: [absent]}`)
}

const (
	webRef  = "FederatedWorkload/team/web"
	goneRef = "FederatedWorkload/team/gone"
)

// hostWithWeb returns a host on which the workload team/web is scheduled to one member.
func hostWithWeb(member string, overlays ...string) *snapshot.Snapshot {
	overlays = append(overlays, `spec: {scheduling: {clusterCount: 1}}`)
	return newTestHost(
		fixtures.Namespace("team", "Synced", 2, 2),
		fixtures.Workload("team/web", "Scheduled", []string{member + " Healthy 1/1"}, overlays...),
	)
}

func TestClassifyObjectsOfWorkloads(t *testing.T) {
	check := func(name string, want reason, object apply.ManagedObject, s *snapshot.Snapshot) {
		t.Helper()
		expect.Equal(t, name, want, classifyInEU(s, object))
	}
	annotated := func(object apply.ManagedObject, key, value string) apply.ManagedObject {
		object.Metadata.Annotations[key] = value
		return object
	}
	leavingEU := func(state, purgeMode string) *snapshot.Snapshot {
		return hostWithWeb("us", fixtures.Eviction("eu", "reason: Manual, state: "+state+", purgeMode: "+purgeMode))
	}
	current := configMap(webRef, "team/web")
	annotatedAsEvicted := annotated(configMap(webRef, "team/web"), v1alpha1.AnnotationEvicted, "true")
	sharedWithWeb := annotated(configMap(goneRef, "old"), v1alpha1.AnnotationSharedWith, webRef+"=team/web")
	sharedWithGone := annotated(configMap("FederatedNamespace/gone", "old"), v1alpha1.AnnotationSharedWith, goneRef+"=old")
	statusLost := hostWithWeb("eu", fixtures.PlacedIn("us", "eu"))
	statusLost.Workloads["team/web"].Status = v1alpha1.FederatedWorkloadStatus{}
	forbidden := newTestHost(fixtures.Namespace("team", "Synced", 2, 2))
	forbidden.WorkloadsError = errors.New("forbidden")

	check("desired", notOrphan, current, hostWithWeb("eu"))
	check("being replaced", notOrphan, current, leavingEU("Replacing", "Gracefully"))
	check("being purged", notOrphan, current, leavingEU("Purging", "Gracefully"))
	check("being annotated as evicted", notOrphan, annotatedAsEvicted, leavingEU("Marking", "Never"))
	check("kept", evicted, annotatedAsEvicted, leavingEU("Kept", "Never"))
	check("kept, and no longer in the status", evicted, annotatedAsEvicted, hostWithWeb("us"))
	check("retained in a member", notPlaced, current, hostWithWeb("us"))
	check("retained after a deletion", sourceGone, configMap(goneRef, "old"), hostWithWeb("eu"))
	check("shared with a workload that wants it", notOrphan, sharedWithWeb, hostWithWeb("eu"))
	check("shared with a workload that has left", sourceGone, sharedWithWeb, hostWithWeb("us"))
	check("of an earlier revision in a rollout", uncertain, current, hostWithWeb("eu",
		`{spec: {manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: next}}]}}`,
		`status: {rollout: {phase: Progressing}}`))
	check("of a workload whose status is lost", uncertain, current, statusLost)
	check("of an invalid workload", uncertain, current,
		hostWithWeb("us", `spec: {manifests: [{apiVersion: v1, kind: Node, metadata: {name: a}}]}`))
	check("of a workload that can't be listed", uncertain, configMap(goneRef, "old"), forbidden)
	check("shared with a workload that can't be listed", uncertain, sharedWithGone, forbidden)
}

func TestClassifyWorksWithoutWorkloadKinds(t *testing.T) {
	s := hostWithWeb("us")
	s.Config.WorkloadKinds = nil
	expect.Equal(t, "of a deleted workload", sourceGone, classifyInEU(s, configMap(goneRef, "old")))
	expect.Equal(t, "of a deleted namespace", sourceGone, classifyInEU(s, configMap("FederatedNamespace/gone", "old")))
	expect.Equal(t, "of a workload, which is invalid", uncertain, classifyInEU(s, configMap(webRef, "team/web")))
}
