package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

func testProfilesMakeABaseline(e *framework.Env) {
	e.StartManager()
	e.Join(eu, us)

	e.Run("they merge in order, and then the spec", func(e *framework.Env) {
		base := e.NewProfile(profileSpec{
			Labels:      stringMap{"a": "base", "b": "base", "c": "base"},
			Annotations: stringMap{"owner": "base"},
			Manifests:   e.Manifests(framework.Quota, framework.DenyAllPolicy, framework.SettingsConfigMap),
		})
		tier := e.NewProfile(profileSpec{
			Labels:      stringMap{"b": "tier", "c": "tier"},
			Annotations: stringMap{"owner": "tier"},
			Manifests:   e.Manifests(framework.QuotaYAML(50), framework.ConfigMapYAML("settings", "tier")),
		})
		name := e.FederateAndWait(spec{
			Profiles: []string{base, tier}, Labels: stringMap{"c": "own"},
			Manifests: e.Manifests(framework.ConfigMapYAML("settings", "own")),
		}, 2)
		want := func(winner, hard string) {
			e.Helper()
			for _, c := range []*testbed.Cluster{eu, us} {
				e.WantEqual("owner", winner,
					e.AwaitLabels(c, name, stringMap{"a": "base", "b": winner, "c": "own"}).Annotations["owner"])
				e.Object(c, name, "ResourceQuota/default").AwaitField("spec.hard", hard)
				e.Object(c, name, "ConfigMap/settings").AwaitField("data", "map[value:own]")
				e.Object(c, name, "NetworkPolicy/deny").AwaitField("spec.policyTypes", "[Ingress]")
			}
		}
		want("tier", "map[pods:50]")
		e.PatchSource(name, fmt.Sprintf(`{"spec":{"profiles":[%q,%q]}}`, tier, base))
		want("base", "map[cpu:2 pods:10]")
	})

	e.Run("guardrails arrive first and access last", func(e *framework.Env) {
		a := e.StartAudit()
		name := e.FederateAndWait(spec{
			Profiles: []string{
				e.NewProfile(profileSpec{
					Manifests: e.Manifests(framework.EditorsBinding, podReader, robotAccount, framework.SettingsConfigMap),
				}),
			},
			Manifests: e.Manifests(containerLimits, framework.Quota, framework.DenyAllPolicy),
			Copies:    []v1alpha1.Copy{e.SetSecretOrigin(e.NewOriginNamespace(), "regcred", secretData{"token": []byte("one")})},
		}, 2)
		for _, c := range []*testbed.Cluster{eu, us} {
			e.WantEqual("writes to "+c.Name, []string{
				"patch namespaces " + name, "patch networkpolicies deny", "patch resourcequotas default",
				"patch limitranges limits",
				"patch secrets regcred", "patch configmaps settings", "patch serviceaccounts robot",
				"patch roles reader", "patch rolebindings editors",
			}, a.WritesIn(c, name))
		}
	})

	e.Run("manifests that kubectl exported work", func(e *framework.Env) {
		name := framework.UniqueName("team")
		e.CreateNamespace(ap, metav1.ObjectMeta{Name: name})
		e.Succeeds(e.Kubectl(ap, "---\n"+strings.Join([]string{
			framework.Quota, framework.DenyAllPolicy, framework.EditorsBinding, robotAccount,
		}, "\n---\n"), "apply", "-n", name, "-f", "-"))
		objects := []string{"ResourceQuota/default", "NetworkPolicy/deny", "RoleBinding/editors", "ServiceAccount/robot"}
		var exported []string
		for _, object := range objects {
			document, err := e.Kubectl(ap, "", "get", "-n", name, object, "-o", "yaml", "--show-managed-fields")
			e.NoError(err)
			exported = append(exported, document)
		}

		e.Federate(name, spec{Manifests: e.Manifests(exported...)})
		e.AwaitSource(name, "Synced", 2, 2)
		for _, object := range objects {
			want := framework.WithoutStatus(e.Object(ap, name, object).Get())
			got := framework.WithoutStatus(e.Object(eu, name, object).Get())
			e.WantEqual("kubectl's record on "+object, "",
				got.GetAnnotations()["kubectl.kubernetes.io/last-applied-configuration"])
			delete(want.Object, "metadata")
			delete(got.Object, "metadata")
			e.WantEqual(object, want, got)
		}
	})
}

