package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestParse(t *testing.T) {
	for name, test := range map[string]struct {
		yaml string
		want Object
	}{
		"a bare object": {
			`
			apiVersion: v1
			kind: ServiceAccount
			metadata: {name: ci, labels: {}}`,
			Object{Ref: Ref{GroupKind: ServiceAccount, Name: "ci"}, Version: "v1"},
		},
		"values stay as written": {
			`
			apiVersion: v1
			kind: ResourceQuota
			metadata:
			  name: default
			  labels: {tier: m}
			  annotations: {owner: Team A}
			spec:
			  hard: {pods: 10, cpu: 0.5, memory: 1024Mi}`,
			Object{
				Ref: Ref{GroupKind: quota, Name: "default"}, Version: "v1", Labels: entries{"tier": "m"}, Annotations: entries{"owner": "Team A"},
				Content: fields{"spec": fields{"hard": fields{"pods": int64(10), "cpu": 0.5, "memory": "1024Mi"}}},
			},
		},
		"text may look like an absurd quantity": {
			`
			apiVersion: v1
			kind: ConfigMap
			metadata: {name: a}
			data: {commit: "123e4567", rule: ">1234"}
			binaryData: {key: "123e4567"}`,
			Object{Ref: Ref{GroupKind: ConfigMap, Name: "a"}, Version: "v1", Content: fields{
				"data": fields{"commit": "123e4567", "rule": ">1234"}, "binaryData": fields{"key": "123e4567"},
			}},
		},
		"empty maps and lists stay": {
			`
			apiVersion: networking.k8s.io/v1
			kind: NetworkPolicy
			metadata: {name: deny}
			spec:
			  podSelector: {}
			  ingress: []
			  egress: [{}]`,
			Object{
				Ref:     Ref{GroupKind: networkPolicy, Name: "deny"},
				Version: "v1",
				Content: fields{"spec": fields{"podSelector": fields{}, "ingress": list{}, "egress": list{fields{}}}},
			},
		},
		"nulls are dropped, and zeros stay": {
			`
			apiVersion: apps/v1
			kind: Deployment
			metadata: {name: web, creationTimestamp: null}
			spec:
			  replicas: 0
			  template:
			    metadata: {creationTimestamp: null}
			    spec:
			      containers:
			      - name: web
			        env:
			status: {}`,
			Object{Ref: Ref{GroupKind: deployment, Name: "web"}, Version: "v1", Content: fields{"spec": fields{
				"replicas": int64(0),
				"template": fields{"metadata": fields{}, "spec": fields{"containers": list{fields{"name": "web"}}}},
			}}},
		},
		"a Role may have colons in its name": {
			`
			apiVersion: rbac.authorization.k8s.io/v1
			kind: Role
			metadata: {name: "team:Admin"}`,
			Object{Ref: Ref{GroupKind: role, Name: "team:Admin"}, Version: "v1"},
		},
		"a custom kind keeps any field, and its nulls": {
			`
			apiVersion: example.com/v1beta7
			kind: Widget
			metadata: {name: w, labels: {a: null, b: c}}
			spec: {off-by: 9007199254740993, parent: null}
			status: {ready: true}`,
			Object{
				Ref:     Ref{GroupKind: widget, Name: "w"},
				Version: "v1beta7",
				Labels:  entries{"b": "c"},
				Content: fields{"spec": fields{"off-by": int64(9007199254740993), "parent": nil}},
			},
		},
		"an export": {
			`
			apiVersion: v1
			kind: ResourceQuota
			metadata:
			  annotations:
			    kubectl.kubernetes.io/last-applied-configuration: |
			      {"apiVersion":"v1","kind":"ResourceQuota"}
			  creationTimestamp: "2026-01-02T03:04:05Z"
			  finalizers: [example.com/keep]
			  generation: 4
			  managedFields:
			  - {manager: kubectl, operation: Update, fieldsType: FieldsV1, fieldsV1: {"f:spec": {}}}
			  name: default
			  namespace: team-a
			  ownerReferences:
			  - {apiVersion: v1, kind: ConfigMap, name: owner, uid: 0a1b}
			  resourceVersion: "812"
			  uid: 6f1c
			spec:
			  hard: {pods: "10"}
			status:
			  used: {pods: "3"}
			  fieldOfANewerServer: true`,
			Object{
				Ref:     Ref{GroupKind: quota, Name: "default"},
				Version: "v1",
				Content: fields{"spec": fields{"hard": fields{"pods": "10"}}},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			expect.Equal(t, "object", test.want, mustParse(t, test.yaml).Object)
		})
	}
}

