package workload

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/origins"
	"github.com/atoll-federation/atoll/test/expect"
)

const byLabel = "placement: {clusterSelector: {matchLabels: {env: prod}}}"

func TestPicksAreSticky(t *testing.T) {
	w := newWorld(t, 3, "scheduling: {clusterCount: 1}")
	w.in("a").Unschedulable = true
	w.run(10 * s).expect("b=Healthy | b")
	w.in("a").Unschedulable, w.in("b").Unschedulable = false, true
	w.run(ages).expect("b=Healthy | b").edit("scheduling: {clusterCount: 3}")
	w.run(10 * s).expect("a=Healthy b=Healthy c=Healthy | a b c").edit("scheduling: {clusterCount: 4}")
	w.run(s).expectCondition(scheduled, "NotEnoughClusters", "no other member")
}

func TestFirstPicksWaitForTheNamespace(t *testing.T) {
	w := newWorld(t, 2, "scheduling: {clusterCount: 1}")
	w.in("a").namespace.Settled = false
	w.run(5*s).expect("|").expectCondition(scheduled, "Progressing", "wait").in("a").namespace.Settled = true
	w.run(10 * s).expect("a=Healthy | a")
}

func TestLowerCountGivesUpTheWorstCopy(t *testing.T) {
	w := newWorld(t, 3, "scheduling: {clusterCount: 3}").run(10 * s)
	w.in("a").broken = true
	w.run(s).edit("scheduling: {clusterCount: 2}")
	w.run(deletionDelay).expect("b=Healthy c=Healthy | a b c").expectCondition("Synced", "DeletionPending", "set deletionPolicy: Retain")
	w.run(10*s).expect("b=Healthy c=Healthy | b c").expectCondition("Synced", "Synced", "2 of 2")
}

func TestMistypedLabelDeletesNothingThatWasThere(t *testing.T) {
	for _, spec := range []string{"", "scheduling: {clusterCount: 1}", "scheduling: {clusterCount: 1}, failover: {purgeMode: Immediately}"} {
		t.Run(spec, func(t *testing.T) {
			w := newWorld(t, 2, spec)
			w.edit(byLabel)
			before, first := w.run(10*s).String(), w.in("a").copy
			w.in("a").Labels = map[string]string{"env": "prdo"}
			w.run(deletionDelay - s).in("a").Labels = map[string]string{"env": "prod"}
			w.run(ages).expect(before)
			expect.Equal(t, "the same copy", true, w.in("a").copy == first)
		})
	}
}

func TestLowerCountGoesByTheLastHealthWhileAnswersAreOutstanding(t *testing.T) {
	w := newWorld(t, 2, "scheduling: {clusterCount: 2}").run(10 * s)
	w.in("a").broken = true
	w.run(s).edit("scheduling: {clusterCount: 1}, manifests: [" + deployment(5, "") + "]")
	w.run(ages).expect("b=Healthy | b")
}

func TestStandInIsGivenUpOnlyForACopyThatIsWell(t *testing.T) {
	for name, test := range map[string]struct {
		before, after func(*site)
		want          string
	}{
		"it was broken": {func(a *site) { a.broken = true }, func(*site) {}, "b=Healthy | b"},
		"it has died":   {func(*site) {}, (*site).die, "b=Healthy | a b"},
	} {
		t.Run(name, func(t *testing.T) {
			w := single(t, 2, "")
			test.before(w.in("a"))
			w.run(s).edit("placement: {clusterNames: [b]}")
			test.after(w.run(s).in("a"))
			w.run(30 * s).edit("placement: {clusterNames: [a, b]}")
			w.run(ages).expect(test.want)
		})
	}
}

func TestStandInIsNotGivenUpForNothing(t *testing.T) {
	w := newWorld(t, 3, "scheduling: {clusterCount: 2}").run(10 * s)
	w.in("b").broken = true
	w.edit("placement: {clusterNames: [b, c]}")
	w.run(10 * s).edit("placement: {clusterNames: [a, b, c]}, scheduling: {clusterCount: 1}")
	w.run(ages).expect("a=Healthy | a")
}

