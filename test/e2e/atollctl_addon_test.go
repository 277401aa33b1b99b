package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

func TestAtollctlSteersAnAddon(t *testing.T) {
	e := framework.NewEnv(t)
	name := framework.UniqueName("steered")
	addon := "fedaddon/" + name
	named := strings.NewReplacer("NAME", name).Replace
	for _, member := range []*testbed.Cluster{eu, us} {
		// This stands in for join --all-kinds, and ends with the test.
		e.Apply(member, named(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: NAME},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
  subjects: [{kind: Group, name: "system:serviceaccounts:kube-system"}, {kind: Group, name: "system:serviceaccounts:atoll-system"}]}`))
		e.Cleanup(func() {
			e.Succeeds(e.Kubectl(member, "", "-n", "kube-system", "delete", "--ignore-not-found", "--wait=false",
				named("crd/dials.NAME.example.com"), named("crd/knobs.NAME.example.com"), "deployment/"+name))
		})
	}
	e.Cleanup(func() { e.Succeeds(e.Kubectl(host, "", "delete", "--ignore-not-found", addon)) })
	e.StartManager("--federation-name="+name, framework.LongDeletionDelay, "--max-pending-deletions=1")
	e.Join(eu)
	e.JoinPull(us)
	e.SetMemberLabel("env", "prod", "eu", "us")
	strategy := e.NewStrategy(`stages: [{name: first, placement: {clusterNames: [eu]}, approval: true}]`)

	crd := func(plural, kind string) string {
		return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.NAME.example.com},
  spec: {group: NAME.example.com, scope: Cluster, names: {plural: %[1]s, kind: %[2]s},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, plural, kind)
	}
	apply := func(e *framework.Env, fields string, manifests ...string) {
		e.Helper()
		manifests = append(manifests, crd("dials", "Dial"), `{apiVersion: NAME.example.com/v1, kind: Dial, metadata: {name: one}}`,
			`{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME, namespace: kube-system}, spec: {replicas: 0,
  selector: {matchLabels: {app: NAME}},
  template: {metadata: {labels: {app: NAME}}, spec: {containers: [{name: app, image: "app:${cluster.labels.env}"}]}}}}`)
		e.Succeeds(e.Kubectl(host, named(`{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedAddon, metadata: {name: NAME},
  spec: {variables: true, manifests: [`+strings.Join(manifests, ", ")+`], `+fields+`}}`), "apply", "-f", "-"))
	}
	// await runs a command until its output has some text.
	await := func(e *framework.Env, text string, args ...string) (result framework.Result) {
		e.Helper()
		e.Eventually(fmt.Sprint(args, " to say ", text), func() error {
			result = e.Atollctl(args...)
			return framework.ErrorUnless(strings.Contains(result.Stdout, text), "%s%s", result.Stdout, result.Stderr)
		})
		return result
	}
	awaitRollout := func(e *framework.Env, status int, mentions ...string) {
		e.Helper()
		e.Atollctl("rollout", "status", addon, "--watch", "--timeout=1m").Want(status, mentions...)
	}
	apply(e, "", crd("knobs", "Knob"))
	awaitRollout(e, 0, "Ready")

	e.Run("status and explain", func(e *framework.Env) {
		e.Atollctl("status").Want(0, "1 of 1 add-on Healthy", addon, "ADD-ON")
		var report struct {
			Addons []struct {
				State     string
				Standings []struct{ Member, State string }
			}
		}
		e.Atollctl("status", addon, "--member=us", "-o", "json").Want(0).Decode(&report)
		e.WantEqual("the add-ons", "[{Healthy [{us Synced}]}]", fmt.Sprint(report.Addons))
		e.Atollctl("explain", addon).Want(0, "Healthy: eu, us")
		e.Atollctl("explain", "member/us").Want(0, "Healthy: "+addon)
	})

	e.Run("a dropped CRD needs an approval of its own", func(e *framework.Env) {
		e.Atollctl("pause", addon).Want(0, addon+" paused")
		apply(e, "")
		await(e, "atollctl approve "+addon, "status")
		e.Atollctl("resume", addon).Want(0, addon+" resumed", named("knobs.NAME"))
		wantOrphans(e, name, []string{"--member-context=us=us"})
		e.Atollctl("approve", "--all", "--yes").Want(0, "stay held in "+addon)
		e.Atollctl("approve", addon).Want(1, "WITH ALL OBJECTS OF ITS KIND", "--yes")
		e.Atollctl("approve", addon, "--yes").Want(0, addon+" approved")
		awaitRollout(e, 0)
		knobs, err := e.Kubectl(us, "", "get", named("crd/knobs.NAME.example.com"), "--ignore-not-found",
			"-o", "jsonpath={.metadata.uid}{.metadata.deletionTimestamp}")
		e.NoError(err)
		e.WantEqual("the CRD is gone or terminating", true, knobs == "" || strings.HasSuffix(knobs, "Z"))
	})

	e.Run("a member loses a label", func(e *framework.Env) {
		profile := e.NewProfile(v1alpha1.NamespaceProfileSpec{
			Placement: &v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{MatchLabels: stringMap{"env": "prod"}}},
			Manifests: e.Manifests(emptyConfigMap("strict")),
		})
		team := spec{Profiles: []string{profile}}
		teams := []string{e.FederateAndWait(team, 2), e.FederateAndWait(team, 2)}
		e.PatchMember("us", `{"metadata":{"labels":{"env":null}}}`)
		for _, team := range teams {
			e.AwaitSourceReason(team, "DeletionHeld")
		}
		e.Atollctl("status").Want(0, "no longer meant for us", "atollctl approve member/us")
		e.Atollctl("status", "--member=eu").Want(0).WantNot("approve")
		e.Atollctl("explain", "fedns/"+teams[0]).Want(0, "Without nsprofile/"+profile, "To cancel: undo the change of the labels")
		await(e, "ApplyFailed: us", "explain", addon).Want(0, "the Cluster has no label env", "kubectl label cluster")
		wantOrphans(e, name, []string{"--member-context=us=us"})

		e.Atollctl("approve", "member/eu", "--yes").Want(1, "nothing was approved")
		e.Atollctl("approve", "member/us", "--yes").Want(0, "in us: ConfigMap/strict")
		for _, team := range teams {
			e.Object(us, team, "ConfigMap/strict").AwaitGone()
			e.Object(eu, team, "ConfigMap/strict").AwaitField("metadata.name", "strict")
		}
		e.SetMemberLabel("env", "prod", "us")
		await(e, "Healthy: eu, us", "explain", addon)
	})

	e.Run("rollout", func(e *framework.Env) {
		apply(e, "rolloutStrategy: "+strategy)
		awaitRollout(e, 0)
		e.Atollctl("rollout", "restart", addon).Want(0, addon+" restarted")
		awaitRollout(e, 4, "Stage first")
		e.Atollctl("rollout", "abort", addon).Want(0, addon+" aborted")
		awaitRollout(e, 3, "RolledBack")
		e.Atollctl("rollout", "retry", addon).Want(0, addon+" retried")
		awaitRollout(e, 4)
		e.Atollctl("rollout", "promote", addon).Want(0, addon+" promoted")
		awaitRollout(e, 0, "2 of 2 members updated")
	})

	e.Run("orphans", func(e *framework.Env) {
		e.Succeeds(e.Kubectl(host, "", "delete", addon))
		wantOrphans(e, name, []string{addon, "--member=us", "--member-context=us=us"},
			"us CustomResourceDefinition/dials.NAME.example.com SourceGone", "us Dial/one SourceGone", "us Deployment/NAME SourceGone")
		e.Atollctl("orphans", addon, "--member-context=us=us", "--release", "--yes").Want(0, "Released 6 of 6")
		wantOrphans(e, name, []string{"--member-context=us=us"})
	})
}
