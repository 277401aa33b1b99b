package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// startAlone starts a controller-manager that holds no Lease, so that another can follow it at once.
func (e *env) startAlone(flags ...string) *manager {
	e.Helper()
	return e.start(append(flags, "--leader-elect=false")...)
}

func (e *env) newProfile(s profileSpec) string {
	e.Helper()
	name := unique("profile")
	e.setProfile(name, s)
	return name
}

func (e *env) replaceSpec(name string, s spec) {
	e.Helper()
	patch, err := json.Marshal([]map[string]any{{"op": "replace", "path": "/spec", "value": s}})
	e.check(err)
	e.succeeds(sources.Patch(e.ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{}))
}

// remember returns a check that a namespace and some objects in it are as they are now.
func (e *env) remember(c *testbed.Cluster, namespace string, objects ...string) (wantUntouched func(*env)) {
	e.Helper()
	self, was := e.namespace(c, namespace), map[string]*unstructured.Unstructured{}
	for _, name := range objects {
		was[name] = e.object(c, namespace, name).get()
	}
	return func(e *env) {
		e.Helper()
		e.wantUntouched(c, self)
		for name := range was {
			e.object(c, namespace, name).wantUntouched(was[name])
		}
	}
}

// writesInside lists the writes to a namespace and its contents, in order.
func (a *audit) writesInside(c *testbed.Cluster, namespace string) (writes []string) {
	a.e.Helper()
	for _, r := range a.requests(c, func(r localfleet.Request) bool { return r.IsWrite() && r.Namespace == namespace }) {
		writes = append(writes, fmt.Sprintf("%s %s %s", r.Verb, r.Resource, r.Name))
	}
	return writes
}

func quotaOfPods(pods int) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: default}, spec: {hard: {pods: "%d"}}}`, pods)
}

func configMapOf(name, value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %q}}`, name, value)
}

func testProfilesMakeABaseline(e *env) {
	e.start()
	e.join(eu, us)

	e.run("they merge in order, and then the spec", func(e *env) {
		base := e.newProfile(profileSpec{
			Labels:      stringMap{"a": "base", "b": "base", "c": "base"},
			Annotations: stringMap{"owner": "base"},
			Manifests:   e.manifests(quota, denyAll, settings),
		})
		tier := e.newProfile(profileSpec{
			Labels:      stringMap{"b": "tier", "c": "tier"},
			Annotations: stringMap{"owner": "tier"},
			Manifests:   e.manifests(quotaOfPods(50), configMapOf("settings", "tier")),
		})
		name := e.federated(spec{Profiles: []string{base, tier}, Labels: stringMap{"c": "own"}, Manifests: e.manifests(configMapOf("settings", "own"))}, 2)
		want := func(winner, hard string) {
			e.Helper()
			for _, c := range []*testbed.Cluster{eu, us} {
				e.wantEqual("owner", winner, e.awaitLabels(c, name, stringMap{"a": "base", "b": winner, "c": "own"}).Annotations["owner"])
				e.object(c, name, "ResourceQuota/default").await("spec.hard", hard)
				e.object(c, name, "ConfigMap/settings").await("data", "map[value:own]")
				e.object(c, name, "NetworkPolicy/deny").await("spec.policyTypes", "[Ingress]")
			}
		}
		want("tier", "map[pods:50]")
		e.patchSource(name, fmt.Sprintf(`{"spec":{"profiles":[%q,%q]}}`, tier, base))
		want("base", "map[cpu:2 pods:10]")
	})

	e.run("fences arrive first and access last", func(e *env) {
		a := e.audit()
		name := e.federated(spec{
			Profiles:  []string{e.newProfile(profileSpec{Manifests: e.manifests(editors, podReader, robotAccount, settings)})},
			Manifests: e.manifests(containerLimits, quota, denyAll),
			Copies:    []v1alpha1.Copy{e.setOrigin(e.originNamespace(), "regcred", secretData{"token": []byte("one")})},
		}, 2)
		for _, c := range []*testbed.Cluster{eu, us} {
			e.wantEqual("writes to "+c.Name, []string{
				"patch namespaces " + name, "patch networkpolicies deny", "patch resourcequotas default", "patch limitranges limits",
				"patch secrets regcred", "patch configmaps settings", "patch serviceaccounts robot", "patch roles reader", "patch rolebindings editors",
			}, a.writesInside(c, name))
		}
	})

	e.run("manifests that kubectl exported work", func(e *env) {
		name := unique("team")
		e.createNamespace(ap, metav1.ObjectMeta{Name: name})
		e.succeeds(e.kubectl(ap, "---\n"+strings.Join([]string{quota, denyAll, editors, robotAccount}, "\n---\n"), "apply", "-n", name, "-f", "-"))
		objects := []string{"ResourceQuota/default", "NetworkPolicy/deny", "RoleBinding/editors", "ServiceAccount/robot"}
		var exported []string
		for _, object := range objects {
			document, err := e.kubectl(ap, "", "get", "-n", name, object, "-o", "yaml", "--show-managed-fields")
			e.check(err)
			exported = append(exported, document)
		}

		e.federate(name, spec{Manifests: e.manifests(exported...)})
		e.awaitSource(name, "Synced", 2, 2)
		for _, object := range objects {
			want, got := withoutStatus(e.object(ap, name, object).get()), withoutStatus(e.object(eu, name, object).get())
			e.wantEqual("kubectl's record on "+object, "", got.GetAnnotations()["kubectl.kubernetes.io/last-applied-configuration"])
			delete(want.Object, "metadata")
			delete(got.Object, "metadata")
			e.wantEqual(object, want, got)
		}
	})
}

