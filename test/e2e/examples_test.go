package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/kubelet"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// TestExamples follows the README.
func TestExamples(t *testing.T) {
	e := framework.NewEnv(t)
	folder := os.DirFS(filepath.Join(framework.RepoRoot(), "deploy", "examples"))
	unused := map[string]bool{}
	e.NoError(fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			unused[path] = true
		}
		return err
	}))
	example := func(name string) string {
		data, err := fs.ReadFile(folder, name)
		e.NoError(err)
		delete(unused, name)
		return string(data)
	}

	e.StartManager(framework.NoDeletionDelay)
	e.JoinWithAtollctl(eu)
	e.AwaitTopology(eu, `0 nodes in "" []`)
	e.AwaitEvent(e.AwaitMember("eu", "Healthy"), "Normal", "Healthy")
	e.Apply(host, example("namespace.yaml"))
	e.AwaitSource("team-a", "Synced", 1, 1)
	e.AwaitLabels(eu, "team-a", stringMap{"team": "a", "pod-security.kubernetes.io/enforce": "restricted"})

	for name, want := range map[string]string{
		"members": `^NAME +READY +REASON +MODE +VERSION +REGION +NODES +AGE\neu +True +Healthy +Push +v1\.\S+ +\d+ `,
		"fedns":   `^NAME +SYNCED +REASON +PLACED +IN-SYNC +READY +ROLLOUT +AGE\nteam-a +True +Synced +1 +1 `,
		"atoll":   `(?s)cluster.federation.atoll.dev/eu .*federatednamespace.federation.atoll.dev/team-a `,
	} {
		table, err := e.Kubectl(host, "", "get", name)
		if err != nil || !regexp.MustCompile(want).MatchString(table) {
			t.Errorf("kubectl get %s: %v\n%s", name, err, table)
		}
	}

	e.Run("the workload", func(e *framework.Env) {
		e.RunFakeKubelets(eu, us)
		// A real kubelet would pull the example's image.
		manifest := regexp.MustCompile(`(?m)^( +)containers:$`).
			ReplaceAllString(example("workload.yaml"), "${1}schedulerName: "+kubelet.SchedulerName+"\n$0")
		e.Succeeds(e.Kubectl(host, manifest, "apply", "-f", "-"))
		w := e.Workload("team-a", "web")
		w.AwaitState("eu=Healthy")
		w.Object(eu, web).AwaitField("spec.template.spec.schedulerName", kubelet.SchedulerName)
		table, err := e.Kubectl(host, "", "get", "fedwl", "-n", w.Namespace)
		if want := `^NAME +SCHEDULED +SYNCED +HEALTH +PLACED +HEALTHY +READY +ROLLOUT +AGE\nweb +Scheduled +Synced +Healthy +1 +1 `; !regexp.MustCompile(want).MatchString(table) {
			e.Errorf("kubectl get fedwl: %v\n%s", err, table)
		}

		e.Join(us)
		w.Patch("{metadata: {annotations: {evict.atoll.dev/eu: 'true'}}}")
		w.AwaitState("us=Healthy eu:Purged")
		w.Object(us, "Service/web").Get()
		w.Delete()
		w.AwaitGone()
		e.Unjoin("us")
		e.DeleteSecret("us")
	})

	e.Run("the estate", func(e *framework.Env) {
		e.PatchMember("eu", `{"metadata":{"labels":{"env":"prod"}}}`)
		e.Succeeds(e.Kubectl(eu, "", "create", "namespace", "payments"))
		e.Succeeds(e.Kubectl(eu, "", "-n", "payments", "create", "quota", "default", "--hard=pods=1"))
		for _, file := range []string{"profiles", "registry", "auto-federation", "teams"} {
			e.Succeeds(e.Kubectl(host, example("estate/"+file+".yaml"), "apply", "-f", "-"))
		}
		e.Object(eu, "website", "NetworkPolicy/allow-ingress").AwaitField("spec.policyTypes", "[Ingress]")
		e.Atollctl("federate", "website", "--profile", "baseline,tier-s").Want(0)
		wantEstateExample(e)
		removeEstateExample(e)
	})

	e.Run("the strategy", func(e *framework.Env) {
		e.Succeeds(e.Kubectl(host, example("strategy.yaml"), "apply", "-f", "-"))
		e.Cleanup(func() { e.KubectlIn(host.Name, "delete", "strategy", "dev-first", "--ignore-not-found") })
		e.PatchMember("eu", `{"metadata":{"labels":{"env":"dev"}}}`)
		e.PatchSource("team-a", `{"spec":{"rolloutStrategy":"dev-first"}}`)
		kubectlWaitReady(e, "fedns/team-a")
		e.SetManifests("team-a", framework.SettingsConfigMap)
		kubectlWaitFor(e, "jsonpath={.status.rollout.reason}=Soaking", "fedns/team-a")
		e.WantEqual("the stage", "dev", e.GetSource("team-a").Status.Rollout.Stage)
		e.Object(eu, "team-a", "ConfigMap/settings").Get()
	})

	e.Run("the estate's members differ", func(e *framework.Env) {
		e.Succeeds(e.Kubectl(host, example("estate/auto-federation.yaml"), "apply", "-f", "-"))
		kubectlWaitFor(e, "create", "fedns/website")
		e.Atollctl("federate", "website", "--profile", "baseline,tier-s").Want(0)
		wantEstateMembersToDiffer(e, example("estate/addon.yaml")+"---\n"+example("estate/website.yaml"))
	})
	e.WantEqual("examples that were not applied", map[string]bool{}, unused)
}