func TestSpreadByRegion(t *testing.T) {
	w := newWorld(t, 3, "scheduling: {clusterCount: 2, spreadBy: Region}")
	w.in("a").Region, w.in("b").Region, w.in("c").Region = "eu", "eu", "us"
	w.run(10 * s).expect("a=Healthy c=Healthy | a c")
}

func TestLastCopyStaysUntilAMemberCanTakeOver(t *testing.T) {
	w := single(t, 2, "")
	w.in("b").die()
	w.run(minute).edit("placement: {clusterNames: [b]}")
	w.run(ages).expect("a=Healthy | a").expectCondition(scheduled, "NoReplacement", "1 not Ready").in("b").revive()
	w.run(2 * minute).expect("b=Healthy | b")
}

func TestEmptyMatchAndUnknownRegionRemoveNothing(t *testing.T) {
	w := newWorld(t, 2, "").run(10 * s)
	w.edit("placement: {regions: [eu]}")
	w.run(ages).expect("a=Healthy b=Healthy | a b").expectCondition(scheduled, "NoClusters", "nothing is removed").in("a").Region = "eu"
	w.run(ages).expect("a=Healthy b=Healthy | a b").in("b").Region = "us"
	w.run(2 * minute).expect("a=Healthy | a")
}

func TestEmptyMatchStopsARemovalThatWaits(t *testing.T) {
	w := single(t, 2, "purgeMode: Immediately")
	w.edit("placement: {clusterNames: [b]}")
	w.run(5 * s).edit("placement: {clusterNames: [typo]}")
	w.run(ages).expect("| a").edit("placement: {clusterNames: [b]}")
	w.run(2 * minute).expect("b=Healthy | b")
}

func TestImmediatelyHoldsForAChangeOfThePlacementToo(t *testing.T) {
	for _, scheduling := range []string{"clusterCount: 1", "replicaMode: Divided", ""} {
		t.Run(scheduling, func(t *testing.T) {
			w := newWorld(t, 2, "placement: {clusterNames: [a]}, failover: {purgeMode: Immediately}, scheduling: {"+scheduling+"}").run(10 * s)
			w.edit("placement: {clusterNames: [b]}")
			w.run(deletionDelay).expect("| a").expectCondition(scheduled, "AwaitingPurge", "removal from a").run(minute).expect("b=Healthy | b")
		})
	}
	for name, spoil := range map[string]func(*world){
		"the old copy stays if the new member dies": func(w *world) { w.in("b").die() },
		"or if the new copy would lack a Secret":    func(w *world) { w.edit("copies: [{kind: Secret, name: gone}]") },
	} {
		t.Run(name, func(t *testing.T) {
			w := single(t, 2, "purgeMode: Immediately")
			w.edit("placement: {clusterNames: [b]}")
			spoil(w.run(5 * s).expect("| a"))
			w.run(ages).expect("a=Healthy | a").expectCondition(scheduled, "NoReplacement", "")
		})
	}
	t.Run("force with no new copy to start leaves the brake on", func(t *testing.T) {
		w := newWorld(t, 2, "scheduling: {clusterCount: 2}, failover: {purgeMode: Immediately}").run(10 * s)
		w.edit("placement: {clusterNames: [b]}")
		w.run(s).request("a", "force")
		w.run(30 * s).expect("b=Healthy | a b").expectMoves(0)
	})
	t.Run("unless forced", func(t *testing.T) {
		w := single(t, 2, "purgeMode: Immediately")
		w.in("a").die()
		w.edit("placement: {clusterNames: [b]}")
		w.run(ages).expect("| a").request("a", "force")
		w.run(minute).expect("b=Healthy a:Purging | a b").in("a").revive()
		w.run(minute).expect("b=Healthy a:Purged | b")
	})
}

func TestDeletion(t *testing.T) {
	w := single(t, 2, "purgeMode: Never")
	w.request("a", "true")
	w.run(minute).expect("b=Healthy a:Kept | a b")
	w.source.DeletionTimestamp = new(metav1.NewTime(w.clock.Now()))
	w.edit("")
	w.run(deletionDelay).expect("b=Unknown a:Kept | a b").run(10 * s).expect("b=Unknown a:Kept |")
	expect.Equal(t, "finalizer", false, assess(&rendering{}, w.source, w.surroundings()).removals.Finalizer)
}

