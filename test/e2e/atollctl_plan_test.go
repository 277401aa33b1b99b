package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
)

// planned is the output of plan -o json, as a script would read it.
type planned struct {
	Changes []struct {
		Action, Member, Namespace, Object, Diff string
		WaitsFor                                []string
		Estimated                               bool
	}
	Problems []struct{ Member, Object, Reason string }
}

// wantPlan checks the changes and then the problems that some manifests would bring. In both, NAME stands for name.
func wantPlan(e *framework.Env, name, manifests string, want ...string) (p planned) {
	e.Helper()
	e.AtollctlWithStdin(strings.ReplaceAll(manifests, "NAME", name), "plan", "-f", "-", "-o", "json").Want(1).Decode(&p)
	var got []string
	for _, c := range p.Changes {
		words := append([]string{c.Action, c.Member, c.Object}, c.WaitsFor...)
		if c.Estimated {
			words = append(words, "estimated")
		}
		got = append(got, strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " "))
	}
	for _, problem := range p.Problems {
		got = append(got, strings.TrimSpace(fmt.Sprint(problem.Reason, " ", problem.Member, " ", problem.Object)))
	}
	e.WantEqual("the plan", strings.Join(want, "\n"), strings.ReplaceAll(strings.Join(got, "\n"), name, "NAME"))
	return p
}

// applyAndSettle applies manifests, and waits for the source to be in sync in both members and for the plan to be empty.
func applyAndSettle(e *framework.Env, name, manifests string) {
	e.Helper()
	manifests = strings.ReplaceAll(manifests, "NAME", name)
	e.Succeeds(e.Kubectl(host, manifests, "apply", "-f", "-"))
	e.AwaitSource(name, "Synced", 2, 2)
	e.AtollctlWithStdin(manifests, "plan", "-f", "-").Want(0, "In the members: no changes.")
}

func sourceWith(fields string) string {
	return "---\n{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedNamespace, metadata: {name: NAME}, spec: {" + fields + "}}\n"
}

func profileWith(manifests ...string) string {
	return "---\n{apiVersion: federation.atoll.dev/v1alpha1, kind: NamespaceProfile, metadata: {name: NAME}, spec: {manifests: [" + strings.Join(manifests, ", ") + "]}}\n"
}

// preapproved returns the manifest of one object with the annotation that plan prints for it.
func preapproved(e *framework.Env, name, manifest string, flags ...string) string {
	e.Helper()
	manifest = strings.ReplaceAll(manifest, "NAME", name)
	printed := e.AtollctlWithStdin(manifest, append([]string{"plan", "-f", "-"}, flags...)...).Want(1).Stdout
	lines := regexp.MustCompile(`(?m)^ +(atoll\.dev/preapprove-deletion): (.*)$`).FindAllStringSubmatch(printed, -1)
	e.NoError(framework.ErrorUnless(len(lines) == 1, "plan printed %d annotations:\n%s", len(lines), printed))
	annotated, err := e.Kubectl(host, manifest, "annotate", "--local", "--overwrite", "-f", "-", "-o", "yaml", lines[0][1]+"="+lines[0][2])
	e.NoError(err)
	return annotated
}

// relabelledUS returns the Cluster us as kubectl label --dry-run prints it.
func relabelledUS(e *framework.Env, label string) string {
	e.Helper()
	manifest, err := e.Kubectl(host, "", "label", "member", "us", label, "--overwrite", "--dry-run=client", "-o", "yaml")
	e.NoError(err)
	return manifest
}