func wantEstateExample(e *framework.Env) {
	for name, want := range map[string]struct{ pods, subjects string }{
		"payments":  {"500", "[map[apiGroup:rbac.authorization.k8s.io kind:Group name:payments]]"},
		"search":    {"50", "[map[apiGroup:rbac.authorization.k8s.io kind:Group name:search]]"},
		"hackathon": {"10", "[map[apiGroup:rbac.authorization.k8s.io kind:Group name:developers]]"},
		"website":   {"10", "<nil>"},
	} {
		e.AwaitSource(name, "Synced", 1, 1)
		e.Object(eu, name, "ResourceQuota/default").AwaitField("spec.hard.pods", want.pods)
		e.Object(eu, name, "RoleBinding/team").AwaitField("subjects", want.subjects)
		e.Object(eu, name, "NetworkPolicy/default-deny").AwaitField("spec.policyTypes", "[Ingress]")
		e.Object(eu, name, "ServiceAccount/default").AwaitField("imagePullSecrets", "[map[name:regcred]]")
		e.Object(eu, name, "Secret/regcred").AwaitField("type", string(corev1.SecretTypeDockerConfigJson))
	}
}

// wantEstateMembersToDiffer makes eu a production member and us a dev member, and applies the sources that have variables.
// It unjoins both, so that no later test finds a role with all kinds.
func wantEstateMembersToDiffer(e *framework.Env, sources string) {
	for c, env := range map[*testbed.Cluster]string{eu: "prod", us: "dev"} {
		e.JoinWithAtollctl(c, "--all-kinds", "--label", "env="+env)
		e.Cleanup(func() { e.Atollctl("unjoin", c.Name, "--member-context", c.Name).Want(0) })
	}
	e.Succeeds(e.Kubectl(host, sources, "apply", "-f", "-"))
	defer func() {
		e.KubectlIn(host.Name, "patch", "fedaddon/platform", "--type=merge", "-p", `{"spec":{"deletionPolicy":"Delete"}}`)
		e.Succeeds(e.Kubectl(host, sources, "delete", "-f", "-", "--timeout", framework.Timeout.String()))
	}()

	e.AwaitSource("payments", "Synced", 2, 2)
	e.AwaitSource("website", "Synced", 2, 2)
	kubectlWaitFor(e, "jsonpath={.status.synced}=2", "fedaddon/platform")
	kubectlWaitFor(e, "jsonpath={.status.synced}=2", "-n", "website", "fedwl/routes")
	for member, want := range map[string][]string{
		eu.Name: {"100000", "eu prod", "www.eu.prod.example.com", "default-deny restrict-egress"},
		us.Name: {"100000", "us dev", "www.us.dev.example.com", "default-deny"},
	} {
		get := func(namespace, object, path string) string {
			return e.KubectlIn(member, "get", "-n", namespace, object, "-o", "jsonpath="+path)
		}
		e.WantEqual("what "+member+" has", want, []string{
			get("default", "priorityclass/business-critical", "{.value}"),
			get("kube-public", "configmap/cluster-identity", "{.data.name} {.data.environment}"),
			get("website", "ingress/www", "{.spec.rules[0].host}"),
			get("payments", "networkpolicies", "{.items[*].metadata.name}"),
		})
	}
}

// removeEstateExample exercises the permissions that only removals need.
func removeEstateExample(e *framework.Env) {
	role := `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: team}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`
	binding := `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: team}}`
	e.SetManifests("search", role, binding, framework.SettingsConfigMap)
	e.Object(eu, "search", "RoleBinding/team").AwaitField("roleRef.kind", "Role")
	e.PatchSource("search", `{"spec":{"deletionPolicy":"DeleteContents"}}`)
	e.AwaitSource("search", "Synced", 1, 1)

	e.Succeeds(e.Kubectl(host, "", "label", "namespace", "website", "atoll.dev/federate-"))
	e.Succeeds(e.Kubectl(host, "", "delete", "fedns", "search", "hackathon", "website", "--wait=false"))
	e.Eventually("the sources to go", func() error {
		left, err := e.Kubectl(host, "", "get", "fedns", "search", "hackathon", "website", "--ignore-not-found", "-o", "wide")
		return framework.ErrorUnless(err == nil && left == "", "%v\n%s", err, left)
	})
	e.WantNoNamespace(eu, "hackathon")
	e.Object(eu, "search", "Secret/regcred").AwaitGone()
	e.Object(eu, "search", "ServiceAccount/default").AwaitField("imagePullSecrets", "<nil>")
	e.Object(eu, "website", "Secret/regcred").Get()
}