func testBrokenProfileLeavesTheLastGoodObjects(e *framework.Env) {
	m := e.StartManagerNoElection()
	e.Join(eu)
	good := profileSpec{Labels: stringMap{"tier": "m"}, Manifests: e.Manifests(framework.Quota, framework.DenyAllPolicy)}
	invalid := e.NewProfile(good)
	deleted := e.NewProfile(good)
	missing := framework.UniqueName("missing")

	cases := []struct {
		profile       string
		spoil         func(source string)
		reason, cause string

		source        string
		wantUnchanged func(*framework.Env)
	}{
		{
			profile: invalid,
			spoil: func(string) {
				e.SetProfile(invalid, profileSpec{
					Manifests: e.Manifests(framework.SettingsConfigMap, strings.Replace(framework.Quota, "hard", "hrad", 1)),
				})
			},
			reason: "Invalid",
			cause:  "nsprofile " + invalid + `: spec.manifests[1] (ResourceQuota/default): unknown field "spec.hrad"`,
		},
		{
			profile: deleted,
			spoil:   func(string) { e.NoError(e.Profiles.Delete(e.Ctx, deleted, metav1.DeleteOptions{})) },
			reason:  "MissingReference", cause: "spec.profiles[0]: there is no nsprofile " + deleted,
		},
		{
			profile: e.NewProfile(good),
			spoil:   func(source string) { e.ReplaceSpec(source, spec{Profiles: []string{missing}}) },
			reason:  "MissingReference", cause: "spec.profiles[0]: there is no nsprofile " + missing,
		},
	}
	for i := range cases {
		c := &cases[i]
		c.source = e.FederateAndWait(spec{Profiles: []string{c.profile}}, 1)
		c.wantUnchanged = e.SnapshotObjects(eu, c.source, "ResourceQuota/default", "NetworkPolicy/deny")
	}

	a, unborn := e.StartAudit(), framework.UniqueName("team")
	e.Federate(unborn, spec{Profiles: []string{missing}})
	e.AwaitSource(unborn, "MissingReference", 0, 0, missing)
	for _, c := range cases {
		c.spoil(c.source)
		e.AwaitEvent(e.AwaitSource(c.source, c.reason, 0, 0, c.cause), "Warning", c.reason)
	}
	m.Kill()
	e.StartManagerNoElection(framework.NoDeletionDelay)
	e.AwaitProbes(eu, 5)
	a.WantNoWrites(eu)
	for _, c := range cases {
		e.AwaitSource(c.source, c.reason, 0, 0, c.cause)
		c.wantUnchanged(e)
	}

	// Once the profile is valid again, what it no longer lists is pruned.
	for _, profile := range []string{invalid, deleted, missing} {
		e.SetProfile(profile, profileSpec{Labels: good.Labels, Manifests: e.Manifests(framework.Quota)})
	}
	e.AwaitSource(unborn, "Synced", 1, 1)
	for _, c := range cases {
		e.AwaitSource(c.source, "Synced", 1, 1)
		e.WantEqual("writes", []string{"delete networkpolicies deny"}, a.WritesIn(eu, c.source))
	}
}

