package manifest

import (
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestRepeatedItemsAreMerged(t *testing.T) {
	for name, test := range map[string]struct{ pod, want string }{
		"the last variable is in force": {
			"containers: [{env: [{name: A, value: a}, {name: B}, {name: A, value: b}]}]",
			"containers: [{env: [{name: B}, {name: A, value: b}]}]",
		},
		"a reference keeps the value that it saw": {
			"initContainers: [{env: [{name: A, value: a}, {name: B, value: $(A) $$(A)}, {name: A, value: $(A)b}, {name: C, value: $(A)}]}]",
			"initContainers: [{env: [{name: A_1_OVERRIDDEN, value: a}, {name: B, value: $(A_1_OVERRIDDEN) $$(A)}, " +
				"{name: A, value: $(A_1_OVERRIDDEN)b}, {name: C, value: $(A)}]}]",
		},
		"a port has two names": {
			"containers: [{ports: [{name: a, containerPort: 80}, {name: b, containerPort: 80, protocol: TCP}], " +
				"livenessProbe: {httpGet: {port: b}}}]",
			"containers: [{ports: [{name: a, containerPort: 80, protocol: TCP}], livenessProbe: {httpGet: {port: 80}}}]",
		},
		"a port has two protocols": {
			"containers: [{ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]}]",
			"containers: [{ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]}]",
		},
		"lists of the pod": {
			"imagePullSecrets: [{name: a}, {name: a}], hostAliases: [{ip: '::1', hostnames: [a]}, {ip: '::1', hostnames: [b]}]",
			"imagePullSecrets: [{name: a}], hostAliases: [{ip: '::1', hostnames: [a, b]}]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			pod := func(spec string) Object {
				return Object{Ref: Ref{GroupKind: Pod, Name: "web"}, Content: fieldsOf(t, "spec: {"+spec+"}")}
			}
			original := pod(test.pod)
			objects := []Object{original}
			MergeRepeatedItems(objects)
			expect.Equal(t, "the pod", pod(test.want), objects[0])
			expect.Equal(t, "the original", pod(test.pod), original)
		})
	}
}

func TestServiceFollowsARepeatedPort(t *testing.T) {
	serviceFor := func(app, port string) Object {
		return Object{Ref: Ref{GroupKind: service, Name: app}, Content: fieldsOf(t, "spec: {selector: {app: "+app+"}, ports: [{targetPort: "+port+"}]}")}
	}
	objects := []Object{serviceFor("web", "metrics"), serviceFor("other", "metrics"), mustParse(t, `
		apiVersion: apps/v1
		kind: Deployment
		metadata: {name: web}
		spec:
		  template:
		    metadata: {labels: {app: web}}
		    spec: {containers: [{ports: [{name: http, containerPort: 80}, {name: metrics, containerPort: 80}]}]}`).Object}
	MergeRepeatedItems(objects)
	expect.Equal(t, "the Services", []Object{serviceFor("web", "80"), serviceFor("other", "metrics")}, objects[:2])
}
