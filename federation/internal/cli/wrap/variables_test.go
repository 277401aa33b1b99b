package wrap

import (
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

const withVariables = `apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  labels: {in: "${cluster.name}"}
  annotations: {note: "$${cluster.name} ${HOME}"}
spec:
  accessModes: ["${cluster.labels.mode}"]
  resources: {requests: {storage: "${cluster.labels.size:-1}Gi"}}
`

func TestVariablesStayAsTheyAreWritten(t *testing.T) {
	for args, want := range map[string]string{
		"":                   withVariables,
		"--addon -n default": strings.Replace(withVariables, "name: data", "name: data\n  namespace: default", 1),
	} {
		out, messages := mustWrap(t, withVariables+"status: {phase: Bound}\n", "web -f - --variables "+args)
		wantSpec := map[string]any{"variables": true, "manifests": []any{objectsIn(t, want)[0]}}
		expect.Equal[any](t, "the spec", wantSpec, objectsIn(t, out)[0]["spec"])
		expect.Equal(t, "the messages", "", messages)
	}
}

func TestMessagesAboutVariables(t *testing.T) {
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {in: '${cluster.name}'}}"
	for name, test := range map[string]struct {
		in, args, want string
		fails          bool
	}{
		"valid without the flag":   {settings, "", "${cluster.name} stays text", false},
		"invalid without the flag": {withVariables, "", "give --variables", true},
		"in a name":                {strings.Replace(settings, "settings", "'${cluster.name}'", 1), "--variables", "can't have variables", true},
		"in a Secret":              {strings.Replace(secret, "hunter2", "'${cluster.name}'", 1) + service, "--variables", "a copy is never changed", false},
	} {
		t.Run(name, func(t *testing.T) {
			_, messages, err := runWrap(t, test.in, "web -f - "+test.args)
			expect.Equal(t, "whether it failed", test.fails, err != nil)
			expectContains(t, messages, test.want)
		})
	}
}

func TestUpdateKeepsVariablesSetAndOmit(t *testing.T) {
	const kept = workload + `metadata: {name: web, namespace: team}
spec:
  variables: true
  overrides:
  - {target: {kind: PersistentVolumeClaim, name: data}, set: {/spec/accessModes/0: ReadWriteOnce}}
  - {target: {kind: Service, name: web}, omit: true, placement: {clusterNames: [eu]}}
`
	path, read := saveFile(t, kept+"  manifests: []\n")
	mustWrap(t, service+withVariables, "web -f - --update "+path)
	expectContains(t, read(), kept, "${cluster.labels.size:-1}Gi")
}
