package delivery

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

var (
	service = object("Service/it",
		`spec: {selector: {app: web}, ports: [{name: a, port: 80}, {name: b, port: 80, protocol: UDP}]}`)
	deployment = object("Deployment/it", `
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, finalizers: [example.com/a, example.com/b]}
    spec:
      containers: [{name: web, image: web, env: [], resources: {}, ports: [{containerPort: 80}]}]`)
)

func TestValuesThatTheServerRewritesAreWrittenOnce(t *testing.T) {
	objects := []manifest.Object{
		object("ResourceQuota/normalised",
			`spec: {hard: {cpu: 2000m, memory: 1024Mi, pods: 10, limits.cpu: 0.5, requests.storage: 1e3}}`),
		object("ResourceQuota/scoped",
			`spec: {hard: {}, scopes: [], scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: Exists, values: []}]}}`),
		object("ResourceQuota/empty", `spec: {}`),
		object("LimitRange/defaulted", `spec: {limits: [{type: Container, max: {cpu: 2000m, memory: 1073741824}}]}`),
		object("LimitRange/empty", `spec: {limits: []}`),
		object("NetworkPolicy/ports",
			`spec: {podSelector: {matchLabels: {}}, ingress: [{ports: [{port: 80}, {port: http}], from: [{podSelector: {}}]}], egress: [{}]}`),
		object("NetworkPolicy/empty", `spec: {podSelector: {}, ingress: [], egress: [], policyTypes: []}`),
		object("Role/rules", `rules: [{apiGroups: [""], resources: [pods], verbs: [get], resourceNames: []}]`),
		object("Role/empty", `rules: []`),
		object("RoleBinding/defaulted",
			`{roleRef: {kind: Role, name: rules}, subjects: [{kind: User, name: ann}, {kind: ServiceAccount, name: it, apiGroup: ""}]}`),
		object("RoleBinding/empty", `{roleRef: {kind: Role, name: rules}, subjects: []}`),
		object("ServiceAccount/lists",
			`{automountServiceAccountToken: false, secrets: [{name: a}], imagePullSecrets: [{name: b}]}`),
		object("ServiceAccount/empty", `{secrets: [], imagePullSecrets: []}`),
		object("ConfigMap/values", `{data: {blank: "", a.b: c}, binaryData: {bytes: AAE=}, immutable: false}`),
		object("ConfigMap/empty", `{data: {}, binaryData: {}}`),
		object("ConfigMap/bare", ``),
		object("Secret/typed", `{type: kubernetes.io/basic-auth, data: {username: YQ==, password: ""}}`),
		object("Secret/bare", ``),
		pvc, service, deployment,
		object("Deployment/blank", `spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {
      containers: [{name: a, image: a, resources: {claims: []}}]}}}`),
	}
	f := newFixture(t)
	f.deliver(f.bundle(objects...))
	if writes := f.session.TakeRequests("apply"); len(writes) != len(objects)+1 {
		t.Fatalf("the first writes are %q, want one for each object", writes)
	}

	objects = append(objects, quota)
	f.deliver(f.bundle(objects...))
	f.wantWrites("apply resourcequotas/it")

	f.restart()
	f.deliver(f.bundle(objects...))
	wantStrings(t, "requests after a restart", f.session.TakeRequests("get", "apply", "delete"))
}

