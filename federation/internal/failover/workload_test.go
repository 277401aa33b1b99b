package failover_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/test/expect"
)

// These tests are about the rules for workloads in package plan. They are here because they need the simulation.

func TestNamespaceLimitsTheWorkload(t *testing.T) {
	narrow := func(s *simulation, policy v1alpha1.DeletionPolicy) {
		s.namespace.Spec.Placement = &v1alpha1.Placement{ClusterNames: []string{"b"}}
		s.namespace.Spec.DeselectPolicy = policy
		s.member("a").noNamespace = true
	}
	t.Run("its placement", func(t *testing.T) {
		s := newSimulation(t, 2, "")
		narrow(s, "")
		s.run(10 * second).expect("b=Healthy | b")
	})
	t.Run("a member that it leaves under Retain is left too", func(t *testing.T) {
		s := newSimulation(t, 2, "").run(10 * second)
		narrow(s, v1alpha1.DeletionPolicyRetain)
		s.run(ages).expect("b=Healthy | a b").expectCondition("Synced", "Synced", "")
	})
	t.Run("but a counted instance there still counts", func(t *testing.T) {
		s := newSingleInstance(t, 2, "")
		narrow(s, v1alpha1.DeletionPolicyRetain)
		s.run(ages).expect("a=Healthy | a").expectCondition("Synced", "NamespaceNotSynced", "evict it").requestEviction("a", "true")
		s.run(minute).expect("b=Healthy a:Purged | b")
	})
	t.Run("under another policy the workload follows", func(t *testing.T) {
		s := newSingleInstance(t, 2, "")
		narrow(s, v1alpha1.DeletionPolicyDeleteContents)
		s.run(2 * minute).expect("b=Healthy | b")
	})
	t.Run("nothing is written where its guardrails are missing", func(t *testing.T) {
		s := newSimulation(t, 2, "")
		s.member("a").namespaceResult.Problems = []model.Problem{
			{Reason: "ApplyFailed", ProblemDetails: v1alpha1.ProblemDetails{Blocking: true}},
		}
		s.run(ages).expect("a=Unhealthy b=Healthy | b").expectCondition("Synced", "NamespaceNotSynced", "fedns team")
	})
	t.Run("its other problems block nothing", func(t *testing.T) {
		s := newSimulation(t, 1, "")
		s.member("a").namespaceResult.Problems = []model.Problem{{Object: "ConfigMap/a", Reason: "Conflict"}}
		s.run(minute).expect("a=Healthy | a")
	})
	t.Run("Never skips the annotation where it may not write", func(t *testing.T) {
		s := newSingleInstance(t, 2, "purgeMode: Never")
		narrow(s, v1alpha1.DeletionPolicyRetain)
		s.requestEviction("a", "true")
		s.run(minute).expect("b=Healthy a:Kept | a b")
	})
	t.Run("without it, instances are frozen", func(t *testing.T) {
		s := newSingleInstance(t, 2, "")
		s.namespace = nil
		s.member("a").broken = true
		s.edit("placement: {clusterNames: [b]}, manifests: [" + deployment(1, "") + "]")
		s.run(ages).expect("a=Unhealthy | a").expectCondition("Synced", "MissingReference", "no fedns team")
		expect.Equal(t, "replicas", []int32{6, 0}, s.replicas())
	})
	t.Run("adoption needs its conflictPolicy too", func(t *testing.T) {
		s := newSimulation(t, 1, "conflictPolicy: Adopt").run(10*second).expectCondition("Synced", "Synced", "Adopt has no effect")
		expect.Equal(t, "alone", false, s.member("a").order.Bundle.Adopt)
		s.namespace.Spec.ConflictPolicy = v1alpha1.ConflictPolicyAdopt
		expect.Equal(t, "with it", true, s.run(second).member("a").order.Bundle.Adopt)
	})
}

