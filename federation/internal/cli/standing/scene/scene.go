// Package scene builds snapshots of a host, for tests.
package scene

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

// Now is the time of every snapshot.
var Now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// Of returns a snapshot in which a controller-manager leads.
func Of(clusters []v1alpha1.Cluster, sources ...v1alpha1.FederatedNamespace) standing.Snapshot {
	return standing.Snapshot{
		Clusters: clusters, Sources: sources, Namespace: config.DefaultNamespace, Now: Now,
		Controller: cli.Controller{Config: config.Default(), Published: true, Leader: "replica-1", LastSeen: Now},
	}
}

// Member returns a Cluster whose Ready has a reason, with YAML laid over it. Its UID is its name.
func Member(name, reason string, overlays ...string) v1alpha1.Cluster {
	c := v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
	c.Status = v1alpha1.ClusterStatus{ClusterID: name, KubernetesVersion: "v1.34.3", Region: "eu-west-1", NodeCount: new(int32(12))}
	c.Status.Conditions = condition(v1alpha1.ConditionReady, reason, v1alpha1.ReasonHealthy)
	return overlay(c, overlays)
}

// PullMember is Member for one with an agent, whose ImportsResources has the reason imports.
func PullMember(name, reason, imports string, overlays ...string) v1alpha1.Cluster {
	c, connected := Member(name, reason, `{spec: {mode: Pull}, status: {agentVersion: v1.2.0}}`), v1alpha1.ReasonConnected
	if imports == v1alpha1.ReasonNeverConnected || imports == v1alpha1.ReasonDisconnected {
		connected = imports
	}
	c.Status.Conditions = slices.Concat(c.Status.Conditions,
		condition(v1alpha1.ConditionConnected, connected, v1alpha1.ReasonConnected), condition(v1alpha1.ConditionImportsResources, imports, v1alpha1.ReasonElectedLeader))
	return overlay(c, overlays)
}

// Standby is the overlay of a PullMember that prefers the host that it follows.
const Standby = `status: {standby: true}`

// Source returns one with a current status, with YAML laid over it.
func Source(name, reason string, synced, placed int, overlays ...string) v1alpha1.FederatedNamespace {
	s := v1alpha1.FederatedNamespace{ObjectMeta: metav1.ObjectMeta{Name: name, Generation: 1}}
	s.Spec.ConflictPolicy, s.Spec.DeletionPolicy, s.Spec.DeselectPolicy = "Refuse", "Retain", "Retain"
	s.Status = v1alpha1.FederatedNamespaceStatus{ObservedGeneration: 1, Synced: int32(synced), Placed: int32(placed)}
	s.Status.Conditions = condition(v1alpha1.ConditionSynced, reason, v1alpha1.ReasonSynced)
	return overlay(s, overlays)
}

// Workload returns one of the key NAMESPACE/NAME, with YAML laid over it. Its status is current, and has it in sync
// in the members, each given as "NAME HEALTH READY/REPLICAS".
func Workload(key, scheduled string, members []string, overlays ...string) v1alpha1.FederatedWorkload {
	w := v1alpha1.FederatedWorkload{ObjectMeta: metav1.ObjectMeta{Generation: 1, UID: types.UID(key)}}
	w.Namespace, w.Name, _ = strings.Cut(key, "/")
	w.Spec.ConflictPolicy, w.Spec.DeletionPolicy, w.Status.ObservedGeneration = "Refuse", "Delete", 1
	w.Spec.Manifests = []runtime.RawExtension{{Raw: []byte(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"it"}}`)}}
	health := v1alpha1.HealthHealthy
	for _, member := range members {
		c := v1alpha1.WorkloadCluster{SyncedDigest: "digest"}
		if _, err := fmt.Sscanf(member, "%s %s %d/%d", &c.Name, &c.Health, &c.ReadyReplicas, &c.Replicas); err != nil {
			panic(err) // a fault in a test
		}
		if c.ClusterID = c.Name; c.Health != v1alpha1.HealthHealthy {
			health, c.Message = c.Health, "the message of "+string(c.Health)
		}
		w.Status.Clusters = append(w.Status.Clusters, c)
	}
	w.Status.Placed, w.Status.Synced = int32(len(members)), int32(len(members))
	w.Status.Conditions = slices.Concat(condition(v1alpha1.ConditionScheduled, scheduled, v1alpha1.ReasonScheduled),
		condition(v1alpha1.ConditionSynced, v1alpha1.ReasonSynced, v1alpha1.ReasonSynced),
		condition(v1alpha1.ConditionHealthy, string(health), string(v1alpha1.HealthHealthy)))
	w = overlay(w, overlays)
	if problems := w.Status.Problems; len(problems) > 0 {
		w.Status.Synced--
		w.Status.Conditions[1] = condition(v1alpha1.ConditionSynced, problems[0].Reason, v1alpha1.ReasonSynced)[0]
	}
	return w
}

// Eviction returns the overlay of a status with one eviction, a minute old, whose further fields are YAML.
func Eviction(member, fields string) string {
	return `status: {evictions: [{cluster: ` + member + `, clusterID: ` + member + `, since: "2030-01-01T11:59:00Z", ` + fields + `}]}`
}

// Problem returns the overlay of a status whose one problem is a member's Namespace.
func Problem(member, reason, message string) string {
	return `status: {problems: [{cluster: ` + member + `, object: Namespace/team, reason: ` + reason + `, message: "` + message + `"}]}`
}

// Removal returns the overlay of a ledger with one removal, whose fields are YAML.
func Removal(member, fields string) string {
	return `status: {ledger: {hold: hold-1, members: [{name: ` + member + `, uid: ` + member + `, removal: {` + fields + `}}]}}`
}

func condition(kind, reason, good string) []metav1.Condition {
	status := map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}[reason == good]
	return []metav1.Condition{{Type: kind, Status: status, Reason: reason, Message: "the message of " + reason, LastTransitionTime: metav1.NewTime(Now)}}
}

func overlay[T any](object T, overlays []string) T {
	for _, text := range overlays {
		if err := yaml.UnmarshalStrict([]byte(text), &object); err != nil {
			panic(err) // a fault in a test
		}
	}
	return object
}