func TestParseDropsAllocationsOnlyFromExports(t *testing.T) {
	const (
		pinned   = `spec: {clusterIP: 10.0.0.7, clusterIPs: [10.0.0.7], ports: [{port: 80}]}`
		headless = `spec: {clusterIP: None, clusterIPs: [None]}`
		bound    = `spec: {volumeName: pvc-1, storageClassName: fast}`
		secrets  = `secrets: [{name: a-token-x7k2p}, {name: b-token-x7k2p}]`
	)
	for name, test := range map[string]struct {
		kind, metadata, content, want string
		wantAnnotations               entries
	}{
		"an exported Service":          {"Service", "uid: 6f1c", pinned, `spec: {ports: [{port: 80}]}`, nil},
		"an exported headless Service": {"Service", "uid: 6f1c", headless, headless, nil},
		"a Service with a chosen IP":   {"Service", "", pinned, pinned, nil},
		"an exported PVC": {
			"PersistentVolumeClaim", `resourceVersion: "8", annotations: {pv.kubernetes.io/bind-completed: "yes", volume.kubernetes.io/selected-node: n1, a: b}`,
			bound, `spec: {storageClassName: fast}`, entries{"a": "b"},
		},
		"a PVC with a chosen volume": {"PersistentVolumeClaim", "", bound, bound, nil},
		"an exported ServiceAccount": {"ServiceAccount", "uid: 6f1c", secrets, `secrets: [{name: b-token-x7k2p}]`, nil},
		"an exported ServiceAccount's only token": {
			"ServiceAccount", "uid: 6f1c", `secrets: [{name: a-token-x7k2p}]`, "", nil,
		},
		"a ServiceAccount with chosen secrets": {"ServiceAccount", "", secrets, secrets, nil},
	} {
		t.Run(name, func(t *testing.T) {
			got := mustParse(
				t,
				fmt.Sprintf(
					"apiVersion: v1\nkind: %s\nmetadata: {name: a, %s}\n%s", test.kind, test.metadata, test.content,
				),
			)
			expect.Equal(t, "content", fieldsOf(t, test.want), got.Content)
			expect.Equal(t, "annotations", test.wantAnnotations, got.Annotations)
		})
	}
}