func TestBadInputLeavesTheLastValidRevisionInForce(t *testing.T) {
	const target = "target: {kind: Deployment, name: web}"
	for spec, mentions := range map[string]string{
		"manifests: [{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}}]":                       "--workload-kinds",
		"manifests: [{apiVersion: v1, kind: Service, metadata: {name: s, namespace: other}}]":           `be "team"`,
		"copies: [{kind: Secret, namespace: platform, name: key}]":                                      "only from its own namespace",
		"overrides: [{patch: {metadata: {labels: {a: b}}}}]":                                            "can't change the Namespace",
		"overrides: [{target: {kind: Namespace, name: team}, patch: {metadata: {labels: {a: b}}}}]":     "can't change the Namespace",
		"overrides: [{target: {kind: Namespace., name: team}, patch: {metadata: {labels: {a: b}}}}]":    "can't change the Namespace",
		"overrides: [{" + target + ", patch: {metadata: {namespace: other}}}]":                          `be "team"`,
		"placement: {clusterSelector: {matchLabels: {'a b': c}}}":                                       "spec.placement.clusterSelector",
		"scheduling: {weights: [{weight: 1, placement: {clusterSelector: {matchLabels: {'a b': c}}}}]}": "spec.scheduling.weights[0].placement",

		"scheduling: {replicaMode: Divided}, overrides: [{" + target + ", patch: {spec: {replicas: 2}}}]":       "use spec.scheduling.weights",
		"scheduling: {replicaMode: Divided}, manifests: [{apiVersion: v1, kind: Service, metadata: {name: s}}]": "needs a Deployment",
		"scheduling: {replicaMode: Divided}, manifests: [" + deployment(-1, "") + "]":                           "0 or more",
	} {
		t.Run(spec, func(t *testing.T) {
			s := newSingleInstance(t, 2, "")
			bundle := s.member("a").instance.bundle
			s.edit(spec)
			s.run(5*minute).expect("a=Healthy | a").expectCondition("Synced", "Invalid", mentions).restart()
			s.run(5*minute).expect("a=Healthy | a").expectCondition(scheduled, "Invalid", mentions)
			expect.Equal(t, "the same objects", true, s.member("a").instance.bundle.Equal(bundle))

			// The last valid revision still fails over.
			s.member("a").broken = true
			s.run(2*minute).expect("b=Healthy a:Purged | b").expectCondition(scheduled, "Invalid", mentions)
			expect.Equal(t, "the new instance's objects", true, s.member("b").instance.bundle.Equal(bundle))
		})
	}
}

func TestDependencies(t *testing.T) {
	const pods = `imagePullSecrets: [{name: pull}], volumes: [{name: a, configMap: {name: own}}, {name: b, configMap: {name: kube-root-ca.crt}},
		{name: c, secret: {secretName: extra, optional: true}}]`
	manifests := fmt.Sprintf("manifests: [%s, {apiVersion: v1, kind: ConfigMap, metadata: {name: own}}]", deployment(1, pods))
	pull := manifest.Ref{GroupKind: manifest.Secret, Name: "pull"}
	secret := func(labels map[string]string, secretType corev1.SecretType) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "pull", Labels: labels}, Type: secretType}
	}
	labelled := map[string]string{v1alpha1.LabelCopy: "true"}
	for name, test := range map[string]struct {
		spec                 string
		secret               *corev1.Secret
		reason, mentions     string
		included, unresolved bool
	}{
		"labelled": {spec: "propagateDependencies: true", secret: secret(labelled, ""), reason: "Synced", included: true},
		"unlabelled": {
			spec: "propagateDependencies: true", secret: secret(nil, ""),
			reason: "MissingReference", mentions: "a dependency of Deployment/web: the host has no Secret team/pull",
			included: true, unresolved: true,
		},
		"a token": {
			spec: "propagateDependencies: true", secret: secret(labelled, corev1.SecretTypeServiceAccountToken),
			reason: "Invalid", mentions: "never copied",
			included: true, unresolved: true,
		},
		"not asked for": {spec: "paused: false", secret: secret(labelled, ""), reason: "Synced"},
		"with failover": {
			spec: "failover: {}", reason: "Synced", mentions: "name Secret/extra, Secret/pull, which would not follow",
		},
		"one of two named": {
			spec: "failover: {}, copies: [{kind: Secret, name: pull}]", secret: secret(labelled, ""),
			reason: "Synced", mentions: "name Secret/extra, which",
			included: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSimulation(t, 1, manifests+", "+test.spec)
			s.secret = test.secret
			bundle := s.run(10*second).expectCondition("Synced", test.reason, test.mentions).member("a").order.Bundle
			expect.Equal(t, "included", test.included, bundle.Includes(pull))
			expect.Equal(t, "unresolved", test.unresolved, len(bundle.Unresolved) > 0)
		})
	}
}

