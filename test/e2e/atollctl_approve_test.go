package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
)

func emptyConfigMap(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %q}}", name)
}

func TestOneApprovalCoversAChange(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManager(framework.LongDeletionDelay, "--max-pending-deletions=2")
	e.Join(eu, ap)
	e.JoinPull(us)
	e.SetMemberLabel("prod", "yes", "eu", "us", "ap")
	apply := func(e *framework.Env, manifest string) {
		e.Helper()
		e.Succeeds(e.Kubectl(host, manifest, "apply", "-f", "-"))
	}
	profile := framework.UniqueName("base")
	profileOf := func(names ...string) string {
		var manifests []string
		for _, name := range names {
			manifests = append(manifests, emptyConfigMap(name))
		}
		return strings.ReplaceAll(profileWith(manifests...), "NAME", profile)
	}
	sourceOf := func(name string, manifests ...string) string {
		return strings.ReplaceAll(sourceWith("profiles: ["+profile+"], deselectPolicy: DeleteContents, "+
			"placement: {clusterSelector: {matchLabels: {prod: 'yes'}}}, manifests: ["+strings.Join(manifests, ", ")+"]"), "NAME", name)
	}
	apply(e, profileOf("a", "b", "kept"))
	var teams [3]string
	for i := range teams {
		teams[i] = framework.UniqueName("team")
		apply(e, sourceOf(teams[i], emptyConfigMap("x"), emptyConfigMap("y")))
	}
	awaitAll := func(e *framework.Env, reason string, synced, placed int32) {
		e.Helper()
		for _, team := range teams {
			e.AwaitSource(team, reason, synced, placed)
		}
	}
	// withAnnotationOf returns a later manifest in which the annotation of an earlier one was left.
	withAnnotationOf := func(e *framework.Env, object, manifest string) string {
		e.Helper()
		value, err := e.Kubectl(host, "", "get", object, "-o", `jsonpath={.metadata.annotations.atoll\.dev/preapprove-deletion}`)
		e.NoError(err)
		e.NoError(framework.ErrorUnless(value != "", "%s has no annotation", object))
		return strings.Replace(manifest, "metadata: {", "metadata: {annotations: {atoll.dev/preapprove-deletion: '"+value+"'}, ", 1)
	}
	awaitAll(e, "Synced", 3, 3)
	first := teams[0]

	e.Run("a source's annotation", func(e *framework.Env) {
		apply(e, preapproved(e, first, sourceOf(first, emptyConfigMap("x"))))
		e.Object(us, first, "ConfigMap/y").AwaitGone()
		awaitAll(e, "Synced", 3, 3)

		// The annotation covers neither the same change a second time, nor another.
		apply(e, withAnnotationOf(e, "fedns/"+first, sourceOf(first, emptyConfigMap("x"), emptyConfigMap("y"))))
		e.AwaitSource(first, "Synced", 3, 3)
		apply(e, withAnnotationOf(e, "fedns/"+first, sourceOf(first, emptyConfigMap("x"))))
		e.AwaitSource(first, "DeletionPending", 0, 3, "ConfigMap/y")
		apply(e, withAnnotationOf(e, "fedns/"+first, sourceOf(first, emptyConfigMap("y"))))
		e.AwaitSource(first, "Synced", 3, 3)
		apply(e, withAnnotationOf(e, "fedns/"+first, sourceOf(first)))
		e.AwaitSource(first, "DeletionPending", 0, 3)
		e.Atollctl("approve", first, "--yes").Want(1, "nothing was approved")
		wantPlan(e, first, sourceOf(first, emptyConfigMap("y")),
			"cancel ap ConfigMap/y", "cancel eu ConfigMap/y", "cancel us ConfigMap/y")
		apply(e, sourceOf(first, emptyConfigMap("x"), emptyConfigMap("y")))
		e.AwaitSource(first, "Synced", 3, 3)
		apply(e, preapproved(e, first, sourceOf(first, emptyConfigMap("x"))))
		awaitAll(e, "Synced", 3, 3)
	})

	e.Run("a profile's annotation", func(e *framework.Env) {
		e.AtollctlWithStdin(profileOf("a", "kept"), "plan", "-f", "-").Want(1, "Delete ConfigMap/b, after approval")
		apply(e, preapproved(e, profile, profileOf("a", "kept")))
		for _, team := range teams {
			e.Object(eu, team, "ConfigMap/b").AwaitGone()
			e.Object(us, team, "ConfigMap/b").AwaitGone()
		}
		awaitAll(e, "Synced", 3, 3)
		apply(e, withAnnotationOf(e, "nsprofile/"+profile, profileOf("a", "b", "kept")))
		for _, team := range teams {
			e.Object(eu, team, "ConfigMap/b").AwaitField("metadata.name", "b")
		}
		apply(e, withAnnotationOf(e, "nsprofile/"+profile, profileOf("a", "kept")))
		awaitAll(e, "DeletionHeld", 0, 3)
	})

	e.Run("approving a profile leaves what a source has dropped itself", func(e *framework.Env) {
		apply(e, sourceOf(first))
		e.AwaitSource(first, "DeletionHeld", 0, 3)
		e.Atollctl("status").Want(0, "ConfigMap/b: no longer listed", "atollctl approve nsprofile/"+profile)
		e.Atollctl("approve", "nsprofile/"+profile).
			Want(1, "in all members of the source: ConfigMap/b", "--yes").WantNot("ConfigMap/x")
		e.Atollctl("approve", "nsprofile/"+profile, "--yes").Want(0)
		for _, team := range teams {
			e.Object(eu, team, "ConfigMap/b").AwaitGone()
			e.Object(us, team, "ConfigMap/b").AwaitGone()
		}
		e.AwaitSource(first, "DeletionHeld", 0, 3, "ConfigMap/x")
		e.Atollctl("approve", first).Want(0, "ConfigMap/x")
		awaitAll(e, "Synced", 3, 3)
	})

	e.Run("a Cluster's annotation", func(e *framework.Env) {
		const format = "{apiVersion: federation.atoll.dev/v1alpha1, kind: Cluster, metadata: {name: us, labels: {prod: '%s'}}}"
		apply(e, preapproved(e, "us", fmt.Sprintf(format, "no")))
		for _, team := range teams {
			e.Object(us, team, "ConfigMap/kept").AwaitGone()
		}
		awaitAll(e, "Synced", 2, 2)
		e.SetMemberLabel("prod", "yes", "us")
		awaitAll(e, "Synced", 3, 3)
	})

	e.Run("approving a member leaves the others", func(e *framework.Env) {
		// The Cluster us still has the annotation that approved this very label before.
		e.SetMemberLabel("prod", "no", "us", "ap")
		for _, team := range teams {
			awaitRow(e, team, "ap=DeletionHeld eu=Synced us=DeletionHeld")
		}
		e.Atollctl("approve", "member/eu", "--yes").Want(1, "holds nothing because of member/eu")
		e.Atollctl("approve", "member/ap", "--yes").Want(0, "in ap: what Atoll put in the namespace").WantNot("in us")
		for _, team := range teams {
			awaitRow(e, team, "eu=Synced us=DeletionHeld")
			e.Object(ap, team, "ConfigMap/kept").AwaitGone()
			e.Object(us, team, "ConfigMap/kept").Get()
		}
	})
}