func TestRetainLeavesADeselectedCopy(t *testing.T) {
	w := newWorld(t, 2, "deletionPolicy: Retain").run(10 * s)
	w.edit("placement: {clusterNames: [b]}")
	w.run(s).edit("deletionPolicy: Delete")
	w.run(ages).expect("b=Healthy | a b")
}

func TestLostStatusIsRebuiltFromTheMembers(t *testing.T) {
	w := single(t, 3, "")
	w.request("a", "true")
	w.run(minute).expect("b=Healthy a:Purged | b")
	w.source.Status = v1alpha1.FederatedWorkloadStatus{}
	w.restart()
	w.run(minute).expect("b=Healthy | b")
}

func TestUnjoinedAndRebuiltMembers(t *testing.T) {
	w := single(t, 3, "")
	w.in("a").ID, w.in("a").copy, w.in("a").order = "new", nil, delivery.Order{}
	w.run(10 * s).expect("a=Healthy | a").in("a").die()
	w.run(2 * minute).expect("b=Healthy a:Purging | a b")
	// Another cluster under the name is none of the eviction's business.
	w.in("a").ID, w.in("a").order = "newer", delivery.Order{}
	w.in("a").revive()
	w.run(minute).expect("b=Healthy a:Purged | a b")
	w.sites, w.dirty = w.sites[2:], true
	w.run(10 * s).expect("c=Healthy | c")
}

func TestNamespaceBoundsTheWorkload(t *testing.T) {
	narrow := func(w *world, policy v1alpha1.DeletionPolicy) {
		w.fedns.Spec.Placement, w.fedns.Spec.DeselectPolicy = &v1alpha1.Placement{ClusterNames: []string{"b"}}, policy
		w.in("a").noNamespace = true
	}
	t.Run("its placement", func(t *testing.T) {
		w := newWorld(t, 2, "")
		narrow(w, "")
		w.run(10 * s).expect("b=Healthy | b")
	})
	t.Run("a member that it leaves under Retain is left too", func(t *testing.T) {
		w := newWorld(t, 2, "").run(10 * s)
		narrow(w, v1alpha1.DeletionPolicyRetain)
		w.run(ages).expect("b=Healthy | a b").expectCondition("Synced", "Synced", "")
	})
	t.Run("but a counted copy there still counts", func(t *testing.T) {
		w := single(t, 2, "")
		narrow(w, v1alpha1.DeletionPolicyRetain)
		w.run(ages).expect("a=Healthy | a").expectCondition("Synced", "NamespaceNotSynced", "evict it").request("a", "true")
		w.run(minute).expect("b=Healthy a:Purged | b")
	})
	t.Run("under another policy the workload follows", func(t *testing.T) {
		w := single(t, 2, "")
		narrow(w, v1alpha1.DeletionPolicyDeleteContents)
		w.run(2 * minute).expect("b=Healthy | b")
	})
	t.Run("nothing is written where it has a problem", func(t *testing.T) {
		w := newWorld(t, 2, "")
		w.in("a").namespace.Problems = []delivery.Problem{{Reason: "Conflict"}}
		w.run(ages).expect("a=Unhealthy b=Healthy | b").expectCondition("Synced", "NamespaceNotSynced", "fedns team")
	})
	t.Run("but for a conflict that a workload has to end", func(t *testing.T) {
		w := newWorld(t, 1, "")
		w.in("a").namespace.Problems = []delivery.Problem{{Reason: "Conflict", Message: `it belongs to "FederatedWorkload/team/web"`}}
		w.run(minute).expect("a=Healthy | a")
	})
	t.Run("Never leaves unmarked what it may not write", func(t *testing.T) {
		w := single(t, 2, "purgeMode: Never")
		narrow(w, v1alpha1.DeletionPolicyRetain)
		w.request("a", "true")
		w.run(minute).expect("b=Healthy a:Kept | a b")
	})
	t.Run("without it, copies freeze", func(t *testing.T) {
		w := single(t, 2, "")
		w.fedns, w.in("a").broken = nil, true
		w.edit("placement: {clusterNames: [b]}, manifests: [" + deployment(1, "") + "]")
		w.run(ages).expect("a=Unhealthy | a").expectCondition("Synced", "MissingReference", "no fedns team")
		expect.Equal(t, "replicas", []int32{6, 0}, w.replicas())
	})
	t.Run("adoption needs its consent", func(t *testing.T) {
		w := newWorld(t, 1, "conflictPolicy: Adopt").run(10*s).expectCondition("Synced", "Synced", "Adopt has no effect")
		expect.Equal(t, "alone", false, w.in("a").order.Bundle.Adopt)
		w.fedns.Spec.ConflictPolicy = v1alpha1.ConflictPolicyAdopt
		expect.Equal(t, "with it", true, w.run(s).in("a").order.Bundle.Adopt)
	})
}