func testBrokenProfileLeavesTheLastGoodObjects(e *env) {
	m := e.startAlone()
	e.join(eu)
	good := profileSpec{Labels: stringMap{"tier": "m"}, Manifests: e.manifests(quota, denyAll)}
	invalid, deleted, missing := e.newProfile(good), e.newProfile(good), unique("missing")

	cases := []struct {
		profile       string
		spoil         func(source string)
		reason, cause string

		source        string
		wantUntouched func(*env)
	}{
		{
			profile: invalid,
			spoil: func(string) {
				e.setProfile(invalid, profileSpec{Manifests: e.manifests(settings, strings.Replace(quota, "hard", "hrad", 1))})
			},
			reason: "Invalid", cause: "nsprofile " + invalid + `: spec.manifests[1] (ResourceQuota/default): unknown field "spec.hrad"`,
		},
		{
			profile: deleted,
			spoil:   func(string) { e.check(profiles.Delete(e.ctx, deleted, metav1.DeleteOptions{})) },
			reason:  "MissingReference", cause: "spec.profiles[0]: there is no nsprofile " + deleted,
		},
		{
			profile: e.newProfile(good),
			spoil:   func(source string) { e.replaceSpec(source, spec{Profiles: []string{missing}}) },
			reason:  "MissingReference", cause: "spec.profiles[0]: there is no nsprofile " + missing,
		},
	}
	for i := range cases {
		c := &cases[i]
		c.source = e.federated(spec{Profiles: []string{c.profile}}, 1)
		c.wantUntouched = e.remember(eu, c.source, "ResourceQuota/default", "NetworkPolicy/deny")
	}

	a, unborn := e.audit(), unique("team")
	e.federate(unborn, spec{Profiles: []string{missing}})
	e.awaitSource(unborn, "MissingReference", 0, 0, missing)
	for _, c := range cases {
		c.spoil(c.source)
		e.awaitEvent(e.awaitSource(c.source, c.reason, 0, 0, c.cause), "Warning", c.reason)
	}
	m.Kill()
	e.startAlone()
	e.awaitProbes(eu, 5)
	a.wantNoWrites(eu)
	for _, c := range cases {
		e.awaitSource(c.source, c.reason, 0, 0, c.cause)
		c.wantUntouched(e)
	}

	// Once the profile is whole, what it no longer lists goes.
	for _, profile := range []string{invalid, deleted, missing} {
		e.setProfile(profile, profileSpec{Labels: good.Labels, Manifests: e.manifests(quota)})
	}
	e.awaitSource(unborn, "Synced", 1, 1)
	for _, c := range cases {
		e.awaitSource(c.source, "Synced", 1, 1)
		e.wantEqual("writes", []string{"delete networkpolicies deny"}, a.writesInside(eu, c.source))
	}
}

