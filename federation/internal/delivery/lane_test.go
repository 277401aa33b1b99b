package delivery

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
)

func object(t *testing.T, namespace, group, resource, kind, content string) Object {
	t.Helper()
	o := Object{Resource: schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}, Kind: kind, ObjectName: cache.NewObjectName(namespace, "it")}
	check(t, yaml.Unmarshal([]byte(content), &o.Content))
	return o
}

// baseline has values that the server normalises or defaults, and lists of every sort.
func baseline(t *testing.T, namespace, pods string) []Object {
	return []Object{
		namespaceObject(namespace, nil),
		object(t, namespace, "", "resourcequotas", "ResourceQuota", `spec: {hard: {cpu: 2000m, pods: "`+pods+`"}}`),
		object(t, namespace, "networking.k8s.io", "networkpolicies", "NetworkPolicy", `spec: {podSelector: {}, policyTypes: [Ingress]}`),
		object(t, namespace, "", "services", "Service", `spec: {selector: {app: web}, ports: [{name: a, port: 80}, {name: b, port: 80, protocol: UDP}]}`),
		object(t, namespace, "apps", "deployments", "Deployment", `
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, finalizers: [example.com/a, example.com/b]}
    spec:
      containers: [{name: web, image: web, env: [], resources: {}, ports: [{containerPort: 80}]}]`),
	}
}

func TestBundleOfManyObjects(t *testing.T) {
	name, writes := newName(), countWrites(t)
	lane, stop := startLane(t)
	wantStrings(t, "problems", deliver(t, lane, mustBundle(t, testOwner, baseline(t, name, "10")...)))
	wantStrings(t, "first writes", writes(), "namespaces", "resourcequotas", "networkpolicies", "services", "deployments")

	bundle := mustBundle(t, testOwner, baseline(t, name, "20")...)
	wantStrings(t, "problems", deliver(t, lane, bundle))
	wantStrings(t, "writes for one change", writes(), "resourcequotas")

	stop()
	lane, stop = startLane(t)
	wantStrings(t, "problems", deliver(t, lane, bundle))
	wantStrings(t, "writes after a restart", writes())
	stop()

	admin, err := metadata.NewForConfig(server.Config)
	check(t, err)
	for _, c := range []struct {
		name   string
		object int
		patch  string
		drift  bool
	}{
		{"a changed value", 1, `{"op":"replace","path":"/spec/hard/cpu","value":"3"}`, true},
		{"a removed value", 1, `{"op":"remove","path":"/spec/hard/cpu"}`, true},
		{"a value of others", 1, `{"op":"add","path":"/spec/hard/services","value":"3"}`, false},
		{"an empty selector that was filled", 2, `{"op":"add","path":"/spec/podSelector/matchLabels","value":{"a":"b"}}`, true},
		{"an atomic list", 2, `{"op":"add","path":"/spec/policyTypes/-","value":"Egress"}`, true},
		{"a removed item whose key is defaulted", 3, `{"op":"remove","path":"/spec/ports/0"}`, true},
		{"a field of an item", 4, `{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"other"}`, true},
		{"a value of a set", 4, `{"op":"remove","path":"/spec/template/metadata/finalizers/0"}`, true},
		{"an item of others", 4, `{"op":"add","path":"/spec/template/spec/containers/-","value":{"name":"sidecar","image":"s"}}`, false},
		{"a defaulted field", 4, `{"op":"replace","path":"/spec/replicas","value":5}`, false},
	} {
		t.Run(c.name+" while Atoll is down", func(t *testing.T) {
			o := bundle.objects[c.object]
			_, err := admin.Resource(o.Resource).Namespace(name).Patch(t.Context(), o.Name, types.JSONPatchType, []byte("["+c.patch+"]"), metav1.PatchOptions{})
			check(t, err)
			lane, _ := startLane(t)
			wantStrings(t, "problems", deliver(t, lane, bundle))
			if c.drift {
				wantStrings(t, "writes", writes(), o.Resource.Resource)
			} else {
				wantStrings(t, "writes", writes())
			}
		})
	}
}

func TestDeletedObjectComesBack(t *testing.T) {
	name := newName()
	lane, _ := startLane(t)
	wantStrings(t, "problems", deliver(t, lane, mustBundle(t, testOwner, baseline(t, name, "10")[:2]...)))

	quotas := server.Client.CoreV1().ResourceQuotas(name)
	check(t, quotas.Delete(t.Context(), "it", metav1.DeleteOptions{}))
	eventually(t, func() error {
		_, err := quotas.Get(t.Context(), "it", metav1.GetOptions{})
		return err
	})
}

func TestProblemsStayWithTheirObject(t *testing.T) {
	name, writes := newName(), countWrites(t)
	core := server.Client.CoreV1()
	_, err := core.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	check(t, err)
	objects := slices.Insert(baseline(t, name, "10")[:3], 2, object(t, name, "", "configmaps", "ConfigMap", "data: {not a key: b}"))
	lane, _ := startLane(t)

	wantStrings(t, "a conflicting Namespace", deliver(t, lane, mustBundle(t, testOwner, objects...)), "Namespace/"+name+" Conflict")
	wantStrings(t, "attempted writes", writes(), "namespaces")

	theirs, err := core.ResourceQuotas(name).Create(t.Context(), &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "it"}}, metav1.CreateOptions{})
	check(t, err)
	wantStrings(t, "a conflicting quota and an invalid object", deliver(t, lane, mustBundle(t, testOwner, objects[1:]...)),
		"ResourceQuota/it Conflict", "ConfigMap/it ApplyFailed")
	_, err = server.Client.NetworkingV1().NetworkPolicies(name).Get(t.Context(), "it", metav1.GetOptions{})
	check(t, err)
	now, err := core.ResourceQuotas(name).Get(t.Context(), "it", metav1.GetOptions{})
	check(t, err)
	if now.ResourceVersion != theirs.ResourceVersion {
		t.Errorf("the quota was changed to %v", now)
	}
}

// The API server doesn't document these preconditions of an apply. Without them Atoll would take over
// objects unnoticed.
func TestApplyPreconditions(t *testing.T) {
	a := &applier{member: newDirectAPI(t)}
	wished := &mustBundle(t, testOwner, namespaceObject(newName(), nil)).objects[0]
	refused := func(what string, act action, live *observed) {
		t.Helper()
		if _, err := a.write(t.Context(), wished, act, live); !mayBeMistaken(err) {
			t.Errorf("%s: got %v, want a refusal that leads to a live read", what, err)
		}
	}
	ghost := &observed{version: "2", state: state{uid: "gone"}}

	refused("updating an absent object", update, ghost)
	if live, err := a.read(t.Context(), wished); live != nil || err != nil {
		t.Fatalf("after a refused update, the object is %v, %v", live, err)
	}
	created, err := a.write(t.Context(), wished, create, nil)
	check(t, err)
	if _, err := a.write(t.Context(), wished, create, nil); !apierrors.IsConflict(err) {
		t.Errorf("creating a present object: got %v, want 409", err)
	}
	refused("updating a replaced object", update, ghost)

	_, err = server.Client.CoreV1().Namespaces().Patch(t.Context(), wished.Name, types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{})
	check(t, err)
	refused("updating an object that changed since it was read", update, created)
	refused("adopting one", adopt, created)
	live, err := a.read(t.Context(), wished)
	check(t, err)
	_, err = a.write(t.Context(), wished, update, live)
	check(t, err)
}