func TestTeamSeesAndEndsItsOwnWaits(t *testing.T) {
	e := framework.NewEnv(t)
	m := e.StartManager(framework.NoDeletionDelay)
	e.RunFakeKubelets(eu, us)
	e.Join(eu, us)
	namespace := e.NewWorkloadNamespace(spec{}, 2)
	e.LimitedToken(host)
	e.Succeeds(e.Kubectl(host, "", "-n", namespace, "create", "rolebinding", "team", "--clusterrole=atoll-workload-editor",
		"--serviceaccount=default:"+framework.LimitedServiceAccount))
	team := e.AsServiceAccount(metav1.NamespaceDefault, framework.LimitedServiceAccount)
	deployment := func(image string) string { return framework.DeploymentYAML("web", 2, image) }
	web := e.CreateWorkload(namespace, "web", "placement: {clusterNames: [eu]}", deployment(framework.GoodImage), emptyConfigMap("old"))
	web.AwaitState("eu=Healthy")
	e.Eventually("the role to count", func() error {
		o := e.Atollctl("status", web.Ref(), team)
		return framework.ErrorUnless(o.Status == 0, "%s", o.Stderr)
	})
	e.Atollctl("approve", "--all", "--yes", team).Want(1, "forbidden")

	e.Run("a prune", func(e *framework.Env) {
		web := web.In(e)
		release := []string{deployment(framework.BrokenImage), emptyConfigMap("new")}
		wantPlan(e, namespace, workloadWith("web", "placement: {clusterNames: [eu]}", release...),
			"delete eu ConfigMap/old rollout", "update eu Deployment/web", "create eu ConfigMap/new")
		web.SetManifests(release...)
		web.AwaitCondition("Synced", "DeletionPending", "has rolled out")
		m.AwaitMetric(`atoll_deletions_waiting{state="released"}`, 1, 1)
		e.Atollctl("status", web.Ref(), team).Want(0, "DeletionPending", "ConfigMap/old: no longer listed")
		e.Atollctl("explain", web.Ref(), team).Want(0, "kept until Deployment/web has rolled out", "atollctl approve "+web.Ref())
		e.Atollctl("approve", "--all", "--yes").Want(0, "no deletion waits for approval")
		e.Atollctl("approve", web.Ref(), team).Want(1, "ConfigMap/old", "can go down", "--yes")
		web.Object(eu, "ConfigMap/old").Get()
		e.Atollctl("approve", web.Ref(), team, "--yes").Want(0, web.Ref()+" approved")
		web.Object(eu, "ConfigMap/old").AwaitGone()
		web.SetManifests(deployment(framework.GoodImage), emptyConfigMap("new"))
		web.AwaitState("eu=Healthy")
	})

	e.Run("a split is planned as a change of owner", func(e *framework.Env) {
		split := workloadWith("web", "placement: {clusterNames: [eu]}", deployment(framework.GoodImage)) +
			workloadWith("settings", "placement: {clusterNames: [eu]}", emptyConfigMap("new"))
		wantPlan(e, namespace, split, "transfer eu ConfigMap/new")
	})

	e.Run("an invalid edit", func(e *framework.Env) {
		web := web.In(e)
		web.SetManifests(framework.Quota)
		web.AwaitCondition("Synced", "Invalid")
		e.Atollctl("explain", web.Ref(), team).Want(0, "the members keep the last valid revision")
		fixed := workloadWith("web", "placement: {clusterNames: [eu]}", deployment(framework.NextImage), emptyConfigMap("new"))
		e.AtollctlWithStdin(strings.ReplaceAll(sourceWith(""), "NAME", namespace), "plan", "-f", "-").WantNot("left out")
		wantPlan(e, namespace, fixed, "update eu Deployment/web")
		web.SetManifests(deployment(framework.GoodImage), emptyConfigMap("new"))
		web.AwaitState("eu=Healthy")
	})

	e.Run("a move", func(e *framework.Env) {
		web := web.In(e)
		web.BreakPods(us)
		wantPlan(e, namespace, workloadWith("web", "placement: {clusterNames: [us]}", deployment(framework.GoodImage), emptyConfigMap("new")),
			"delete eu Deployment/web delay replacement", "delete eu ConfigMap/new delay replacement",
			"create us ConfigMap/new", "create us Deployment/web")
		web.Patch(`{spec: {placement: {clusterNames: [us]}}}`)
		m.AwaitMetric(`atoll_moves_waiting{reason="Replacement"}`, 1, 1)
		e.Atollctl("explain", web.Ref(), team).Want(0, "Move: ", "atollctl approve "+web.Ref())
		e.Atollctl("approve", "--all", "--yes").Want(0, "no deletion waits for approval")
		e.Atollctl("approve", web.Ref(), team).Want(1, "in eu: the old instance", "can go down", "--yes")
		web.Object(eu, "Deployment/web").Get()
		e.Atollctl("approve", web.Ref(), team, "--yes").Want(0, web.Ref()+" approved")
		web.Object(eu, "Deployment/web").AwaitGone()
		m.AwaitMetric(`atoll_moves_waiting{reason="Replacement"}`, 0, 0)
	})
}
