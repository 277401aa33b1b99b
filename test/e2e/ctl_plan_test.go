package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
func (e *env) wantPlan(name, manifests string, want ...string) (p planned) {
	e.Helper()
	e.atollctlWith(strings.ReplaceAll(manifests, "NAME", name), "plan", "-f", "-", "-o", "json").want(1).decode(&p)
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
	e.wantEqual("the plan", strings.Join(want, "\n"), strings.ReplaceAll(strings.Join(got, "\n"), name, "NAME"))
	return p
}

// applyAndSettle applies manifests, and waits for the source to be in sync in both members and for the plan to be empty.
func (e *env) applyAndSettle(name, manifests string) {
	e.Helper()
	manifests = strings.ReplaceAll(manifests, "NAME", name)
	e.succeeds(e.kubectl(host, manifests, "apply", "-f", "-"))
	e.awaitSource(name, "Synced", 2, 2)
	e.atollctlWith(manifests, "plan", "-f", "-").want(0, "In the members: no changes.")
}

func sourceWith(fields string) string {
	return "---\n{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedNamespace, metadata: {name: NAME}, spec: {" + fields + "}}\n"
}

func profileWith(manifests ...string) string {
	return "---\n{apiVersion: federation.atoll.dev/v1alpha1, kind: NamespaceProfile, metadata: {name: NAME}, spec: {manifests: [" + strings.Join(manifests, ", ") + "]}}\n"
}

// relabelledUS returns the Cluster us as kubectl label --dry-run prints it.
func (e *env) relabelledUS(label string) string {
	e.Helper()
	manifest, err := e.kubectl(host, "", "label", "member", "us", label, "--overwrite", "--dry-run=client", "-o", "yaml")
	e.check(err)
	return manifest
}