func TestBadInputLeavesTheRunningCopiesAlone(t *testing.T) {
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
			w := single(t, 2, "")
			bundle := w.in("a").copy.bundle
			w.in("a").broken = true
			w.edit(spec)
			w.run(5*minute).expect("a=Unhealthy | a").expectCondition("Synced", "Invalid", mentions).restart()
			w.run(5*minute).expect("a=Unknown | a").expectCondition(scheduled, "Invalid", mentions)
			expect.Equal(t, "the same objects", true, w.in("a").copy.bundle.Equal(bundle))
		})
	}
}

func TestDependencies(t *testing.T) {
	const pods = `imagePullSecrets: [{name: pull}], volumes: [{name: a, configMap: {name: own}}, {name: b, configMap: {name: kube-root-ca.crt}},
		{name: c, secret: {secretName: extra, optional: true}}]`
	manifests := fmt.Sprintf("manifests: [%s, {apiVersion: v1, kind: ConfigMap, metadata: {name: own}}]", deployment(1, pods))
	pull := manifest.Ref{GroupKind: manifest.Secret, Name: "pull"}
	secret := func(labels map[string]string, kind corev1.SecretType) origins.Set {
		return origins.NewSet([]*corev1.Secret{{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "pull", Labels: labels}, Type: kind}}, nil, nil)
	}
	labelled := map[string]string{v1alpha1.LabelCopy: "true"}
	for name, test := range map[string]struct {
		spec             string
		origins          origins.Set
		reason, mentions string
		wished, lacking  bool
	}{
		"labelled":         {"propagateDependencies: true", secret(labelled, ""), "Synced", "", true, false},
		"unlabelled":       {"propagateDependencies: true", secret(nil, ""), "MissingReference", "a dependency of Deployment/web: the host has no Secret team/pull", true, true},
		"a token":          {"propagateDependencies: true", secret(labelled, corev1.SecretTypeServiceAccountToken), "Invalid", "never copied", true, true},
		"not asked for":    {"paused: false", secret(labelled, ""), "Synced", "", false, false},
		"with failover":    {"failover: {}", nil, "Synced", "name Secret/extra, Secret/pull, which would not follow", false, false},
		"one of two named": {"failover: {}, copies: [{kind: Secret, name: pull}]", secret(labelled, ""), "Synced", "name Secret/extra, which", true, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, manifests+", "+test.spec)
			w.origins = test.origins
			bundle := w.run(10*s).expectCondition("Synced", test.reason, test.mentions).in("a").order.Bundle
			expect.Equal(t, "wished, and lacking", []bool{test.wished, test.lacking}, []bool{bundle.Wishes(pull), len(bundle.Lacking) > 0})
		})
	}
}

func TestAutoscalerThatWouldBeUndoneIsRemarkedOn(t *testing.T) {
	const scaler = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h}, spec: {scaleTargetRef: {kind: Deployment, name: web}}}"
	w := newWorld(t, 1, "manifests: ["+scaler+", "+deployment(2, "")+"]").run(10 * s)
	w.expectCondition("Synced", "Synced", "use replicaMode: Unmanaged").edit("scheduling: {replicaMode: Unmanaged}")
	expect.Equal(t, "remarks", nil, assess(&rendering{}, w.run(s).source, w.surroundings()).remarks())
	expect.Equal(t, "unmanaged", true, w.in("a").order.Bundle.UnmanagedReplicas)
}
