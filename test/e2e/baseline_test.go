package e2e

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

const (
	containerLimits = `{apiVersion: v1, kind: LimitRange, metadata: {name: limits}, spec: {limits: [{type: Container, max: {cpu: 0.5, memory: 1024Mi}}]}}`
	robotAccount    = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}, automountServiceAccountToken: false, imagePullSecrets: [{name: regcred}]}`
	podReader       = `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`
	allowWeb        = `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: web}, spec: {podSelector: {}, ingress: [{ports: [{port: 80}]}]}}`
)

// baselineObjects has every default kind and both kinds of copy, each with a patch that spoils it. The server
// normalises or defaults values of the quota, the limits, the policies and the binding.
var baselineObjects = []struct{ name, manifest, drift string }{
	{"NetworkPolicy/deny", denyAll, `{"spec":{"ingress":[{}]}}`},
	{"NetworkPolicy/web", allowWeb, `{"spec":{"podSelector":{"matchLabels":{"app":"none"}}}}`},
	{"ResourceQuota/default", quota, `{"spec":{"hard":{"pods":null}}}`},
	{"LimitRange/limits", containerLimits, `{"spec":{"limits":[{"type":"Container","max":{"cpu":"64"}}]}}`},
	{"ConfigMap/settings", settings, `{"data":{"level":"debug"}}`},
	{"ServiceAccount/robot", robotAccount, `{"automountServiceAccountToken":true}`},
	{"Role/reader", podReader, `{"rules":[{"apiGroups":[""],"resources":["pods"],"verbs":["*"]}]}`},
	{"RoleBinding/editors", editors, `{"subjects":[{"kind":"Group","name":"team"},{"kind":"User","name":"guest"}]}`},
	{"Secret/regcred", "", `{"data":{"token":"b2xk"}}`},
	{"ConfigMap/trust", "", `{"data":null}`},
}

// fullBaseline wishes baselineObjects.
func (e *env) fullBaseline() profileSpec {
	e.Helper()
	platform := e.originNamespace()
	s := profileSpec{Copies: []v1alpha1.Copy{
		e.setOrigin(platform, "regcred", secretData{"token": []byte("one")}),
		e.setConfigMapOrigin(platform, "trust", stringMap{"ca": "one"}),
	}}
	for _, o := range baselineObjects {
		if o.manifest != "" {
			s.Manifests = append(s.Manifests, e.manifests(o.manifest)...)
		}
	}
	return s
}

// awaitRestored waits for the object to have the labels, annotations and content that it had.
func (o object) awaitRestored(was *unstructured.Unstructured) {
	o.e.Helper()
	wished := func(u *unstructured.Unstructured) string {
		u = withoutStatus(u).DeepCopy()
		u.Object["metadata"] = []stringMap{u.GetLabels(), u.GetAnnotations()}
		return fmt.Sprint(u.Object)
	}
	o.e.eventually(o.what+" to be restored", func() error {
		live, err := o.api.Get(o.e.ctx, o.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return unless(wished(live) == wished(was), "it is\n%s\nand was\n%s", wished(live), wished(was))
	})
}

func testDriftOfContentsIsRepaired(e *env) {
	m := e.startAlone()
	e.join(eu)
	s := spec{Profiles: []string{e.newProfile(e.fullBaseline())}}
	undisturbed := e.federated(s, 1)

	drifts := map[string]func(o object, patch string){
		"changed":    object.patch,
		"deleted":    func(o object, _ string) { o.e.check(o.api.Delete(e.ctx, o.name, metav1.DeleteOptions{})) },
		"unlabelled": func(o object, _ string) { o.patch(`{"metadata":{"labels":{"atoll.dev/federation":null}}}`) },
	}
	namespaces := stringMap{}
	// disturb returns the wait for the repairs.
	disturb := func(e *env, drift string) func(*env) {
		var before []*unstructured.Unstructured
		for _, o := range baselineObjects {
			live := e.object(eu, namespaces[drift], o.name)
			before = append(before, live.get())
			drifts[drift](live, o.drift)
		}
		return func(e *env) {
			for i, o := range baselineObjects {
				live := e.object(eu, namespaces[drift], o.name)
				live.awaitRestored(before[i])
				e.wantEqual(o.name+" is a new object", drift == "deleted", live.get().GetUID() != before[i].GetUID())
			}
		}
	}
	for drift := range drifts {
		namespaces[drift] = e.federated(s, 1)
		e.run(drift, func(e *env) { disturb(e, drift)(e) })
	}

	m.Kill()
	repairs := map[string]func(*env){}
	for drift := range drifts {
		repairs[drift] = disturb(e, drift)
	}
	a := e.audit()
	e.startAlone()
	for drift, awaitRepairs := range repairs {
		e.run(drift+" while the controller is down", awaitRepairs)
	}
	e.awaitProbes(eu, 5)
	e.wantEqual("writes for values that the server normalised", []string(nil), a.writesInside(eu, undisturbed))
	for drift, name := range namespaces {
		e.wantEqual("writes for what was "+drift, len(baselineObjects), len(a.writesInside(eu, name)))
		e.awaitSource(name, "Synced", 1, 1)
	}
}

func testContentsAmongOthers(e *env) {
	e.start()
	e.join(eu, us)
	theirQuota := func(e *env, namespace string) {
		e.succeeds(us.Client.CoreV1().ResourceQuotas(namespace).Create(e.ctx, &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Name: "default"},
			Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"pods": resource.MustParse("3"), "services": resource.MustParse("4")}},
		}, metav1.CreateOptions{}))
	}
	wantConflict := func(e *env, name, object string) {
		e.Helper()
		e.wantEqual("problems", []v1alpha1.Problem{{
			Cluster: "us", Object: object, Reason: "Conflict",
			Message: "it already exists and is not Atoll's; set conflictPolicy: Adopt to take it over",
		}}, e.awaitSource(name, "Conflict", 1, 2, "us "+object).Status.Problems)
		e.object(eu, name, "ResourceQuota/default").await("spec.hard.pods", "10")
	}
	adopt := func(e *env, name string) {
		e.Helper()
		live := e.object(us, name, "ResourceQuota/default")
		before := live.get()
		e.patchSource(name, `{"spec":{"conflictPolicy":"Adopt"}}`)
		e.awaitEvent(e.awaitSource(name, "Synced", 2, 2), "Normal", "Adopted")
		after := live.await("spec.hard", "map[cpu:2 pods:10 services:4]")
		e.wantEqual("UID", before.GetUID(), after.GetUID())
		e.wantEqual("mark", "true", after.GetAnnotations()["atoll.dev/adopted"])
		e.object(us, name, "RoleBinding/editors").get()
	}

	e.run("a member has the namespace", func(e *env) {
		name := e.createNamespace(us, metav1.ObjectMeta{Name: unique("team")}).Name
		theirQuota(e, name)
		wantUntouched, a := e.remember(us, name, "ResourceQuota/default"), e.audit()
		e.federate(name, spec{Manifests: e.manifests(quota, editors)})
		wantConflict(e, name, "Namespace/"+name)
		wantUntouched(e)
		e.wantEqual("writes of contents", 0, a.count(us, "patch", "resourcequotas")+a.count(us, "patch", "rolebindings"))
		adopt(e, name)
	})

	e.run("a member has the quota", func(e *env) {
		name := e.federated(spec{}, 2)
		theirQuota(e, name)
		wantUntouched := e.remember(us, name, "ResourceQuota/default")
		e.setManifests(name, quota, editors)
		wantConflict(e, name, "ResourceQuota/default")
		e.object(us, name, "RoleBinding/editors").get()

		e.setManifests(name, editors)
		e.awaitSource(name, "Synced", 2, 2)
		wantUntouched(e)
		e.setManifests(name, quota, editors)
		adopt(e, name)
	})

	e.run("another controller's fields survive", func(e *env) {
		name := e.federated(spec{Manifests: e.manifests(settings)}, 2)
		live, a := e.object(eu, name, "ConfigMap/settings"), e.audit()
		live.patch(fmt.Sprintf(`{"data":{"theirs":"yes"},"metadata":{"labels":{"mesh":"on"},"annotations":{"seen":"yes"},"finalizers":["example.com/keep"],
			"ownerReferences":[{"apiVersion":"v1","kind":"Namespace","name":%q,"uid":%q}]}}`, name, e.namespace(eu, name).UID))
		before := live.get()
		e.awaitProbes(eu, 3)
		a.wantNoWrites(eu)

		e.setManifests(name, configMapOf("settings", "new"))
		after := live.await("data", "map[theirs:yes value:new]")
		e.wantEqual("labels", before.GetLabels(), after.GetLabels())
		e.wantEqual("annotation", "yes", after.GetAnnotations()["seen"])
		e.wantEqual("finalizers", before.GetFinalizers(), after.GetFinalizers())
		e.wantEqual("owners", before.GetOwnerReferences(), after.GetOwnerReferences())
		e.awaitProbes(eu, 3)
		e.wantEqual("writes", []string{"patch configmaps settings"}, a.writes(eu))
	})

	e.run("a binding is recreated for another role", func(e *env) {
		name := e.federated(spec{Manifests: e.manifests(editors)}, 2)
		live, a := e.object(eu, name, "RoleBinding/editors"), e.audit()
		before, viewers := live.get(), strings.Replace(editors, "name: edit}", "name: view}", 1)

		e.setManifests(name, strings.Replace(viewers, "kind: Group", "kind: Gang", 1))
		e.awaitSource(name, "ApplyFailed", 0, 2, "RoleBinding/editors", "Gang")
		live.wantUntouched(before)

		e.setManifests(name, viewers)
		e.awaitSource(name, "Synced", 2, 2)
		live.await("roleRef.name", "view")
		e.wantEqual("deletes", []string{"rolebindings " + name + "/editors"}, a.deletes(eu))
	})

	e.run("any other immutable change is reported", func(e *env) {
		const frozen = `{apiVersion: v1, kind: ConfigMap, metadata: {name: frozen}, immutable: true, data: {value: %s}}`
		name := e.federated(spec{Manifests: e.manifests(fmt.Sprintf(frozen, "old"))}, 2)
		wantUntouched := e.remember(eu, name, "ConfigMap/frozen")
		e.setManifests(name, fmt.Sprintf(frozen, "new"))
		e.awaitSource(name, "ApplyFailed", 0, 2, "ConfigMap/frozen", "immutable")
		wantUntouched(e)
	})

	e.run("a fight over one object slows only its repairs", func(e *env) {
		name := e.federated(spec{Manifests: e.manifests(quota, settings)}, 2)
		contested, other := e.object(eu, name, "ConfigMap/settings"), e.object(eu, name, "ResourceQuota/default")
		ctx, stop := context.WithCancel(e.ctx)
		defer stop()
		changes, err := contested.api.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
		e.check(err)
		fought := make(chan struct{})
		go func() {
			defer close(fought)
			for range changes.ResultChan() {
				// A patch that fails is a round that the test does not need.
				_, _ = contested.api.Patch(ctx, contested.name, types.MergePatchType, []byte(`{"data":{"level":"debug"}}`), metav1.PatchOptions{FieldManager: "rival"})
			}
		}()

		e.awaitSource(name, "FieldConflict", 1, 2, "eu ConfigMap/settings", "rival")
		other.patch(`{"spec":{"hard":{"pods":"1"}}}`)
		other.await("spec.hard.pods", "10")
		e.wantEqual("problems", 1, len(e.awaitSource(name, "FieldConflict", 1, 2).Status.Problems))
		stop()
		<-fought
		contested.await("data.level", "info")
	})
}