func TestPlan(t *testing.T) {
	e := newEnv(t)
	e.start("--federation-name=planned", "--deletion-delay=1h")
	e.join(eu, us)

	e.run("foretells what the controller then does, and writes nothing", func(e *env) {
		name := unique("team")
		e.createNamespace(us, metav1.ObjectMeta{Name: name})
		a := e.audit()
		e.wantPlan(name, sourceWith(""), "create eu Namespace/NAME", "Conflict us Namespace/NAME")
		first := profileWith(quota, settings) + sourceWith("profiles: [NAME], conflictPolicy: Adopt")
		e.wantPlan(name, first, "adopt us Namespace/NAME",
			"create eu Namespace/NAME", "create eu ResourceQuota/default", "create eu ConfigMap/settings", "create us ResourceQuota/default", "create us ConfigMap/settings")
		e.wantNoNamespace(eu, name)
		e.wantEqual("labels in us", stringMap{"kubernetes.io/metadata.name": name}, e.namespace(us, name).Labels)
		e.atollctl("explain", "fedns/"+name).want(1)
		e.applyAndSettle(name, first)

		e.object(eu, name, "ResourceQuota/default").patch(`{"spec":{"hard":{"secrets":"3"}}}`)
		was := e.object(eu, name, "ResourceQuota/default").get()
		second := profileWith(strings.Replace(quota, `"10"`, `"20"`, 1))
		p := e.wantPlan(name, second, "delete eu ConfigMap/settings", "delete us ConfigMap/settings", "update eu ResourceQuota/default", "update us ResourceQuota/default")
		e.wantEqual("the diff in eu", "@@ -1,5 +1,5 @@\n spec:\n   hard:\n     cpu: \"2\"\n-    pods: \"10\"\n+    pods: \"20\"\n     secrets: \"3\"\n", p.Changes[2].Diff)
		e.wantEqual("the quota's spec", was.Object["spec"], e.object(eu, name, "ResourceQuota/default").get().Object["spec"])
		e.wantEqual("deletes", []string(nil), a.deletes(eu))
		e.applyAndSettle(name, second)
		e.object(eu, name, "ConfigMap/settings").awaitGone()
		e.wantEqual("deletes", []string{"configmaps " + name + "/settings"}, a.deletes(eu))

		// A field that the file no longer has goes, as it does with kubectl apply.
		e.wantPlan(name, sourceWith("conflictPolicy: Adopt"), "delete eu ResourceQuota/default", "delete us ResourceQuota/default")
		bare := strings.ReplaceAll(sourceWith("conflictPolicy: Adopt"), "NAME", name)
		e.atollctlWith(bare, "plan", "-f", "-", "--server-side", "--field-manager=other").want(1, "Delete ResourceQuota/default", "2 to delete.")

		// Moving an object from a profile into the source is safe in one order only.
		own := sourceWith("profiles: [NAME], conflictPolicy: Adopt, manifests: [" + strings.Replace(quota, `"10"`, `"20"`, 1) + "]")
		e.wantPlan(name, profileWith()+own, "delete eu ResourceQuota/default", "delete us ResourceQuota/default")
		e.wantPlan(name, own+profileWith())

		e.succeeds(e.kubectl(host, bare, "apply", "-f", "-", "--server-side", "--field-manager=other"))
		e.object(eu, name, "ResourceQuota/default").awaitGone()
		e.atollctlWith(bare, "plan", "-f", "-", "--server-side", "--field-manager=other").want(0)
		e.check(sources.Delete(e.ctx, name, metav1.DeleteOptions{}))
	})

	e.run("a member's label", func(e *env) {
		name := unique("team")
		e.applyAndSettle(name, sourceWith(`deselectPolicy: Delete, placement: {clusterSelector: {matchExpressions: [{key: retired, operator: DoesNotExist}]}}`))
		e.wantPlan(name, e.relabelledUS("retired=yes"), "delete us Namespace/NAME delay")
		e.atollctlWith(e.relabelledUS("retired=yes"), "plan", "-f", "-").want(1, "Delete the namespace AND ALL THAT IS IN IT, after the deletion delay of 1h0m0s\n  "+name+" in us\n")
		e.wantPlan(name, e.relabelledUS("other=label"))
		e.wantPlan(name, sourceWith("placement: {clusterNames: [eu]}"), "retain us")

		// No apply has set this label, so none would remove it.
		e.patchMember("us", `{"metadata":{"labels":{"zone":"a"}}}`)
		e.patchMember("eu", `{"metadata":{"labels":{"zone":"a"}}}`)
		e.applyAndSettle(name, sourceWith(`deselectPolicy: Delete, placement: {clusterSelector: {matchLabels: {zone: a}}}`))
		e.atollctlWith(e.relabelledUS("zone-"), "plan", "-f", "-").want(2, "Cluster/us", "give --replace")
		e.atollctlWith(e.relabelledUS("zone-"), "plan", "-f", "-", "--replace").want(1, "Delete the namespace", name+" in us")
		e.atollctlWith(e.relabelledUS("zone-"), "plan", "-f", "-", "--replace=false").want(0)
	})

	e.run("the short way, with a Secret that stays secret", func(e *env) {
		name := unique("team")
		manifests := func(password string) string {
			return "{apiVersion: v1, kind: Namespace, metadata: {name: NAME, labels: {atoll.dev/federate: 'true'}, annotations: {atoll.dev/profiles: NAME}}}\n---\n" +
				"{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: NAME, labels: {atoll.dev/copy: 'true'}}, stringData: {user: same, password: " + password + "}}\n---\n" +
				"{apiVersion: federation.atoll.dev/v1alpha1, kind: NamespaceProfile, metadata: {name: NAME}, spec: {copies: [{kind: Secret, name: db}]}}\n"
		}
		e.wantPlan(name, manifests("hunter2"), "create eu Namespace/NAME", "create eu Secret/db", "create us Namespace/NAME", "create us Secret/db")
		e.applyAndSettle(name, manifests("hunter2"))
		plan := func(manifests string) outcome {
			return e.atollctlWith(strings.ReplaceAll(manifests, "NAME", name), "plan", "-f", "-", "-v=9").wantNot("hunter", "aHVudGVy", "c2FtZQ")
		}
		plan(manifests("hunter3")).want(1, "Change Secret/db", "-  password: '*** (before)'", "+  password: '*** (after)'", "   user: '***'")
		plan(manifests("hunter3, 'bad key': x")).want(2, "standard input, document 2", "Secret/db", "data[bad key]")
		plan(manifests("hunter3}, unknown: {a: b")).want(2, "Secret/db", `unknown field "unknown"`)
	})

	e.run("bad input", func(e *env) {
		dir := e.TempDir()
		for content, mentions := range map[string][]string{
			sourceWith("profile: [a]"):                           {"bad.yaml, document 1", "FederatedNamespace/team", `unknown field "spec.profile"`},
			sourceWith("placement: {clusterNames: []}"):          {"bad.yaml, document 1", "spec.placement.clusterNames"},
			sourceWith("labels: {prod: true}"):                   {"bad.yaml, document 1", "spec.labels", "string"},
			sourceWith("profiles: [absent]"):                     {"MissingReference", "nsprofile absent"},
			sourceWith("") + sourceWith("paused: true"):          {"bad.yaml, document 2", "keep one"},
			sourceWith("labels: {atoll.dev/x: z}"):               {"Invalid", "atoll.dev/x"},
			strings.Replace(sourceWith(""), "v1alpha1", "v1", 1): {"has no such kind"},
			sourceWith("") + "---\nkind: [":                      {"bad.yaml, document 2", "line 4"},
		} {
			e.check(os.WriteFile(filepath.Join(dir, "bad.yaml"), []byte(strings.ReplaceAll(content, "NAME", "team")), 0o600))
			e.atollctl("plan", "-f", dir).want(2, mentions...)
		}
		e.atollctl("plan").want(2, "-f FILE")
		e.atollctlWith("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}", "plan", "-f", "-").want(0, "passed over", "Deployment of apps/v1")
	})

	e.run("a member that is registered twice", func(e *env) {
		twin := "{apiVersion: federation.atoll.dev/v1alpha1, kind: Cluster, metadata: {name: twin}, spec: {secretRef: {name: eu}, apiEndpoint: '" + eu.Endpoint + "'%s}}"
		e.wantPlan("none", fmt.Sprintf(twin, ""), "DuplicateCluster twin")
		e.wantPlan("none", fmt.Sprintf(twin, ", clusterID: another"), "IdentityMismatch twin")
	})

	e.run("a member that can't be reached", func(e *env) {
		name := unique("team")
		e.applyAndSettle(name, sourceWith("manifests: ["+settings+"]"))
		edit := strings.ReplaceAll(sourceWith("placement: {clusterNames: [eu, us]}"), "NAME", name)
		e.deleteSecret("us")
		e.wantPlan(name, edit, "delete eu ConfigMap/settings", "delete us ConfigMap/settings estimated")
		e.atollctlWith(edit, "plan", "-f", "-", "--member-context=us=us").want(1, name+" in eu, us").wantNot("estimated")
		e.atollctlWith(edit, "plan", "-f", "-", "--member-context=us=eu").want(1, "member us: the server is cluster", "(estimated)")
		e.hang(us)
		e.atollctlWith(edit, "plan", "-f", "-", "--member-context=us=us", "--member-timeout=1s").want(1, "no answer within 1s", "(estimated)", "deletions that can't be seen in us")
	})
}