func TestParseErrors(t *testing.T) {
	const (
		configMap = "apiVersion: v1\nkind: ConfigMap\n"
		named     = "metadata: {name: a}\n"
		aQuota    = "apiVersion: v1\nkind: ResourceQuota\n" + named
		aWidget   = "apiVersion: example.com/v1\nkind: Widget\n"
	)
	for name, test := range map[string]struct{ yaml, want string }{
		"nothing":             {``, "m: must be an object"},
		"a list of manifests": {`[{kind: ConfigMap}]`, "m: must be an object"},
		"broken JSON":         {`{"kind": hunter2}`, "m: must be an object"},
		"no type":             {named, "m: [apiVersion: Required value, kind: Required value]"},
		"no apiVersion":       {"kind: ConfigMap\n" + named, "m (ConfigMap/a): apiVersion: Required value"},
		"a path as apiVersion": {
			"apiVersion: apis/apps/v1\nkind: Deployment",
			`m (Deployment): apiVersion: Invalid value: "apis/apps/v1": must be a version or group/version`,
		},
		"no name": {configMap, "m (ConfigMap): metadata.name: Required value"},
		"a generated name": {
			configMap + "metadata: {generateName: a-}", "m (ConfigMap): metadata.generateName: Forbidden...",
		},
		"an invalid name": {
			configMap + "metadata: {name: My_Map}", `m (ConfigMap/My_Map): metadata.name: Invalid value: "My_Map"...`,
		},
		"a dot in a Service": {
			"apiVersion: v1\nkind: Service\nmetadata: {name: a.b}",
			`m (Service/a.b): metadata.name: Invalid value: "a.b"...`,
		},
		"a slash in a Role": {
			"apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: a/b}",
			`m (Role/a/b): metadata.name: Invalid value: "a/b"...`,
		},

		"a kind that isn't allowed": {
			"apiVersion: batch/v1\nkind: Job\n" + named,
			"m (Job/a): the kind Job.batch is not in the controller-manager's --namespace-kinds",
		},
		"a forgotten group": {
			"apiVersion: v1\nkind: Deployment\n" + named,
			"m (Deployment/a): the kind Deployment is not in the controller-manager's --namespace-kinds, but Deployment.apps is; check apiVersion and kind",
		},
		"a Secret": {
			"apiVersion: v1\nkind: Secret\n" + named + "data: {password: hunter2}\nhunter2: misplaced",
			"m (Secret/a): a Secret can't be a manifest, because anyone who can read the source would see it; keep it on the host and name it in copies",
		},
		"a Namespace": {"apiVersion: v1\nkind: Namespace\n" + named, "m (Namespace/a): Namespace is cluster-scoped..."},
		"a List": {
			"apiVersion: v1\nkind: List\nitems: []", "m (List): a list can't be a manifest; list its items one by one",
		},
		"an unknown version": {
			"apiVersion: v2\nkind: ConfigMap\n" + named,
			`m (ConfigMap/a): apiVersion: Unsupported value: "v2": supported values: "v1"`,
		},

		"a misspelt field":          {aQuota + "spec: {hadr: {pods: 1}}", `m (ResourceQuota/a): unknown field "spec.hadr"`},
		"a misspelt field, as null": {aQuota + "spec: {hadr: }", `m (ResourceQuota/a): unknown field "spec.hadr"`},
		"a field in the wrong case": {aQuota + "Spec: {}", `m (ResourceQuota/a): unknown field "Spec"`},
		"misspelt custom metadata": {
			aWidget + "metadata: {name: a, lables: {}}", `m (Widget/a): unknown field "metadata.lables"`,
		},
		"a duplicate field": {
			`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"k": "1", "k": "2"}}`,
			`m (ConfigMap/a): duplicate field "data.k"`,
		},
		"an unquoted number": {
			configMap + named + "data: {host: db, port: 5432}",
			"m (ConfigMap/a): data.port: wrong type: want string, got number",
		},
		"an unquoted label": {
			aWidget + "metadata: {name: a, labels: {a: true}}",
			"m (Widget/a): metadata.labels.a: wrong type: want string, got bool",
		},
		"a map for a list": {
			aQuota + "spec: {scopes: {a: b}}", "m (ResourceQuota/a): spec.scopes: wrong type: want array, got object",
		},
		"a list for a map": {configMap + named + "data: [a]", "m (ConfigMap/a): data: wrong type: want object, got array"},
		"a number for bytes": {
			configMap + named + "binaryData: {a: 1}",
			"m (ConfigMap/a): binaryData.a: wrong type: want base64 string, got number",
		},
		"a bad quantity": {
			aQuota + "spec: {hard: {cpu: 1, memory: 10GB}}",
			"m (ResourceQuota/a): spec.hard.memory: quantities must match...",
		},
		"an absurd quantity": {
			aQuota + `spec: {hard: {cpu: "1e-999999999"}}`,
			"m (ResourceQuota/a): spec.hard.cpu: quantities must match...",
		},
		"a wrong type in a list": {
			"apiVersion: v1\nkind: Service\n" + named + "spec: {ports: [{port: 80}, {port: https}]}",
			"m (Service/a): spec.ports[1].port: wrong type: want int32, got string",
		},

		"an invalid label": {
			configMap + "metadata: {name: a, labels: {owner: a@example.com}}",
			"m (ConfigMap/a): metadata.labels[owner]: Invalid value...",
		},
		"an invalid annotation": {
			configMap + "metadata: {name: a, annotations: {a/b/c: d}}",
			"m (ConfigMap/a): metadata.annotations[a/b/c]: Invalid value...",
		},
		"reserved keys": {
			configMap + "metadata: {name: a, labels: {atoll.dev/federation: x}, annotations: {Atoll.dev/source: x}}",
			"m (ConfigMap/a): [metadata.annotations[Atoll.dev/source]: Forbidden: keys under atoll.dev/ are reserved for Atoll, " +
				"metadata.labels[atoll.dev/federation]: Forbidden: keys under atoll.dev/ are reserved for Atoll]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			expect.Error(t, test.want, func() error {
				_, err := parser.Parse("m", toJSON(t, test.yaml))
				return err
			})
		})
	}
}

func TestParseKeepsBlankConfigMapValues(t *testing.T) {
	m := mustParse(t, `
		apiVersion: v1
		kind: ConfigMap
		metadata: {name: a}
		data: {PROXY: , MODE: a}
		binaryData: {b: null}`)
	expect.Equal(t, "content", fields{"data": fields{"PROXY": "", "MODE": "a"}, "binaryData": fields{"b": ""}}, m.Content)
}

func TestParseLimitsSize(t *testing.T) {
	raw := `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}`
	raw += strings.Repeat(" ", 256<<10-len(raw))
	m, err := parser.Parse("m", []byte(raw))
	expect.Equal(t, "error", nil, err)
	expect.Equal(t, "size", 256<<10, m.Size)
	expect.Error(t, "m: is 262145 bytes, and the limit is 256 KiB", func() error {
		_, err := parser.Parse("m", []byte(raw+"!"))
		return err
	})
}

func TestCheckNamespace(t *testing.T) {
	anywhere := mustParse(t, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}")
	expect.Equal(t, "no namespace", nil, anywhere.CheckNamespace("team-a"))
	pinned := mustParse(t, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: team-a}")
	expect.Equal(t, "the same namespace", nil, pinned.CheckNamespace("team-a"))
	expect.Error(t, `metadata.namespace: Invalid value: "team-a": must be left out, or be "team-b"`, func() error { return pinned.CheckNamespace("team-b") })
}