func TestDriftWhileAtollIsDown(t *testing.T) {
	limits := object("ResourceQuota/it", `spec: {hard: {cpu: 2000m, pods: 10}}`)
	policy := object("NetworkPolicy/it", `spec: {podSelector: {}, policyTypes: [Ingress]}`)
	for _, c := range []struct {
		name   string
		object manifest.Object
		patch  string
		drift  bool
	}{
		{"a changed value", limits, `{"spec":{"hard":{"cpu":"3"}}}`, true},
		{"a removed value", limits, `{"spec":{"hard":{"cpu":null}}}`, true},
		{"a value of others", limits, `{"spec":{"hard":{"services":"3"}}}`, false},
		{"the only value", configMap("it"), `{"data":{"key":"other"}}`, true},
		{"the federation label", configMap("it"), `{"metadata":{"labels":null}}`, true},
		{"an empty selector that was filled", policy, `{"spec":{"podSelector":{"matchLabels":{"a":"b"}}}}`, true},
		{"an atomic list", policy, `{"spec":{"policyTypes":["Ingress","Egress"]}}`, true},
		{"filled ingress", denyAll, `{"spec":{"ingress":[{}]}}`, true},
		{"filled rules", object("Role/it", "rules: []"), `{"rules":[{"apiGroups":["*"],"resources":["*"],"verbs":["*"]}]}`, true},
		{"filled subjects", object("RoleBinding/it", "{roleRef: {kind: Role, name: a}, subjects: []}"),
			`{"subjects":[{"kind":"User","name":"ann"}]}`, true},
		{"filled limits", object("LimitRange/it", "spec: {limits: []}"), `{"spec":{"limits":[{"type":"Pod"}]}}`, true},
		{"an item of others in an empty list", object("ServiceAccount/it", "secrets: []"),
			`{"secrets":[{"name":"token"}]}`, false},
		{"a removed item whose key is defaulted", service, `[{"op":"remove","path":"/spec/ports/0"}]`, true},
		{"a field of an item", deployment,
			`[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"other"}]`, true},
		{"a value of a set", deployment, `[{"op":"remove","path":"/spec/template/metadata/finalizers/0"}]`, true},
		{"an item of others", deployment,
			`[{"op":"add","path":"/spec/template/spec/containers/-","value":{"name":"sidecar","image":"s"}}]`, false},
		{"a defaulted field", deployment, `{"spec":{"replicas":5}}`, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, func(f *fixture) { f.policy.NamespaceKinds = nil })
			f.sync(c.object)
			f.stop()
			content := func() (fields []string) {
				for _, name := range []string{"spec", "data", "rules", "subjects"} {
					fields = append(fields, f.field(c.object, name))
				}
				return fields
			}
			desired := content()
			f.patch(c.object, c.patch)

			f.restart()
			f.deliver(f.bundle(c.object))
			if !c.drift {
				f.wantWrites()
				return
			}
			resource, _ := meta.UnsafeGuessKindToResource(c.object.GroupVersionKind())
			// The first is a creation that is refused, if the watch can't see the object.
			if writes := f.session.TakeRequests("apply"); len(writes) == 0 || !strings.Contains(writes[0], resource.Resource) {
				t.Fatalf("the writes are %q, want a repair", writes)
			}
			if !strings.HasPrefix(c.patch, "[") { // a repair needn't keep the order of items
				wantStrings(t, "content", content(), desired...)
			}
			f.restart()
			f.deliver(f.bundle(c.object))
			f.wantWrites()
		})
	}
}

func TestDroppedDataIsRemoved(t *testing.T) {
	f := newFixture(t)
	f.sync(configMap("it"))
	f.restart()
	f.sync(object("ConfigMap/it", ""))
	f.awaitField(configMap("it"), "<nil>", "data")
}

func TestRepeatedDriftBecomesAFieldConflict(t *testing.T) {
	f, it := newFixture(t), configMap("it")
	f.sync()
	f.create(configMap("theirs"))
	f.deliver(f.bundle(it, configMap("calm"), configMap("theirs")), "ConfigMap/theirs Conflict")
	for range unthrottledRepairs + 1 {
		f.patch(it, `{"data":{"key":"rival"}}`)
		f.awaitField(it, "value", "data", "key")
	}
	f.await("ConfigMap/theirs Conflict", "ConfigMap/it FieldConflict")
	f.delete(configMap("calm"))
	f.awaitPresent(configMap("calm"))

	// A throttled repair is still made.
	f.patch(it, `{"data":{"key":"rival"}}`)
	f.awaitField(it, "value", "data", "key")
}
