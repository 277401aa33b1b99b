package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// workloadReader lets the limited account list and watch the workloads of the namespace NAME, and nothing else.
const workloadReader = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader, namespace: NAME}
rules: [{apiGroups: [federation.atoll.dev], resources: [federatedworkloads], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader, namespace: NAME}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: ServiceAccount, namespace: default, name: ` + limitedAccount + `}]
`

// listerOfWorkloads lets it list all workloads, and watch only the members and the sources.
const listerOfWorkloads = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: atoll-reader}
rules:
- {apiGroups: [federation.atoll.dev], resources: [clusters, federatednamespaces], verbs: [list, watch]}
- {apiGroups: [federation.atoll.dev], resources: [federatedworkloads], verbs: [list]}
`

func workloadWith(name, fields string, manifests ...string) string {
	return fmt.Sprintf("---\n{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedWorkload, metadata: {name: %s, namespace: NAME}, spec: {manifests: [%s], %s}}\n",
		name, strings.Join(manifests, ", "), fields)
}

func originWith(level string) string {
	return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: shared, namespace: NAME, labels: {atoll.dev/copy: \"true\"}}, data: {level: " + level + "}}\n"
}

func TestCommandsShowWorkloads(t *testing.T) {
	const (
		copies = "copies: [{kind: ConfigMap, name: shared}], "
		inEU   = "placement: {clusterNames: [eu, us]}, scheduling: {clusterCount: 1}, "
		moves  = "failover: {application: {tolerationSeconds: 3600}, purgeMode: Never}"
	)
	e := newEnv(t)
	e.start("--federation-name="+unique("shown"), "--deletion-delay=1h")
	e.runPods(eu, us)
	e.join(eu, us)
	name := unique("team")
	named := func(text string) string { return strings.ReplaceAll(text, "NAME", name) }
	web, webRef := workload{e, name, "web"}, named("fedwl/NAME/web")
	webFile := workloadWith("web", copies+inEU+moves, deploymentOf("web", 2, goodImage, "imagePullSecrets: [{name: registry}]"))
	apiFile := workloadWith("api", copies+inEU+"deletionPolicy: Delete", deploymentOf("api", 1, goodImage))
	all := sourceWith("") + originWith("info") + webFile + apiFile

	// The plan is made before the host or any member has the namespace.
	e.wantPlan(name, "{apiVersion: v1, kind: Namespace, metadata: {name: NAME}}\n"+sourceWith("")+originWith("info")+webFile,
		"create eu Namespace/NAME", "create us Namespace/NAME", "create eu ConfigMap/shared", "create eu Deployment/web")
	e.createNamespace(host, metav1.ObjectMeta{Name: name})
	e.Cleanup(func() { e.succeeds(e.kubectl(host, named(originWith("info")), "delete", "-f", "-")) })
	e.succeeds(e.kubectl(host, named(all), "apply", "-f", "-"))
	web.await("eu=Healthy")
	workload{e, name, "api"}.await("eu=Healthy")

	e.run("plan", func(e *env) {
		e.atollctlWith(named(all), "plan", "-f", "-").want(0, "In the members: no changes.")
		e.atollctlWith(named(strings.Replace(webFile, goodImage, nextImage, 1)), "plan", "-f", "-").want(1, "Change Deployment/web\n  "+webRef+" in eu", "+      - image: "+nextImage)
		e.wantPlan(name, originWith("debug"), "update eu ConfigMap/shared", "update eu ConfigMap/shared")
		e.wantPlan(name, sourceWith("placement: {clusterNames: [us]}, deselectPolicy: DeleteContents"),
			"delete eu Deployment/api delay", "delete eu ConfigMap/shared delay", "delete eu Deployment/web delay", "update eu ConfigMap/shared delay",
			"create us ConfigMap/shared", "create us Deployment/api", "create us ConfigMap/shared", "create us Deployment/web")
		e.atollctlWith(named(webFile), "plan", "--delete", "-f", "-").want(1, "Delete Deployment/web, after the deletion delay", "others hold the copy too").wantNot("Delete ConfigMap")
		e.atollctlWith(named(sourceWith("")), "plan", "--delete", "-f", "-").want(2, "--delete takes only")
		e.atollctlWith(named(workloadWith("web", "", quota)), "plan", "-f", "-").want(2, "Invalid", "--workload-kinds")
	})

	e.apply(host, named(workloadReader))
	e.limitedToken(host)
	limited := e.asAccount(metav1.NamespaceDefault, limitedAccount)
	e.eventually("the role to count", func() error { o := e.atollctl("status", webRef, limited); return unless(o.status == 0, "%s", o.stderr) })
	e.run("a failing copy", func(e *env) {
		e.atollctl("status").want(0, "2 of 2 workloads Healthy", "eu 2/2")
		e.atollctl("status", limited).want(1, "forbidden")
		e.atollctl("status", "fedwl/default/web", limited).want(1, "listing the workloads", "forbidden")
		watches := []*statusWatch{e.watchStatus(webRef, limited), e.watchStatus(name)}
		is := func(state string) {
			for _, w := range watches {
				w.await("web to be "+state, func(r statusReport) bool { return strings.Contains(fmt.Sprint(r.Workloads), "web "+state) })
			}
		}
		is("Healthy")
		web.breakIn(eu)
		is("Unhealthy")
		due := web.in(e).get().Status.Clusters[0].UnhealthySince.Add(time.Hour).UTC().Format(time.RFC3339)
		e.atollctl("explain", webRef).want(0, "Unhealthy: eu", "Picked: ", "Moves, if nothing changes, at: "+due, "NotPlaced: us", "Not picked: ", "registry")
		e.atollctl("explain", webRef, limited).want(0, "own status alone", "Unhealthy since")
		e.atollctl("explain", "member/eu").want(0, named("NAME/web"), "due at")
	})

	e.run("the right to watch workloads is not needed", func(e *env) {
		_, binding, _ := strings.Cut(readerOfMembersAndSources, "---")
		e.apply(host, listerOfWorkloads+"---"+binding)
		e.eventually("the role to count", func() error { o := e.atollctl("status", limited); return unless(o.status == 0, "%s", o.stderr) })
		w := e.watchStatus(limited)
		w.await("a report without workloads", func(r statusReport) bool { return r.Workloads == nil && r.of(name) == "eu=Synced us=Synced" })
		w.interrupt()
	})

	e.run("orphans", func(e *env) {
		e.wantOrphans(name, nil)
		web.patch(`{metadata: {annotations: {evict.atoll.dev/eu: "true"}}}`)
		web.in(e).await("us=Healthy eu:Kept")
		e.atollctl("status").want(0, "us 2/2", "eu Kept")
		e.wantOrphans(name, nil, "eu Deployment/web Evicted") // api still holds the copy

		web.patch(`{spec: {deletionPolicy: Retain}}`)
		e.check(workloads(name).Delete(e.ctx, "web", metav1.DeleteOptions{}))
		web.in(e).awaitGone()
		e.wantOrphans(name, nil, "eu Deployment/web SourceGone", "us ConfigMap/shared SourceGone", "us Deployment/web SourceGone")
	})
}