func TestDependencyWarningIsOneEvent(t *testing.T) {
	s := newSimulation(t, 1, "failover: {}, manifests: ["+deployment(1, "imagePullSecrets: [{name: pull}]")+"]")
	expectEvents := func(what string, want int) {
		t.Helper()
		events := slices.DeleteFunc(slices.Clone(s.run(minute).events), func(e plan.Event) bool {
			return e.Reason != "DependenciesStayBehind"
		})
		expect.Equal(t, what, want, len(events))
	}
	expectEvents("at first", 1)
	s.edit("failover: {cooldownSeconds: 5}")
	s.restart()
	expectEvents("after an edit during a restart", 1)
	s.edit("manifests: [" + deployment(1, "imagePullSecrets: [{name: other}]") + "]")
	expectEvents("for another dependency", 2)
}

// simulate returns what atollctl would predict for the workload.
func (s *simulation) simulate() plan.Outcome {
	host := &plan.Host{
		Config:     s.config,
		ID:         "host",
		Now:        s.clock.Now(),
		Clusters:   map[string]*v1alpha1.Cluster{},
		Namespaces: map[string]*v1alpha1.FederatedNamespace{"team": s.namespace},
		Workloads:  map[string]*v1alpha1.FederatedWorkload{"team/web": s.workload},
	}
	for _, m := range s.members {
		host.Clusters[m.Name] = &v1alpha1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Name: m.Name, UID: m.UID, Labels: m.Labels},
			Spec:       v1alpha1.ClusterSpec{Unschedulable: m.Unschedulable},
			Status: v1alpha1.ClusterStatus{
				ClusterID:  m.ClusterID,
				Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: m.ReadyReason}},
			},
		}
	}
	return plan.Simulate(host, nil)[model.WorkloadRef("team", "web")]
}

func TestSimulatePredictsWhatTheReconcilerDoes(t *testing.T) {
	s := newSimulation(t, 3, "scheduling: {clusterCount: 3, replicaMode: Divided}")
	for _, change := range []func(){
		func() {},
		func() {
			s.member("a").broken = true
			s.run(second).edit("scheduling: {clusterCount: 2}")
		},
		func() { s.run(ages).requestEviction("b", "true") },
	} {
		change()
		intents := s.simulate().Intents
		s.run(second)
		for _, m := range s.members {
			predicted, actual := intents[m.Name].Bundle, m.order.Bundle
			same := predicted == actual || predicted != nil && actual != nil && actual.Equal(predicted)
			if intents[m.Name].Removal == nil && !same {
				t.Fatalf("%s: predicted %+v, and the lane has %+v", m.Name, predicted, actual)
			}
		}
	}
}

func TestSimulateExplainsEveryMember(t *testing.T) {
	s := newSingleInstance(t, 5, "")
	s.edit("placement: {clusterNames: [a, b, c, d]}")
	s.member("a").broken = true
	s.member("c").Unschedulable = true
	s.member("d").goDown()
	due := s.clock.Now().Add(31 * second)
	outcome := s.run(20 * second).simulate()
	expect.Equal(t, "why", map[string]string{
		"a": "scheduled here to meet clusterCount, and stays here; the member is in clusterNames",
		"b": "the member is not needed, since the workload is scheduled to enough other members",
		"c": "the member is unschedulable",
		"d": "the member is not Ready",
		"e": "the member is not in clusterNames",
	}, outcome.Why)
	expect.Equal(t, "due", map[string]time.Time{"a": due}, outcome.EvictionDue)
}