func testBadContentsLeaveTheLastGoodState(e *env) {
	m := e.start()
	e.join(eu)
	good := spec{Manifests: e.manifests(quota, denyAll)}
	name := e.federated(good, 1)

	const password = "correct-horse-battery"
	// Each of these would change the quota and prune the policy, if any part of it were applied.
	withManifest := func(document string) spec { return spec{Manifests: e.manifests(quotaOfPods(99), document)} }
	withOverride := func(fields string) spec {
		return spec{Manifests: e.manifests(quotaOfPods(99)), Overrides: e.overrides(`{patch: {metadata: {labels: {a: b}}}}`, "{"+fields+"}")}
	}
	configMaps := func(count, size int) string {
		var documents []string
		for range count {
			documents = append(documents, configMapOf(unique(unique("filler")), strings.Repeat("x", size)))
		}
		return e.newProfile(profileSpec{Manifests: e.manifests(documents...)})
	}
	const onQuota = "target: {kind: ResourceQuota, name: default}, "

	a := e.audit()
	for _, c := range []struct {
		name         string
		spec         spec
		entry, cause string
	}{
		{
			"a kind that is not allowed", withManifest(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}`),
			"spec.manifests[1] (Deployment/web)", "--namespace-kinds",
		},
		{
			"a cluster-scoped kind", withManifest(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: all}}`),
			"spec.manifests[1] (ClusterRole/all)", "cluster-scoped",
		},
		{
			"a Secret", withManifest(`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: ` + password + `}}`),
			"spec.manifests[1] (Secret/db)", "name it in copies",
		},
		{
			"another namespace", withManifest(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: elsewhere}}`),
			"spec.manifests[1] (ConfigMap/settings)", `metadata.namespace: Invalid value: "elsewhere"`,
		},
		{
			"a misspelt field", withManifest(strings.Replace(denyAll, "policyTypes", "policyType", 1)),
			"spec.manifests[1] (NetworkPolicy/deny)", `unknown field "spec.policyType"`,
		},
		{
			"a duplicate", withManifest(quota),
			"spec.manifests[1] (ResourceQuota/default)", "duplicates spec.manifests[0]",
		},
		{
			"a copy that duplicates a manifest", spec{Manifests: e.manifests(settings), Copies: []v1alpha1.Copy{{Kind: "ConfigMap", Name: "settings"}}},
			"spec.copies[0] (ConfigMap/settings)", "duplicates spec.manifests[0]",
		},
		{
			"an override that matches nothing", withOverride(`target: {kind: ResourceQuota, name: other}, remove: [/spec]`),
			"spec.overrides[1] (ResourceQuota/other)", "no manifest has",
		},
		{
			"an override that removes what is not there", withOverride(onQuota + `remove: [/spec/hard/services]`),
			"spec.overrides[1] (ResourceQuota/default)", `Not found: "/spec/hard/services"`,
		},
		{
			"an override with a bad value, for a member yet to come", withOverride(onQuota + `placement: {regions: [moon]}, patch: {spec: {hard: {pods: many}}}`),
			"spec.overrides[1] (ResourceQuota/default)", "spec.hard.pods",
		},
		{
			"an override that renames", withOverride(onQuota + `patch: {metadata: {name: other}}`),
			"spec.overrides[1] (ResourceQuota/default)", "can't change apiVersion, kind or metadata.name",
		},
		{
			"an override that moves", withOverride(onQuota + `patch: {metadata: {namespace: elsewhere}}`),
			"spec.overrides[1] (ResourceQuota/default)", "metadata.namespace",
		},
		{
			"an override that sets a reserved key", withOverride(onQuota + `patch: {metadata: {annotations: {atoll.dev/source: other}}}`),
			"spec.overrides[1] (ResourceQuota/default)", "Atoll's own",
		},
		{
			"a manifest that is too large", withManifest(configMapOf("large", strings.Repeat("x", 256<<10))),
			"spec.manifests[1]", "may take 256 KiB",
		},
		{
			"too many objects in all", spec{Profiles: []string{configMaps(100, 1), configMaps(100, 1), configMaps(51, 1)}},
			"with its profiles", "251 manifests and copies, and may have 250",
		},
		{
			"too many bytes in all", spec{Profiles: []string{configMaps(3, 220<<10), configMaps(2, 220<<10)}},
			"with its profiles", "may have 1 MiB",
		},
	} {
		e.run(c.name, func(e *env) {
			e.replaceSpec(name, c.spec)
			source := e.awaitSource(name, "Invalid", 0, 0, c.entry, c.cause)
			if strings.Contains(fmt.Sprint(source.Status), password) {
				e.Error("the status quotes the Secret")
			}
		})
	}
	for _, p := range m.programs() {
		e.wantNoLeak(p, password)
	}
	a.wantNoWrites(eu)

	e.run("the last good objects are still repaired", func(e *env) {
		live := e.object(eu, name, "ResourceQuota/default")
		live.patch(`{"spec":{"hard":{"pods":"1"}}}`)
		live.await("spec.hard.pods", "10")
	})
	e.replaceSpec(name, good)
	e.awaitSource(name, "Synced", 1, 1)
	e.wantEqual("writes", []string{"patch resourcequotas default"}, a.writes(eu))
}

func TestSchemaRefusesBadContents(t *testing.T) {
	e := newEnv(t)
	client, err := dynamic.NewForConfig(host.Config)
	e.check(err)
	wantRefused := func(kind, fields, cause string) {
		e.Helper()
		var object unstructured.Unstructured
		document := fmt.Sprintf("{apiVersion: federation.atoll.dev/v1alpha1, kind: %s, metadata: {name: refused}, spec: {%s}}", kind, fields)
		e.check(object.UnmarshalJSON(e.manifests(document)[0].Raw))
		api := client.Resource(v1alpha1.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "s"))
		_, err := api.Create(e.ctx, &object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		if err == nil || !strings.Contains(err.Error(), cause) {
			e.Errorf("%s with %.60s: got %v, want a refusal that mentions %q", kind, fields, err, cause)
		}
	}
	list := func(field, format string, count int) string {
		items := make([]string, count)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return field + ": [" + strings.Join(items, ", ") + "]"
	}

	for _, c := range []struct{ fields, cause string }{
		{list("manifests", "{metadata: {name: m%d}}", 101), "spec.manifests: Too many: 101"},
		{list("copies", "{kind: Secret, name: c%d}", 51), "spec.copies: Too many: 51"},
		{list("overrides", "{remove: [/o%d]}", 51), "spec.overrides: Too many: 51"},
		{"manifests: [quota.yaml]", "spec.manifests[0]"},
		{"copies: [{kind: Role, name: a}]", "spec.copies[0].kind: Unsupported value"},
		{"copies: [{kind: Secret, name: a, namespace: one}, {kind: Secret, name: a, namespace: two}]", "spec.copies[1]: Duplicate value"},
		{"overrides: [{target: {kind: Role, name: a}}]", "needs patch or remove"},
		{"overrides: [{remove: [spec.hard]}]", "spec.overrides[0].remove[0]"},
		{"overrides: [{remove: [/spec], target: {kind: Role}}]", "spec.overrides[0].target.name: Required"},
		{"overrides: [{remove: [/spec], placement: {clusterNames: []}}]", "spec.overrides[0].placement.clusterNames"},
		{"overrides: [{remove: [/spec], placment: {regions: [west]}}]", `unknown field "spec.overrides[0].placment"`},
	} {
		wantRefused("FederatedNamespace", c.fields, c.cause)
		wantRefused("NamespaceProfile", c.fields, c.cause)
	}
	wantRefused("FederatedNamespace", list("profiles", "p%d", 17), "spec.profiles: Too many: 17")
	wantRefused("FederatedNamespace", "profiles: [a, b, a]", "may be named once")
}
