package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/localfleet"
)

func testPruning(e *env) {
	g := e.gateway(host)
	flags := []string{
		"--kubeconfig", e.writeFile("kubeconfig", e.kubeconfigThrough(g), 0o600),
		"--federation-name", unique("pruning"),
		"--namespace-kinds=ConfigMap,LimitRange,NetworkPolicy,PersistentVolumeClaim,ResourceQuota,RoleBinding",
	}
	m := e.startAlone(flags...)
	e.joinByAtollctl(eu)

	e.run("dropped entries go last, in reverse order, and nothing else does", func(e *env) {
		name := e.federated(spec{Manifests: e.manifests(denyAll, quota, settings, editors)}, 1)
		theirs := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "theirs", Labels: e.object(eu, name, "ConfigMap/settings").get().GetLabels()}}
		e.succeeds(eu.Client.CoreV1().ConfigMaps(name).Create(e.ctx, theirs, metav1.CreateOptions{}))

		a := e.audit()
		e.setManifests(name, quota, configMapOf("renamed", "x"))
		e.awaitEvent(e.awaitSource(name, "Synced", 1, 1), "Normal", "Deleted")
		e.wantEqual("writes", []string{
			"patch configmaps renamed", "delete rolebindings editors", "delete configmaps settings", "delete networkpolicies deny",
		}, a.writes(eu))
	})

	e.run("a claim stays", func(e *env) {
		const claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
		name := e.federated(spec{Manifests: e.manifests(claim, settings)}, 1)
		wantUntouched := e.remember(eu, name, "PersistentVolumeClaim/data")
		e.setManifests(name)
		e.awaitSource(name, "Synced", 1, 1)
		e.object(eu, name, "ConfigMap/settings").awaitGone()
		wantUntouched(e)
	})

	var recreated string
	e.run("what a recreated source doesn't list stays", func(e *env) {
		recreated = e.federated(spec{Manifests: e.manifests(quota, settings)}, 1)
		a := e.audit()
		e.check(sources.Delete(e.ctx, recreated, metav1.DeleteOptions{}))
		e.federate(recreated, spec{Manifests: e.manifests(quota)})
		e.awaitSource(recreated, "Synced", 1, 1)
		e.setManifests(recreated)
		e.awaitSource(recreated, "Synced", 1, 1)
		e.wantEqual("deletes", []string{"resourcequotas " + recreated + "/default"}, a.deletes(eu))
	})

	for _, resource := range []string{"clusters", "federatednamespaces", "namespaceprofiles"} {
		e.run("nothing goes while live reads of "+resource+" fail", func(e *env) {
			profile := e.newProfile(profileSpec{Manifests: e.manifests(quota, settings)})
			name, a := e.federated(spec{Profiles: []string{profile}}, 1), e.audit()
			var refusals atomic.Int32
			g.intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method != http.MethodGet || !strings.Contains(r.URL.Path, "/"+resource+"/") {
					return false
				}
				refusals.Add(1)
				http.Error(w, "out of order", http.StatusServiceUnavailable)
				return true
			})
			defer g.intercept(nil)

			e.setProfile(profile, profileSpec{Manifests: e.manifests(quotaOfPods(20))})
			e.eventually("a second attempt", func() error { return unless(refusals.Load() >= 2, "there is none") })
			e.wantEqual("writes", []string{"patch resourcequotas default"}, a.writes(eu))
			g.intercept(nil)
			e.object(eu, name, "ConfigMap/settings").awaitGone()
			e.awaitSource(name, "Synced", 1, 1)
		})
	}

	// No other source has a LimitRange or a Secret, so the next controller-manager has no wish to go by.
	profile := e.newProfile(profileSpec{Manifests: e.manifests(containerLimits, quota)})
	copies := []v1alpha1.Copy{e.setOrigin(e.originNamespace(), "regcred", secretData{"token": []byte("one")})}
	name := e.federated(spec{Profiles: []string{profile}, Copies: copies}, 1)
	m.Kill()
	e.run("whole kinds are dropped while the controller is down", func(e *env) {
		a := e.audit()
		e.setProfile(profile, profileSpec{Manifests: e.manifests(quota)})
		e.patchSource(name, `{"spec":{"copies":null}}`)
		e.startAlone(flags...)
		e.object(eu, name, "LimitRange/limits").awaitGone()
		e.object(eu, name, "Secret/regcred").awaitGone()
		e.awaitSource(name, "Synced", 1, 1)
		// Nor does a restart bring down the claim or the orphan.
		e.awaitProbes(eu, 3)
		e.wantEqual("number of writes", 2, len(a.writes(eu)))
	})
}

func testBaselineOutlastsGapsOnTheHost(e *env) {
	m := e.startAlone()
	e.join(eu)
	name := e.federated(spec{Profiles: []string{e.newProfile(e.fullBaseline())}}, 1)
	var objects []string
	for _, o := range baselineObjects {
		objects = append(objects, o.name)
	}
	wantUntouched, a := e.remember(eu, name, objects...), e.audit()

	e.run("the member is unjoined and joined again", func(e *env) {
		e.unjoin("eu")
		e.awaitSource(name, "NoClusters", 0, 0)
		e.join(eu)
		e.awaitSource(name, "Synced", 1, 1)
		a.wantNoWrites(eu)
	})
	m.Kill()

	g := e.gateway(host)
	flags := []string{"--kubeconfig", e.writeFile("kubeconfig", e.kubeconfigThrough(g), 0o600), "--leader-elect=false", "--cluster-monitor-period=100ms"}
	for _, resource := range []string{"namespaceprofiles", "secrets", "configmaps"} {
		for _, fault := range []string{"fail", "hang"} {
			e.run("lists of "+resource+" "+fault, func(e *env) {
				var tries atomic.Int32
				g.intercept(func(w http.ResponseWriter, r *http.Request) bool {
					// The members' credentials are listed in one namespace, and pass.
					if !strings.HasSuffix(r.URL.Path, "/"+resource) || strings.Contains(r.URL.Path, "/namespaces/") {
						return false
					}
					tries.Add(1)
					if fault == "hang" {
						<-r.Context().Done()
					}
					http.Error(w, "etcd is away", http.StatusInternalServerError)
					return true
				})
				a := e.audit()
				m := e.launch(flags...)
				e.eventually("the list to be asked for", func() error { return unless(tries.Load() > 0, "it was not") })
				e.awaitProbes(eu, 5)
				if _, err := m.get("/readyz"); err == nil {
					e.Error("/readyz passes before the caches are filled")
				}
				a.wantNoWrites(eu)
				e.wantEqual("writes that call something missing", 0, len(a.requests(host, func(r localfleet.Request) bool {
					return r.IsWrite() && r.Resource == "federatednamespaces"
				})))
			})
		}
	}

	wantUntouched(e)
	g.intercept(nil)
	e.start(flags...)
	live := e.object(eu, name, "ResourceQuota/default")
	live.patch(`{"spec":{"hard":{"pods":"1"}}}`)
	live.await("spec.hard.pods", "10")
	e.wantEqual("writes", []string{"patch resourcequotas default"}, a.writes(eu))
}