func testBadContentsLeaveTheLastGoodState(e *framework.Env) {
	m := e.StartManager()
	e.Join(eu)
	good := spec{Manifests: e.Manifests(framework.Quota, framework.DenyAllPolicy)}
	name := e.FederateAndWait(good, 1)

	const password = "correct-horse-battery"
	// Each of these would change the quota and prune the policy, if any part of it were applied.
	withManifest := func(document string) spec { return spec{Manifests: e.Manifests(framework.QuotaYAML(99), document)} }
	withOverride := func(fields string) spec {
		return spec{
			Manifests: e.Manifests(framework.QuotaYAML(99)),
			Overrides: e.Overrides(`{patch: {metadata: {labels: {a: b}}}}`, "{"+fields+"}"),
		}
	}
	configMaps := func(count, size int) string {
		var documents []string
		for range count {
			documents = append(documents,
				framework.ConfigMapYAML(framework.UniqueName(framework.UniqueName("filler")), strings.Repeat("x", size)))
		}
		return e.NewProfile(profileSpec{Manifests: e.Manifests(documents...)})
	}
	const onQuota = "target: {kind: ResourceQuota, name: default}, "

	a := e.StartAudit()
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
			"a cluster-scoped kind",
			withManifest(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: all}}`),
			"spec.manifests[1] (ClusterRole/all)", "cluster-scoped",
		},
		{
			"a Secret", withManifest(`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: ` + password + `}}`),
			"spec.manifests[1] (Secret/db)", "name it in copies",
		},
		{
			"another namespace",
			withManifest(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: elsewhere}}`),
			"spec.manifests[1] (ConfigMap/settings)", `metadata.namespace: Invalid value: "elsewhere"`,
		},
		{
			"a misspelt field", withManifest(strings.Replace(framework.DenyAllPolicy, "policyTypes", "policyType", 1)),
			"spec.manifests[1] (NetworkPolicy/deny)", `unknown field "spec.policyType"`,
		},
		{
			"a duplicate", withManifest(framework.Quota),
			"spec.manifests[1] (ResourceQuota/default)", "duplicates spec.manifests[0]",
		},
		{
			"a copy that duplicates a manifest", spec{
				Manifests: e.Manifests(framework.SettingsConfigMap),
				Copies:    []v1alpha1.Copy{{Kind: "ConfigMap", Name: "settings"}},
			},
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
			"an override with a bad value, for a member yet to come",
			withOverride(onQuota + `placement: {regions: [moon]}, patch: {spec: {hard: {pods: many}}}`),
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
			"an override that sets a reserved key",
			withOverride(onQuota + `patch: {metadata: {annotations: {atoll.dev/source: other}}}`),
			"spec.overrides[1] (ResourceQuota/default)", "reserved for Atoll",
		},
		{
			"a manifest that is too large", withManifest(framework.ConfigMapYAML("large", strings.Repeat("x", 256<<10))),
			"spec.manifests[1]", "the limit is 256 KiB",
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
		e.Run(c.name, func(e *framework.Env) {
			e.ReplaceSpec(name, c.spec)
			source := e.AwaitSource(name, "Invalid", 0, 0, c.entry, c.cause)
			if strings.Contains(fmt.Sprint(source.Status), password) {
				e.Error("the status quotes the Secret")
			}
		})
	}
	for _, p := range m.WithAgents() {
		wantNoLeak(e, p, password)
	}
	a.WantNoWrites(eu)

	e.Run("the last good objects are still repaired", func(e *framework.Env) {
		live := e.Object(eu, name, "ResourceQuota/default")
		live.Patch(`{"spec":{"hard":{"pods":"1"}}}`)
		live.AwaitField("spec.hard.pods", "10")
	})
	e.ReplaceSpec(name, good)
	e.AwaitSource(name, "Synced", 1, 1)
	e.WantEqual("writes", []string{"patch resourcequotas default"}, a.Writes(eu))
}

func TestSchemaRefusesBadContents(t *testing.T) {
	e := framework.NewEnv(t)
	client, err := dynamic.NewForConfig(host.Config)
	e.NoError(err)
	wantRefused := func(kind, fields, cause string) {
		e.Helper()
		var object unstructured.Unstructured
		document := fmt.Sprintf("{apiVersion: federation.atoll.dev/v1alpha1, kind: %s, metadata: {name: refused}, spec: {%s}}", kind, fields)
		e.NoError(object.UnmarshalJSON(e.Manifests(document)[0].Raw))
		api := client.Resource(v1alpha1.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "s"))
		_, err := api.Create(e.Ctx, &object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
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
		{
			"copies: [{kind: Secret, name: a, namespace: one}, {kind: Secret, name: a, namespace: two}]",
			"spec.copies[1]: Duplicate value",
		},
		{"overrides: [{target: {kind: Role, name: a}}]", "must set patch, set, remove or omit"},
		{"overrides: [{omit: true}]", "with omit must set target"},
		{"overrides: [{remove: [spec.hard]}]", "spec.overrides[0].remove[0]"},
		{"overrides: [{remove: [/spec], target: {kind: Role}}]", "spec.overrides[0].target.name: Required"},
		{"overrides: [{remove: [/spec], placement: {clusterNames: []}}]", "spec.overrides[0].placement.clusterNames"},
		{"overrides: [{remove: [/spec], placment: {regions: [west]}}]", `unknown field "spec.overrides[0].placment"`},
	} {
		wantRefused("FederatedNamespace", c.fields, c.cause)
		wantRefused("NamespaceProfile", c.fields, c.cause)
	}
	wantRefused("FederatedNamespace", list("profiles", "p%d", 17), "spec.profiles: Too many: 17")
	wantRefused("FederatedNamespace", "profiles: [a, b, a]", "must not contain duplicates")
}
