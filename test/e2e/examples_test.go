package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/test/internal/kubelet"
)

// TestExamples follows the README.
func TestExamples(t *testing.T) {
	e := newEnv(t)
	folder, unused := os.DirFS(filepath.Join(repoRoot, "deploy", "examples")), map[string]bool{}
	e.check(fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			unused[path] = true
		}
		return err
	}))
	example := func(name string) string {
		data, err := fs.ReadFile(folder, name)
		e.check(err)
		delete(unused, name)
		return string(data)
	}

	e.start(noDelay)
	e.joinByAtollctl(eu)
	e.awaitTopology(eu, `0 nodes in "" []`)
	e.awaitEvent(e.awaitMember("eu", "Healthy"), "Normal", "Healthy")
	e.apply(host, example("namespace.yaml"))
	e.awaitSource("team-a", "Synced", 1, 1)
	e.awaitLabels(eu, "team-a", stringMap{"team": "a", "pod-security.kubernetes.io/enforce": "restricted"})

	for name, want := range map[string]string{
		"members": `^NAME +READY +REASON +MODE +VERSION +REGION +NODES +AGE\neu +True +Healthy +Push +v1\.\S+ +\d+ `,
		"fedns":   `^NAME +SYNCED +REASON +PLACED +IN-SYNC +AGE\nteam-a +True +Synced +1 +1 `,
		"atoll":   `(?s)cluster.federation.atoll.dev/eu .*federatednamespace.federation.atoll.dev/team-a `,
	} {
		table, err := e.kubectl(host, "", "get", name)
		if err != nil || !regexp.MustCompile(want).MatchString(table) {
			t.Errorf("kubectl get %s: %v\n%s", name, err, table)
		}
	}

	e.run("the workload", func(e *env) {
		e.runPods(eu, us)
		// A real kubelet would pull the example's image.
		manifest := regexp.MustCompile(`(?m)^( +)containers:$`).ReplaceAllString(example("workload.yaml"), "${1}schedulerName: "+kubelet.SchedulerName+"\n$0")
		e.succeeds(e.kubectl(host, manifest, "apply", "-f", "-"))
		w := workload{e, "team-a", "web"}
		w.await("eu=Healthy")
		w.object(eu, web).await("spec.template.spec.schedulerName", kubelet.SchedulerName)
		table, err := e.kubectl(host, "", "get", "fedwl", "-n", w.namespace)
		if want := `^NAME +SCHEDULED +SYNCED +HEALTH +PLACED +HEALTHY +AGE\nweb +Scheduled +Synced +Healthy +1 +1 `; !regexp.MustCompile(want).MatchString(table) {
			e.Errorf("kubectl get fedwl: %v\n%s", err, table)
		}

		e.join(us)
		w.patch("{metadata: {annotations: {evict.atoll.dev/eu: 'true'}}}")
		w.await("us=Healthy eu:Purged")
		w.object(us, "Service/web").get()
		w.delete()
		w.awaitGone()
		e.unjoin("us")
	})

	e.run("the estate", func(e *env) {
		e.patchMember("eu", `{"metadata":{"labels":{"env":"prod"}}}`)
		e.succeeds(e.kubectl(eu, "", "create", "namespace", "payments"))
		e.succeeds(e.kubectl(eu, "", "-n", "payments", "create", "quota", "default", "--hard=pods=1"))
		for _, file := range []string{"profiles", "registry", "short-way", "teams"} {
			e.succeeds(e.kubectl(host, example("estate/"+file+".yaml"), "apply", "-f", "-"))
		}
		e.wantEstate()
		e.takeEstateApart()
	})
	e.wantEqual("examples that were not applied", map[string]bool{}, unused)
}

func (e *env) wantEstate() {
	for name, want := range map[string]struct{ pods, subjects string }{
		"payments":  {"500", "[map[apiGroup:rbac.authorization.k8s.io kind:Group name:payments]]"},
		"search":    {"50", "[map[apiGroup:rbac.authorization.k8s.io kind:Group name:search]]"},
		"hackathon": {"10", "[map[apiGroup:rbac.authorization.k8s.io kind:Group name:developers]]"},
		"website":   {"10", "<nil>"},
	} {
		e.awaitSource(name, "Synced", 1, 1)
		e.object(eu, name, "ResourceQuota/default").await("spec.hard.pods", want.pods)
		e.object(eu, name, "RoleBinding/team").await("subjects", want.subjects)
		e.object(eu, name, "NetworkPolicy/default-deny").await("spec.policyTypes", "[Ingress]")
		e.object(eu, name, "ServiceAccount/default").await("imagePullSecrets", "[map[name:regcred]]")
		e.object(eu, name, "Secret/regcred").await("type", string(corev1.SecretTypeDockerConfigJson))
	}
}

// takeEstateApart uses the rights that only removing things needs.
func (e *env) takeEstateApart() {
	role := `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: team}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`
	binding := `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: team}}`
	e.setManifests("search", role, binding, settings)
	e.object(eu, "search", "RoleBinding/team").await("roleRef.kind", "Role")
	e.patchSource("search", `{"spec":{"deletionPolicy":"DeleteContents"}}`)
	e.awaitSource("search", "Synced", 1, 1)

	e.succeeds(e.kubectl(host, "", "label", "namespace", "website", "atoll.dev/federate-"))
	e.succeeds(e.kubectl(host, "", "delete", "fedns", "search", "hackathon", "--wait=false"))
	e.eventually("the sources to go", func() error {
		left, err := e.kubectl(host, "", "get", "fedns", "search", "hackathon", "website", "--ignore-not-found", "-o", "wide")
		return unless(err == nil && left == "", "%v\n%s", err, left)
	})
	e.wantNoNamespace(eu, "hackathon")
	e.object(eu, "search", "Secret/regcred").awaitGone()
	e.object(eu, "search", "ServiceAccount/default").await("imagePullSecrets", "<nil>")
	e.object(eu, "website", "Secret/regcred").get()
}
