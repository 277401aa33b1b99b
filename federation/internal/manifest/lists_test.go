package manifest

import (
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestListsAreMergedByTheirKeys(t *testing.T) {
	for name, test := range map[string]struct{ pod, patch, want string }{
		"a new item comes last": {
			"containers: [{name: a, env: [{name: HOST}]}]",
			"containers: [{name: b}, {name: a, env: [{name: URL, value: $(HOST)}]}]",
			"containers: [{name: a, env: [{name: HOST}, {name: URL, value: $(HOST)}]}, {name: b}]",
		},
		"the order of a patch changes nothing": {
			"initContainers: [{name: a}, {name: b}]", "initContainers: [{name: b, image: b}, {name: a, image: a}]",
			"initContainers: [{name: a, image: a}, {name: b, image: b}]",
		},
		"a port is identified with its protocol": {
			"containers: [{name: a, ports: [{containerPort: 53}]}]",
			"containers: [{name: a, ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53, protocol: TCP, name: tcp}]}]",
			"containers: [{name: a, ports: [{containerPort: 53, protocol: TCP, name: tcp}, {containerPort: 53, protocol: UDP}]}]",
		},
		"a further key can be left out if it is clear": {
			"containers: [{name: a, ports: [{name: udp, containerPort: 53, protocol: UDP}]}]",
			"containers: [{name: a, ports: [{containerPort: 53, hostPort: 53}, {name: tcp, containerPort: 53}]}]",
			"containers: [{name: a, ports: [{name: udp, containerPort: 53, protocol: UDP, hostPort: 53}, {name: tcp, containerPort: 53}]}]",
		},
		"two keys without a default": {
			"topologySpreadConstraints: [{topologyKey: a, whenUnsatisfiable: DoNotSchedule}]",
			"topologySpreadConstraints: [{topologyKey: a, whenUnsatisfiable: ScheduleAnyway}]",
			"topologySpreadConstraints: [{topologyKey: a, whenUnsatisfiable: DoNotSchedule}, {topologyKey: a, whenUnsatisfiable: ScheduleAnyway}]",
		},
		"the repeated variable that is in force changes": {
			"containers: [{name: a, env: [{name: A, value: a}, {name: A, value: b}]}]", "containers: [{name: a, env: [{name: A, value: c}]}]",
			"containers: [{name: a, env: [{name: A, value: a}, {name: A, value: c}]}]",
		},
		"a list without keys is replaced": {"tolerations: [{key: a}]", "tolerations: [{key: b}]", "tolerations: [{key: b}]"},
		"a directive replaces a list":     {"volumes: [{name: a}]", "volumes: [{name: b}, {$patch: replace}]", "volumes: [{name: b}]"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := func(pod string) string { return "spec: {template: {spec: {" + pod + "}}}" }
			target := mustParse(t, "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n"+spec(test.pod))
			change, err := parseChange(t, "patch: {"+spec(test.patch)+"}")
			if err != nil {
				t.Fatal(err)
			}
			got, err := change.Apply(&target, "team-a")
			if err != nil {
				t.Fatal(err)
			}
			expect.Equal(t, "the result", fieldsOf(t, spec(test.want)), got.Content)
		})
	}
}