func TestPlan(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManager("--federation-name=planned", "--deletion-delay=1h")
	e.Join(eu, us)

	e.Run("predicts what the controller then does, and writes nothing", func(e *framework.Env) {
		name := framework.UniqueName("team")
		e.CreateNamespace(us, metav1.ObjectMeta{Name: name})
		a := e.StartAudit()
		wantPlan(e, name, sourceWith(""), "create eu Namespace/NAME", "Conflict us Namespace/NAME")
		first := profileWith(framework.Quota, framework.SettingsConfigMap) + sourceWith("profiles: [NAME], conflictPolicy: Adopt")
		wantPlan(e, name, first, "adopt us Namespace/NAME",
			"create eu Namespace/NAME", "create eu ResourceQuota/default", "create eu ConfigMap/settings",
			"create us ResourceQuota/default", "create us ConfigMap/settings")
		e.WantNoNamespace(eu, name)
		e.WantEqual("labels in us", stringMap{"kubernetes.io/metadata.name": name}, e.GetNamespace(us, name).Labels)
		e.Atollctl("explain", "fedns/"+name).Want(1)
		applyAndSettle(e, name, first)

		e.Object(eu, name, "ResourceQuota/default").Patch(`{"spec":{"hard":{"secrets":"3"}}}`)
		was := e.Object(eu, name, "ResourceQuota/default").Get()
		second := profileWith(strings.Replace(framework.Quota, `"10"`, `"20"`, 1))
		p := wantPlan(e, name, second, "delete eu ConfigMap/settings delay rollout", "delete us ConfigMap/settings delay rollout",
			"update eu ResourceQuota/default", "update us ResourceQuota/default")
		e.WantEqual("the diff in eu",
			"@@ -1,5 +1,5 @@\n spec:\n   hard:\n     cpu: \"2\"\n-    pods: \"10\"\n+    pods: \"20\"\n     secrets: \"3\"\n", p.Changes[2].Diff)
		e.WantEqual("the quota's spec", was.Object["spec"], e.Object(eu, name, "ResourceQuota/default").Get().Object["spec"])
		e.WantEqual("deletes", []string(nil), a.Deletes(eu))
		applyAndSettle(e, name, preapproved(e, name, second))
		e.Object(eu, name, "ConfigMap/settings").AwaitGone()
		e.WantEqual("deletes", []string{"configmaps " + name + "/settings"}, a.Deletes(eu))

		// A field that the file no longer has is removed, as it is by kubectl apply.
		wantPlan(e, name, sourceWith("conflictPolicy: Adopt"), "delete eu ResourceQuota/default delay",
			"delete us ResourceQuota/default delay")
		bare := strings.ReplaceAll(sourceWith("conflictPolicy: Adopt"), "NAME", name)
		e.AtollctlWithStdin(bare, "plan", "-f", "-", "--server-side", "--field-manager=other").
			Want(1, "Delete ResourceQuota/default", "2 to delete.")

		// Moving an object from a profile into the source is safe in either order, thanks to the delay.
		own := sourceWith("profiles: [NAME], conflictPolicy: Adopt, manifests: [" + strings.Replace(framework.Quota,
			`"10"`, `"20"`, 1) + "]")
		wantPlan(e, name, profileWith()+own)
		wantPlan(e, name, own+profileWith())

		bare = preapproved(e, name, bare, "--server-side", "--field-manager=other")
		e.Succeeds(e.Kubectl(host, bare, "apply", "-f", "-", "--server-side", "--field-manager=other"))
		e.Object(eu, name, "ResourceQuota/default").AwaitGone()
		e.AwaitSource(name, "Synced", 2, 2)
		e.AtollctlWithStdin(bare, "plan", "-f", "-", "--server-side", "--field-manager=other").Want(0)
		e.NoError(e.Sources.Delete(e.Ctx, name, metav1.DeleteOptions{}))
	})

	e.Run("a member's label", func(e *framework.Env) {
		name := framework.UniqueName("team")
		applyAndSettle(e, name,
			sourceWith(`deselectPolicy: Delete, placement: {clusterSelector: {matchExpressions: [{key: retired, operator: DoesNotExist}]}}`))
		wantPlan(e, name, relabelledUS(e, "retired=yes"), "delete us Namespace/NAME delay")
		e.AtollctlWithStdin(relabelledUS(e, "retired=yes"), "plan", "-f", "-").
			Want(1, "Delete the namespace AND ALL THAT IS IN IT, after the deletion delay of 1h0m0s\n  "+name+" in us\n")
		wantPlan(e, name, relabelledUS(e, "other=label"))
		wantPlan(e, name, sourceWith("placement: {clusterNames: [eu]}"), "retain us")

		// No apply has set this label, so none would remove it.
		e.PatchMember("us", `{"metadata":{"labels":{"zone":"a"}}}`)
		e.PatchMember("eu", `{"metadata":{"labels":{"zone":"a"}}}`)
		applyAndSettle(e, name, sourceWith(`deselectPolicy: Delete, placement: {clusterSelector: {matchLabels: {zone: a}}}`))
		e.AtollctlWithStdin(relabelledUS(e, "zone-"), "plan", "-f", "-").Want(2, "Cluster/us", "give --replace")
		e.AtollctlWithStdin(relabelledUS(e, "zone-"), "plan", "-f", "-", "--replace").
			Want(1, "Delete the namespace", name+" in us")
		e.AtollctlWithStdin(relabelledUS(e, "zone-"), "plan", "-f", "-", "--replace=false").Want(0)
	})

	e.Run("auto-federation, with a Secret that stays secret", func(e *framework.Env) {
		name := framework.UniqueName("team")
		manifests := func(password string) string {
			return "{apiVersion: v1, kind: Namespace, metadata: {name: NAME, labels: {atoll.dev/federate: 'true'}, annotations: {atoll.dev/profiles: NAME}}}\n---\n" +
				"{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: NAME, labels: {atoll.dev/copy: 'true'}}, stringData: {user: same, password: " + password + "}}\n---\n" +
				"{apiVersion: federation.atoll.dev/v1alpha1, kind: NamespaceProfile, metadata: {name: NAME}, spec: {selfService: true, copies: [{kind: Secret, name: db}]}}\n"
		}
		wantPlan(e, name, manifests("hunter2"), "create eu Namespace/NAME", "create eu Secret/db",
			"create us Namespace/NAME", "create us Secret/db")
		applyAndSettle(e, name, manifests("hunter2"))
		plan := func(manifests string) framework.Result {
			return e.AtollctlWithStdin(strings.ReplaceAll(manifests, "NAME", name), "plan", "-f", "-", "-v=9").
				WantNot("hunter", "aHVudGVy", "c2FtZQ")
		}
		plan(manifests("hunter3")).
			Want(1, "Change Secret/db", "-  password: '*** (before)'", "+  password: '*** (after)'", "   user: '***'")
		plan(manifests("hunter3, 'bad key': x")).Want(2, "standard input, document 2", "Secret/db", "data[bad key]")
		plan(manifests("hunter3}, unknown: {a: b")).Want(2, "Secret/db", `unknown field "unknown"`)
	})

	e.Run("bad input", func(e *framework.Env) {
		dir := e.TempDir()
		for content, mentions := range map[string][]string{
			sourceWith("profile: [a]"): {
				"bad.yaml, document 1", "FederatedNamespace/team", `unknown field "spec.profile"`,
			},
			sourceWith("placement: {clusterNames: []}"):          {"bad.yaml, document 1", "spec.placement.clusterNames"},
			sourceWith("labels: {prod: true}"):                   {"bad.yaml, document 1", "spec.labels", "string"},
			sourceWith("profiles: [absent]"):                     {"MissingReference", "nsprofile absent"},
			sourceWith("") + sourceWith("paused: true"):          {"bad.yaml, document 2", "keep one"},
			sourceWith("labels: {atoll.dev/x: z}"):               {"Invalid", "atoll.dev/x"},
			strings.Replace(sourceWith(""), "v1alpha1", "v1", 1): {"has no such kind"},
			sourceWith("") + "---\nkind: [":                      {"bad.yaml, document 2", "line 4"},
		} {
			e.NoError(os.WriteFile(filepath.Join(dir, "bad.yaml"), []byte(strings.ReplaceAll(content, "NAME", "team")), 0o600))
			e.Atollctl("plan", "-f", dir).Want(2, mentions...)
		}
		e.Atollctl("plan").Want(2, "-f FILE")
		e.AtollctlWithStdin("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}", "plan", "-f", "-").
			Want(0, "skipped", "Deployment of apps/v1")
	})

	e.Run("a member that is registered twice", func(e *framework.Env) {
		twin := "{apiVersion: federation.atoll.dev/v1alpha1, kind: Cluster, metadata: {name: twin}, spec: {secretRef: {name: eu}, apiEndpoint: '" + eu.Endpoint + "'%s}}"
		wantPlan(e, "none", fmt.Sprintf(twin, ""), "DuplicateCluster twin")
		wantPlan(e, "none", fmt.Sprintf(twin, ", clusterID: another"), "IdentityMismatch twin")
		// eu is older than us, and is not pinned.
		repointed := strings.Replace(strings.Replace(twin, "name: eu", "name: us", 1), "name: twin", "name: eu", 1)
		wantPlan(e, "none", fmt.Sprintf(strings.Replace(repointed, eu.Endpoint, us.Endpoint, 1), ""), "IdentityMismatch eu")
	})

	e.Run("a member that can't be reached", func(e *framework.Env) {
		name := framework.UniqueName("team")
		applyAndSettle(e, name, sourceWith("manifests: ["+framework.SettingsConfigMap+"]"))
		edit := strings.ReplaceAll(sourceWith("placement: {clusterNames: [eu, us]}"), "NAME", name)
		e.DeleteSecret("us")
		wantPlan(e, name, edit, "delete eu ConfigMap/settings delay", "delete us ConfigMap/settings delay estimated")
		e.AtollctlWithStdin(edit, "plan", "-f", "-", "--member-context=us=us").Want(1, name+" in eu, us").WantNot("estimated")
		e.AtollctlWithStdin(edit, "plan", "-f", "-", "--member-context=us=eu").
			Want(1, "member us: the server is cluster", "(estimated)")
		e.Hang(us)
		e.AtollctlWithStdin(edit, "plan", "-f", "-", "--member-context=us=us", "--member-timeout=1s").
			Want(1, "no response within 1s", "(estimated)", "deletions that can't be seen in us")
	})
}
